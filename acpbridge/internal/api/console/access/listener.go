package access

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/ambassy/ambassy/shared/listen"
)

const (
	maxBodyBytes = 4 << 20
	closeTimeout = time.Second
)

// Config says where the console listens.
type Config struct {
	Host string // the bridge's
	Port int
	// PortIsDefault lets the console take a free port if this one is in use.
	PortIsDefault bool
	// URL is where browsers find the console, if that is not where it listens.
	URL *url.URL

	CertFile, KeyFile string
	// PublicHost is a name that the bridge is known by, which its certificate may cover.
	PublicHost string
}

// A Listener is the console's bound port.
type Listener struct {
	*listen.Listener
	Address Address
	// Caveats tell the operator where the console is not as they may expect.
	Caveats []string

	config listen.Config
}

// Listen binds the console's port. It goes beyond loopback only with TLS or a URL.
func Listen(ctx context.Context, c Config) (_ *Listener, err error) {
	l := &Listener{config: listen.Config{
		Host: c.Host, Port: c.Port, CertFile: c.CertFile, KeyFile: c.KeyFile, OwnLogin: true, MaxBodyBytes: maxBodyBytes,
		Names: listen.Names{Host: "HOST", Port: "ACP_CONSOLE_PORT", PublicURL: "ACP_CONSOLE_URL", CertFile: "TLS_CERT_FILE", KeyFile: "TLS_KEY_FILE"},
	}}
	if l.config.Wide() && c.CertFile == "" && c.URL == nil {
		l.config.Host = ""
		l.Caveats = append(l.Caveats, "it listens on loopback only, since going beyond needs TLS_CERT_FILE or ACP_CONSOLE_URL")
	}
	l.Listener, err = listen.Listen(ctx, l.config)
	if errors.Is(err, syscall.EADDRINUSE) && c.PortIsDefault {
		caveat := fmt.Sprintf("port %d is in use, so it took a free one", c.Port)
		if c.URL != nil { // a link would go through the proxy to whoever has that port
			caveat += " and does without ACP_CONSOLE_URL"
		}
		c.Port, c.PortIsDefault, c.URL = 0, false, nil
		if l, err = Listen(ctx, c); err == nil {
			l.Caveats = append(l.Caveats, caveat+"; set ACP_CONSOLE_PORT to keep one address")
		}
		return l, err
	} else if err != nil {
		return nil, err
	}

	l.config.Port = l.Addr().(*net.TCPAddr).Port
	if l.Address = (Address{c.URL, l.config.Port}); c.URL == nil {
		l.Address.URL = l.ownURL(c.PublicHost)
	}
	if l.Address.remote() && !l.Address.secure() {
		l.Caveats = append(l.Caveats, "ACP_CONSOLE_URL is not https, so whoever can read that network can take over a login")
	}
	l.config.PublicURL = l.Address.URL.String()
	return l, nil
}

// ownURL is the bound address. With TLS it has a host that the certificate covers, so that a browser accepts it.
func (l *Listener) ownURL(publicHost string) *url.URL {
	own := l.config.LocalURL("/")
	pair, err := tls.LoadX509KeyPair(l.config.CertFile, l.config.KeyFile)
	if err != nil { // there is none, or Listen would have failed
		return own
	}
	hosts := []string{own.Hostname(), "localhost"}
	if l.config.Wide() {
		names := append([]string{publicHost, own.Hostname()}, pair.Leaf.DNSNames...)
		for _, ip := range pair.Leaf.IPAddresses {
			names = append(names, ip.String())
		}
		hosts = append(slices.DeleteFunc(names, listen.Loopback), hosts...)
	}
	for _, host := range hosts {
		if host != "" && !strings.Contains(host, "*") && pair.Leaf.VerifyHostname(host) == nil {
			own.Host = net.JoinHostPort(host, strconv.Itoa(l.config.Port))
			return own
		}
	}
	l.Caveats = append(l.Caveats, "TLS_CERT_FILE does not cover that address; set ACP_CONSOLE_URL to one that it covers")
	return own
}

// Serve serves the pages behind the guards. The end of ctx ends each open request, so a live stream delays no shutdown.
func (l *Listener) Serve(ctx context.Context, logins *Logins, pages http.Handler) error {
	server := listen.NewServer(guard(l.config, logins, pages))
	server.BaseContext = func(net.Listener) context.Context { return ctx }
	served := make(chan error, 1)
	go func() { served <- server.Serve(l.Listener) }()
	select {
	case err := <-served:
		return errors.Join(fmt.Errorf("the console has stopped: %w", err), server.Close())
	case <-ctx.Done():
	}
	closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeTimeout)
	defer cancel()
	listen.Shutdown(closing, server)
	<-served
	return nil
}
