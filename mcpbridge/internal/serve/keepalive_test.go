package serve

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestKeepAlive(t *testing.T) {
	const comments = ": waiting\n\n: waiting\n\n"
	for name, c := range map[string]struct {
		delay                  time.Duration
		accept, contentType    string
		body, wantType, wanted string
	}{
		"a quick answer is untouched":   {time.Second, eventStream, "application/json", "{}\n", "application/json", "{}\n"},
		"a slow one becomes an event":   {50 * time.Second, eventStream, "application/json", "{}\n", eventStream, comments + "event: message\ndata: {}\n\n"},
		"late events pass through":      {50 * time.Second, eventStream, eventStream, "data: {}\n\n", eventStream, comments + "data: {}\n\n"},
		"a client that takes no stream": {50 * time.Second, "application/json", "application/json", "{}\n", "application/json", "{}\n"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				request := httptest.NewRequest(http.MethodPost, Path, strings.NewReader("{}"))
				request.Header.Set("Accept", c.accept)
				request.Header.Set("Mcp-Session-Id", "s")
				response := httptest.NewRecorder()
				keepAlive(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					_, _ = io.ReadAll(r.Body)
					time.Sleep(c.delay)
					w.Header().Set("Content-Type", c.contentType)
					_, _ = io.WriteString(w, c.body)
				}), 20*time.Second).ServeHTTP(response, request)
				time.Sleep(time.Minute)
				if got := response.Header().Get("Content-Type"); got != c.wantType || response.Body.String() != c.wanted {
					t.Errorf("%s: %q", got, response.Body)
				}
			})
		})
	}
}

func TestEndlessLineOnStdioIsRefused(t *testing.T) {
	line := strings.Repeat("x", maxRequestBytes/2) + "\n"
	if _, err := io.Copy(io.Discard, &lineLimiter{in: strings.NewReader(line + line + line)}); err != nil {
		t.Errorf("three lines within the limit: %v", err)
	}
	if _, err := io.Copy(io.Discard, &lineLimiter{in: strings.NewReader(strings.Repeat("x", maxRequestBytes+1))}); err == nil {
		t.Error("a line over the limit was read")
	}
}
