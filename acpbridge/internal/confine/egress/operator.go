package egress

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpproxy"
	"golang.org/x/net/proxy"
)

// operatorProxy returns a function that gives the operator's own proxy for a URL, or nil.
func operatorProxy(environ map[string]string) func(*url.URL) (*url.URL, error) {
	get := func(name string) string { return cmp.Or(environ[name], environ[strings.ToLower(name)]) }
	config := httpproxy.Config{
		HTTPProxy:  cmp.Or(get("HTTP_PROXY"), get("ALL_PROXY")),
		HTTPSProxy: cmp.Or(get("HTTPS_PROXY"), get("ALL_PROXY")),
		NoProxy:    get("NO_PROXY"),
	}
	return config.ProxyFunc()
}

// dialThrough opens a tunnel through the operator's proxy. net/http does that only for requests of its own.
func (s *Server) dialThrough(ctx context.Context, to destination) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	port, isHTTP := map[string]string{"http": "80", "https": "443"}[to.through.Scheme]
	if !isHTTP {
		socks, err := proxy.FromURL(to.through, dialer(s.dial))
		if err != nil {
			return nil, err
		}
		return socks.(proxy.ContextDialer).DialContext(ctx, "tcp", to.String())
	}

	conn, err := s.dial(ctx, "tcp", net.JoinHostPort(to.through.Hostname(), cmp.Or(to.through.Port(), port)))
	if err != nil {
		return nil, err
	}
	if to.through.Scheme == "https" {
		config := s.tls().Clone()
		config.ServerName = to.through.Hostname()
		conn = tls.Client(conn, config)
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if err := connect(conn, to); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

func connect(conn net.Conn, to destination) error {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: to.String()}, Host: to.String(), Header: http.Header{}}
	if user := to.through.User; user != nil {
		password, _ := user.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	if err := request.Write(conn); err != nil {
		return err
	}
	response, err := http.ReadResponse(bufio.NewReader(io.LimitReader(byteReader{conn}, maxHeaderBytes)), request) //nolint:bodyclose // the body is the tunnel
	if err == nil && response.StatusCode/100 != 2 {
		err = fmt.Errorf("the operator's proxy answered %d", response.StatusCode)
	}
	return err
}

// A byteReader keeps a buffer from reading past a response's head, into what a server says first.
type byteReader struct{ io.Reader }

func (r byteReader) Read(p []byte) (int, error) { return r.Reader.Read(p[:min(1, len(p))]) }

// A dialer is a function as x/net/proxy wants it. That package calls DialContext where there is one.
type dialer func(ctx context.Context, network, address string) (net.Conn, error)

func (d dialer) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	return d(ctx, network, address)
}

func (d dialer) Dial(network, address string) (net.Conn, error) {
	return d(context.Background(), network, address)
}
