package harness

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"
)

// Proxy passes requests on to a URL with one header set, and gives its own URL.
func Proxy(t testing.TB, to, header, value string) string {
	t.Helper()
	target, err := url.Parse(to)
	Check(t, err)
	server := httptest.NewServer(&httputil.ReverseProxy{
		Transport: &http.Transport{DisableKeepAlives: true},
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			r.Out.Host = r.In.Host
			r.Out.Header.Set(header, value)
			// A quick answer closes the original body, and a transport that still reads it drops the answer.
			if r.Out.Body != nil {
				body, _ := io.ReadAll(r.Out.Body) // the transport notices a short one
				r.Out.Body = io.NopCloser(bytes.NewReader(body))
			}
		},
	})
	t.Cleanup(server.Close)
	return server.URL
}
