package egress

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/ambassy/ambassy/shared/safetext"
)

const (
	lookupTimeout = 10 * time.Second
	// addressTimeout is how long one address of a name is tried while there is another.
	addressTimeout = 3 * time.Second
	maxAddresses   = 8
)

// A failure is an answer of our own to a request that goes no further.
type failure struct {
	status  int
	message string
}

func fail(status int, format string, args ...any) *failure {
	return &failure{status, "acpbridge: " + safetext.Shorten(safetext.Line(fmt.Sprintf(format, args...)), 1000)}
}

func notAllowed(t target) *failure {
	return fail(http.StatusForbidden, "%s is not allowed. The operator can add it to ACP_NETWORK.", t)
}

// A destination is an allowed target, with the addresses to dial or the operator's proxy to go through.
type destination struct {
	target
	addresses []netip.Addr
	through   *url.URL
}

func (s *Server) serveProxy(w http.ResponseWriter, r *http.Request) {
	to, failed := s.judge(r)
	if failed == nil && r.Method == http.MethodConnect {
		failed = s.tunnel(w, r, to)
	} else if failed == nil {
		s.forward(w, r, to)
	}
	if failed != nil {
		// What a client sent ahead into a tunnel must not be read as its next request.
		w.Header().Set("Connection", "close")
		http.Error(w, failed.message, failed.status)
	}
}

// requestTarget returns where a request to the proxy is for.
func requestTarget(r *http.Request) (scheme string, t target, err error) {
	if r.Method == http.MethodConnect {
		t, err = parseTarget(r.URL.Hostname(), r.URL.Port())
		return "https", t, err
	}
	t, err = urlTarget(r.URL)
	return r.URL.Scheme, t, err
}

func urlTarget(u *url.URL) (target, error) {
	port, ok := map[string]string{"http": "80", "https": "443"}[u.Scheme]
	if !ok {
		return target{}, errors.New("the scheme is neither http nor https")
	}
	return parseTarget(u.Hostname(), cmp.Or(u.Port(), port))
}

// judge looks a name up only once it is allowed, since a lookup carries the name to whoever serves it.
func (s *Server) judge(r *http.Request) (destination, *failure) {
	scheme, t, err := requestTarget(r)
	if err != nil {
		return destination{}, fail(http.StatusBadRequest, "%v", err)
	}
	to := destination{target: t}
	switch {
	case s.isConsole(t.host(), t.port):
		return to, s.refuseAddress(t, consoleReason)
	case t.addr.IsValid() && !s.cfg.Allow.allowsAddress(t, t.addr), t.name == "localhost" && !s.cfg.Allow.lists(t):
		return to, s.refuseAddress(t, "it is a loopback, private or other special address, which passes only if ACP_NETWORK lists it")
	case !s.admit(r.Context(), t):
		return to, notAllowed(t)
	}
	if to.through, err = s.proxyFor(&url.URL{Scheme: scheme, Host: t.String()}); err != nil {
		return to, fail(http.StatusBadGateway, "the operator's proxy cannot be used")
	}
	if t.addr.IsValid() {
		to.addresses = []netip.Addr{t.addr}
		return to, nil
	}

	ctx, cancel := context.WithTimeout(r.Context(), lookupTimeout)
	defer cancel()
	found, _ := s.outside.lookup(ctx, "ip", t.name)
	to.addresses = slices.DeleteFunc(slices.Clone(found), func(addr netip.Addr) bool { return !s.cfg.Allow.allowsAddress(t, addr) })
	switch {
	case slices.ContainsFunc(found, func(addr netip.Addr) bool { return s.isConsole(addr.String(), t.port) }):
		return to, s.refuseAddress(t, consoleReason)
	// Behind a proxy, often only the proxy can resolve a name.
	case len(found) == 0 && to.through == nil:
		return to, fail(http.StatusBadGateway, "%s could not be resolved", t.name)
	// The operator's proxy is given the name, and may choose any of its addresses.
	case len(to.addresses) < len(found) && (len(to.addresses) == 0 || to.through != nil):
		return to, s.refuseAddress(t, "it resolves to a loopback, private or other special address, which passes only if ACP_NETWORK lists that address too")
	}
	return to, nil
}

const consoleReason = "it is the address of the operator's console, which no agent may reach"

func (s *Server) isConsole(host string, port uint16) bool {
	return s.cfg.IsConsole != nil && s.cfg.IsConsole(host, int(port))
}

func (s *Server) refuseAddress(t target, reason string) *failure {
	if !s.cfg.Quiet.lists(t) {
		s.cfg.Watcher.Refused(t.String(), reason)
	}
	return fail(http.StatusForbidden, "%s is not allowed: %s.", t, reason)
}

// dialAddresses dials what was judged, never the name, which could resolve differently a second time.
func (s *Server) dialAddresses(ctx context.Context, to destination) (conn net.Conn, err error) {
	addresses := to.addresses[:min(len(to.addresses), maxAddresses)]
	for i, addr := range addresses {
		timeout := addressTimeout
		if i == len(addresses)-1 {
			timeout = dialTimeout
		}
		attempt, cancel := context.WithTimeout(ctx, timeout)
		conn, err = s.dial(attempt, "tcp", netip.AddrPortFrom(addr.Unmap(), to.port).String())
		if cancel(); err == nil {
			break
		}
	}
	return conn, err
}

// unreachable leaves the cause out, which may name the operator's proxy or a private address.
func unreachable(t target) *failure { return fail(http.StatusBadGateway, "%s could not be reached", t) }

func (s *Server) tunnel(w http.ResponseWriter, r *http.Request, to destination) *failure {
	dial := s.dialAddresses
	if to.through != nil {
		dial = s.dialThrough
	}
	remote, err := dial(r.Context(), to)
	if err != nil {
		return unreachable(to.target)
	}
	defer remote.Close()
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return unreachable(to.target)
	}
	closeBoth := func() { _, _ = client.Close(), remote.Close() }
	defer context.AfterFunc(s.ctx, closeBoth)()

	var sending sync.WaitGroup
	defer sending.Wait()
	defer closeBoth()
	if _, err := io.WriteString(client, "HTTP/1.1 200 Connection established\r\n\r\n"); err != nil {
		return nil
	}
	sending.Go(func() {
		ahead := io.LimitReader(buffered, int64(buffered.Reader.Buffered()))
		_, _ = io.Copy(remote, io.MultiReader(ahead, client))
		_ = closeWrite(remote)
	})
	_, _ = io.Copy(client, remote)
	return nil
}

// forward passes on a request for an absolute URL. A redirect goes back to the client, whose next request is judged anew.
func (s *Server) forward(w http.ResponseWriter, r *http.Request, to destination) {
	transport := s.transport(func(ctx context.Context, _, _ string) (net.Conn, error) { return s.dialAddresses(ctx, to) })
	if to.through != nil {
		transport.Proxy, transport.DialContext = http.ProxyURL(to.through), s.dial
	}
	transport.DisableKeepAlives = true
	proxy := httputil.ReverseProxy{
		Transport: transport, FlushInterval: -1, ErrorLog: discard,
		Rewrite: func(p *httputil.ProxyRequest) { p.Out.URL.Host, p.Out.URL.RawQuery = to.String(), r.URL.RawQuery },
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) {
			http.Error(w, unreachable(to.target).message, http.StatusBadGateway)
		},
	}
	proxy.ServeHTTP(w, r)
}
