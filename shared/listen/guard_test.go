package listen_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/ambassy/ambassy/shared/listen"
)

func TestGuard(t *testing.T) {
	var (
		plain  = listen.Config{MaxBodyBytes: 10}
		locked = listen.Config{Token: "main", Callers: map[string]string{"ci": "other"}, OpenPaths: []string{"/healthz"}}
		public = listen.Config{PublicURL: "https://agent.example/a2a"}
		wide   = listen.Config{Host: "0.0.0.0"}
		listed = listen.Config{Host: "0.0.0.0", AllowedHosts: []string{"mcp.example", "one.example:8"}}
	)
	const asJSON = "Content-Type: application/json"
	for _, c := range []struct {
		name    string
		config  listen.Config
		request string // method, path and body
		headers []string
		status  int
		says    string
	}{
		{"localhost", plain, "GET /", []string{"Host: LOCALHOST.:9"}, 200, ""},
		{"IPv6 loopback", plain, "GET /", []string{"Host: [::1]:9"}, 200, ""},
		{"a rebound name", plain, "GET /", []string{"Host: evil.example:41241", "Origin: http://evil.example:41241"}, 403, "X_HOSTS"},
		{"a name that starts as loopback", plain, "GET /", []string{"Host: localhost.evil.example"}, 403, ""},
		{"0.0.0.0, which browsers send to loopback", plain, "GET /", []string{"Host: 0.0.0.0:41241"}, 403, ""},
		{"a reverse proxy", public, "GET /", []string{"Host: agent.example"}, 200, ""},
		{"wide, by address", wide, "GET /", []string{"Host: 192.0.2.1:9"}, 200, ""},
		{"wide, by a strange name", wide, "GET /", []string{"Host: evil.example"}, 403, ""},
		{"a listed host", listed, "GET /", []string{"Host: mcp.example:9"}, 200, ""},
		{"a listed host on another port", listed, "GET /", []string{"Host: one.example:9"}, 403, ""},
		{"an address that is not listed", listed, "GET /", []string{"Host: 192.0.2.1"}, 403, ""},

		{"the server's own page", plain, "GET /", []string{"Origin: http://127.0.0.1:41241"}, 200, ""},
		{"its page behind a proxy", public, "GET /", []string{"Origin: https://agent.example"}, 200, ""},
		{"a foreign page", plain, "POST / {}", []string{asJSON, "Origin: https://evil.example"}, 403, "origin"},
		{"a page on another local port", plain, "POST /", []string{"Origin: http://127.0.0.1:3000"}, 403, ""},
		{"a sandboxed page", plain, "GET /", []string{"Origin: null"}, 403, ""},
		{"an image tag", plain, "GET /", []string{"Sec-Fetch-Site: same-site", "Sec-Fetch-Dest: image"}, 403, ""},
		{"a followed link", plain, "GET /", []string{"Sec-Fetch-Site: cross-site", "Sec-Fetch-Dest: document"}, 200, ""},

		{"JSON with a charset", plain, "POST / {}", []string{asJSON + "; charset=utf-8"}, 200, ""},
		{"A2A's own type", plain, "POST / {}", []string{"Content-Type: application/a2a+json"}, 200, ""},
		{"a REST cancel", plain, "POST /tasks/1:cancel", nil, 200, ""},
		{"text/plain", plain, "POST / {}", []string{"Content-Type: text/plain; x=application/json"}, 415, "application/json"},
		{"a body with no type", plain, "POST / {}", nil, 415, ""},
		{"a body at the limit", plain, "POST / 1234567890", []string{asJSON}, 200, ""},
		{"a body over it", plain, "POST / 12345678901", []string{asJSON}, 413, "X_MAX"},

		{"the main token", locked, "GET /", []string{"Authorization: bearer main"}, 200, "caller="},
		{"a named token", locked, "GET /", []string{"Authorization: Bearer other"}, 200, "caller=ci"},
		{"no token", locked, "GET /", nil, 401, "X_TOKEN"},
		{"half a token", locked, "GET /", []string{"Authorization: Bearer mai"}, 401, ""},
		{"another scheme", locked, "GET /", []string{"Authorization: Basic main"}, 401, ""},
		{"an open path", locked, "GET /healthz", nil, 200, ""},
		{"a post to an open path", locked, "POST /healthz", nil, 401, ""},
		{"a path through an open one", locked, "GET /healthz/../tasks", nil, 401, ""},
		{"an open path from a rebound name", locked, "GET /healthz", []string{"Host: evil.example"}, 403, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			words := append(strings.Fields(c.request), "")
			r := httptest.NewRequestWithContext(t.Context(), words[0], "http://127.0.0.1:41241"+words[1], strings.NewReader(words[2]))
			for _, header := range c.headers {
				if name, value, _ := strings.Cut(header, ": "); name == "Host" {
					r.Host = value
				} else {
					r.Header.Set(name, value)
				}
			}
			c.config.Names = names
			reached, w := false, httptest.NewRecorder()
			listen.NewGuard(c.config).Wrap(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				reached = true
				_, _ = io.WriteString(w, "caller="+listen.Caller(r.Context()))
			})).ServeHTTP(w, r)

			if w.Code != c.status || reached != (c.status == 200) || !strings.Contains(w.Body.String(), c.says) {
				t.Errorf("status %d, reached %v, body %s", w.Code, reached, w.Body)
			}
			if challenged := w.Header().Get("WWW-Authenticate") != ""; challenged != (c.status == 401) {
				t.Errorf("challenged: %v", challenged)
			}
		})
	}
}

func TestBodyOfUnknownLengthStopsAtTheLimit(t *testing.T) {
	r := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "http://localhost/", io.MultiReader(strings.NewReader("12345678901")))
	r.Header.Set("Content-Type", "application/json")
	var err error
	listen.NewGuard(listen.Config{MaxBodyBytes: 10}).Wrap(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, err = io.ReadAll(r.Body)
	})).ServeHTTP(httptest.NewRecorder(), r)
	if tooLarge := new(http.MaxBytesError); !errors.As(err, &tooLarge) {
		t.Errorf("got %v", err)
	}
}
