package egress

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"sync"
	"time"

	"golang.org/x/net/netutil"

	"github.com/ambassy/ambassy/shared/listen"
)

const (
	// maxConnections is for one sandbox. A further one waits in the listener's backlog.
	maxConnections = 256
	maxHeaderBytes = 64 << 10

	dialTimeout = 30 * time.Second
	// clientTimeout is how long the sandbox may leave a connection unused, an upload stalled, or a reply unread.
	clientTimeout = 2 * time.Minute
	// idleTimeout is how long a connection to the outside may be silent. A model may think for minutes.
	idleTimeout = 15 * time.Minute
	// maxWait bounds a model's reply and the wait for the operator.
	maxWait = time.Hour
)

// discard keeps what the sandbox sends out of the terminal.
var discard = log.New(io.Discard, "", 0)

// Server is the gateway and the proxy of one sandbox.
type Server struct {
	cfg      Config
	outside  outside
	address  string
	proxyFor func(*url.URL) (*url.URL, error)
	tls      func() *tls.Config
	provider func() *http.Transport
	// requests and mcpRequests have an element for each request that the gateway holds in memory.
	requests, mcpRequests chan struct{}

	// ctx ends with the server. A model request goes by it, since it outlives a client that hangs up.
	ctx    context.Context
	cancel context.CancelFunc
	closed chan struct{}
	// handlers is held for reading by each handler. http.Server would not wait for those that tunnel.
	handlers sync.RWMutex
}

// outside is the bridge's own network.
type outside struct {
	lookup func(ctx context.Context, network, name string) ([]netip.Addr, error)
	dial   func(ctx context.Context, network, address string) (net.Conn, error)
}

// Serve accepts on l until ctx ends or Close is called, and then closes l.
func Serve(ctx context.Context, l net.Listener, cfg Config) *Server {
	return serve(ctx, l, cfg, outside{net.DefaultResolver.LookupNetIP, new(net.Dialer).DialContext})
}

func serve(ctx context.Context, l net.Listener, cfg Config, out outside) *Server {
	if cfg.Watcher == nil {
		cfg.Watcher = noWatcher{}
	}
	s := &Server{
		cfg: cfg, outside: out, address: l.Addr().String(), proxyFor: operatorProxy(cfg.Environ),
		requests: make(chan struct{}, maxRequests), mcpRequests: make(chan struct{}, maxRequests), closed: make(chan struct{}),
	}
	s.ctx, s.cancel = context.WithCancel(ctx)
	// Reading the certificates would slow the sandbox's start.
	s.tls = sync.OnceValue(func() *tls.Config { return &tls.Config{RootCAs: roots(cfg.Environ)} })
	s.provider = sync.OnceValue(func() *http.Transport {
		transport := s.transport(s.dial)
		transport.Proxy = func(r *http.Request) (*url.URL, error) { return s.proxyFor(r.URL) }
		transport.ForceAttemptHTTP2, transport.MaxIdleConnsPerHost = true, maxRequests
		transport.WriteBufferSize = 128 << 10 // most requests in one write
		context.AfterFunc(s.ctx, func() { <-s.closed; transport.CloseIdleConnections() })
		return transport
	})
	server := &http.Server{
		Handler:           http.HandlerFunc(s.handle),
		BaseContext:       func(net.Listener) context.Context { return s.ctx },
		ErrorLog:          discard,
		MaxHeaderBytes:    maxHeaderBytes,
		ReadHeaderTimeout: clientTimeout,
		IdleTimeout:       clientTimeout,
	}
	context.AfterFunc(s.ctx, func() { _ = server.Close() })
	go func() {
		defer close(s.closed)
		_ = server.Serve(clientListener{netutil.LimitListener(l, maxConnections)})
		s.cancel()
		_ = server.Close()
		s.handlers.Lock()
		defer s.handlers.Unlock()
	}()
	return s
}

// Close ends every connection, and waits until each model request has been counted.
func (s *Server) Close() {
	s.cancel()
	<-s.closed
}

func (s *Server) handle(w http.ResponseWriter, r *http.Request) {
	s.handlers.RLock()
	defer s.handlers.RUnlock()
	r = r.WithContext(r.Context())
	r.Body = listen.TimedBody(w, r, clientTimeout)
	switch {
	case s.ctx.Err() != nil:
		panic(http.ErrAbortHandler)
	// A client that ignores NO_PROXY asks the proxy for the gateway.
	case r.Method != http.MethodConnect && (!r.URL.IsAbs() || r.URL.Host == s.address):
		s.serveGateway(w, r)
	case s.cfg.Proxy:
		s.serveProxy(w, r)
	default:
		http.Error(w, "acpbridge: this is not a proxy", http.StatusMethodNotAllowed)
	}
}

// admit reports whether the list or the operator allows the target.
func (s *Server) admit(ctx context.Context, t target) bool {
	ctx, cancel := context.WithTimeout(ctx, maxWait)
	defer cancel()
	return s.cfg.Allow.allows(t) || !s.cfg.Quiet.lists(t) && s.cfg.Watcher.AllowHost(ctx, t.String())
}

func (s *Server) transport(dial func(ctx context.Context, network, address string) (net.Conn, error)) *http.Transport {
	return &http.Transport{
		DialContext: dial, TLSClientConfig: s.tls().Clone(), DisableCompression: true,
		TLSHandshakeTimeout: dialTimeout, ResponseHeaderTimeout: idleTimeout, IdleConnTimeout: time.Minute,
		MaxResponseHeaderBytes: 4 * maxHeaderBytes,
	}
}

func (s *Server) dial(ctx context.Context, network, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	conn, err := s.outside.dial(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return idleConn{conn}, nil
}

// roots adds the CA files that the adapters would have trusted to the system's. Nil stands for the system's alone.
func roots(environ map[string]string) *x509.CertPool {
	var pool *x509.CertPool
	for _, name := range []string{"SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "CODEX_CA_CERTIFICATE"} {
		certificates, err := os.ReadFile(environ[name])
		if err != nil {
			continue // a handshake that needs the file says so
		}
		if pool == nil {
			if pool, err = x509.SystemCertPool(); err != nil {
				pool = x509.NewCertPool()
			}
		}
		pool.AppendCertsFromPEM(certificates)
	}
	return pool
}

// An idleConn fails when nothing has passed either way for idleTimeout.
type idleConn struct{ net.Conn }

func (c idleConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(idleTimeout))
	return c.Conn.Read(p)
}

func (c idleConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(idleTimeout))
	return c.Conn.Write(p)
}

func (c idleConn) CloseWrite() error { return closeWrite(c.Conn) }

func closeWrite(conn net.Conn) error {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return conn.Close()
}

// A clientListener gives each write a deadline. http.Server has only one for a whole reply.
type clientListener struct{ net.Listener }

func (l clientListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return clientConn{conn}, nil
}

type clientConn struct{ net.Conn }

func (c clientConn) Write(p []byte) (int, error) {
	_ = c.SetWriteDeadline(time.Now().Add(clientTimeout))
	return c.Conn.Write(p)
}
