package listen

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strconv"
	"syscall"
	"time"
)

const (
	headerTimeout  = 10 * time.Second
	idleTimeout    = 2 * time.Minute
	maxHeaderBytes = 64 << 10
)

// A Listener is a bound port. With a certificate it speaks TLS and offers
// HTTP/2, so it serves an [http.Server] and a gRPC server alike.
type Listener struct {
	net.Listener
	scheme    string
	publicURL string
}

// Listen checks the Config and binds its address. An error is one line for each
// fault, and says what to do.
func Listen(ctx context.Context, c Config) (*Listener, error) {
	if err := c.Check(); err != nil {
		return nil, err
	}
	secure, err := c.loadTLS()
	if err != nil {
		return nil, err
	}
	host, network := c.host(), "tcp"
	if host == "localhost" {
		host = "127.0.0.1" // whatever the resolver would make of it
	}
	if addr, err := netip.ParseAddr(host); err == nil && addr.Is4() {
		network = "tcp4" // "tcp" would take 0.0.0.0 to mean IPv6 as well
	}
	address := net.JoinHostPort(host, strconv.Itoa(c.Port))
	bound, err := new(net.ListenConfig).Listen(ctx, network, address)
	if err != nil {
		return nil, explainBind(err, address, c.Names.orDefaults())
	}
	l := &Listener{Listener: bound, scheme: "http", publicURL: c.PublicURL}
	if secure != nil {
		l.Listener, l.scheme = tls.NewListener(bound, secure), "https"
	}
	return l, nil
}

func explainBind(err error, address string, names Names) error {
	const windowsAddrInUse = syscall.Errno(10048)
	var op *net.OpError
	if errors.As(err, &op) {
		err = op.Err
	}
	switch {
	case errors.Is(err, syscall.EADDRINUSE), errors.Is(err, windowsAddrInUse):
		return fmt.Errorf("cannot listen on %s (%w): stop the program that has the port, or set %s to another", address, err, names.Port)
	case errors.Is(err, os.ErrPermission):
		return fmt.Errorf("cannot listen on %s (%w): set %s to 1024 or above", address, err, names.Port)
	}
	return fmt.Errorf("cannot listen on %s (%w): set %s to an address of this machine", address, err, names.Host)
}

// URL returns the address really bound, such as "http://[::1]:41241/".
func (l *Listener) URL() string {
	return (&url.URL{Scheme: l.scheme, Host: l.Addr().String(), Path: "/"}).String()
}

// PublicURL returns the URL to give to clients: that of the Config if it has
// one, else [Listener.URL]. A wildcard bind is no place to connect to, so it is
// given as loopback.
func (l *Listener) PublicURL() string {
	if l.publicURL != "" {
		return l.publicURL
	}
	bound, err := netip.ParseAddrPort(l.Addr().String())
	if err != nil || !bound.Addr().IsUnspecified() {
		return l.URL()
	}
	host := "::1"
	if bound.Addr().Is4() {
		host = "127.0.0.1"
	}
	return l.scheme + "://" + net.JoinHostPort(host, strconv.Itoa(int(bound.Port()))) + "/"
}

// NewServer returns a server that drops a client whose headers take over ten
// seconds or 64 KiB. It has no overall read or write timeout, which would cut
// streams: a [Guard] bounds each read and write instead.
func NewServer(handler http.Handler) *http.Server {
	return &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
	}
}
