package egress

import (
	"context"
	"net"
	"net/http"
	"net/http/httputil"
	"strings"
)

// Server is the gateway and the proxy of one sandbox.
type Server struct{ http *http.Server }

// Serve accepts on l until ctx ends or Close is called.
func Serve(ctx context.Context, l net.Listener, cfg Config) *Server {
	s := &Server{&http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for _, route := range cfg.Routes {
			if rest, ok := strings.CutPrefix(r.URL.Path, "/"+route.Name+"/"); ok && !r.URL.IsAbs() {
				credential, err := route.Credential(r.Context())
				if err != nil {
					break
				}
				(&httputil.ReverseProxy{FlushInterval: -1, Rewrite: func(p *httputil.ProxyRequest) {
					p.Out.URL.Path = "/" + rest
					p.SetURL(route.Upstream)
					for _, name := range []string{"Authorization", "X-Api-Key", "X-Goog-Api-Key"} {
						p.Out.Header.Del(name)
					}
					for name, values := range credential {
						p.Out.Header[name] = values
					}
				}}).ServeHTTP(w, r)
				return
			}
		}
		http.Error(w, "not allowed by ACP_NETWORK", http.StatusForbidden)
	})}}
	context.AfterFunc(ctx, s.Close)
	go func() { _ = s.http.Serve(l) }()
	return s
}

// Close ends every connection, and waits.
func (s *Server) Close() { _ = s.http.Close() }
