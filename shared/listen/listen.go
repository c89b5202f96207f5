package listen

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"strconv"
	"sync"
	"syscall"
	"time"
)

const (
	headerTimeout  = 10 * time.Second
	idleTimeout    = 2 * time.Minute
	maxHeaderBytes = 64 << 10
	// flushTimeout is how long responses get to reach their clients once the time
	// for a shutdown is up: work that was cut off has only just given its reason.
	flushTimeout = 250 * time.Millisecond
)

// A Listener is a bound port. With a certificate it speaks TLS and offers
// HTTP/2, so it serves an [http.Server] and a gRPC server alike.
type Listener struct {
	net.Listener
	config Config // with the host and port really bound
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
	at := bound.Addr().(*net.TCPAddr).AddrPort()
	c.Host, c.Port = at.Addr().Unmap().String(), int(at.Port())
	if secure != nil {
		bound = tls.NewListener(bound, secure)
	}
	return &Listener{bound, c}, nil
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
func (l *Listener) URL() string { return l.config.url(l.config.Host, "/").String() }

// PublicURL returns the URL to give to clients: that of the Config if it has
// one, else the [Config.LocalURL] of the address really bound.
func (l *Listener) PublicURL() string {
	return cmp.Or(l.config.PublicURL, l.config.LocalURL("/").String())
}

// NewServer returns a server that drops a client whose headers take over ten
// seconds or 64 KiB. It has no overall read or write timeout, which would cut
// streams: a [Guard] bounds each read and write instead.
//
// At shutdown it closes the connections that have sent no request. Browsers and
// Go's own client open some ahead, and Shutdown would wait five seconds for one.
func NewServer(handler http.Handler) *http.Server {
	closing, beginClosing := context.WithCancel(context.Background())
	var unused sync.Map // of a connection to the function that keeps it open
	server := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		ConnState: func(conn net.Conn, state http.ConnState) {
			if state == http.StateNew {
				unused.Store(conn, context.AfterFunc(closing, func() { _ = conn.Close() }))
			} else if keep, ok := unused.LoadAndDelete(conn); ok {
				keep.(func() bool)()
			}
		},
	}
	server.RegisterOnShutdown(beginClosing)
	return server
}

// Shutdown waits for a server's open requests while ctx lasts, and a moment
// longer. It then closes the server, and reports whether all had finished.
func Shutdown(ctx context.Context, server *http.Server) (finished bool) {
	defer server.Close()
	if server.Shutdown(ctx) == nil {
		return true
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTimeout)
	defer cancel()
	return server.Shutdown(ctx) == nil
}
