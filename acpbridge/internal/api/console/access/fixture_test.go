package access

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
	"github.com/ambassy/ambassy/shared/listen"
)

const localURL = "http://127.0.0.1:41244/"

// A fixture is a guarded console with no port. Its pages answer with the actor, and /live stays open.
type fixture struct {
	*Logins
	t       *testing.T
	handler http.Handler

	eventsMu sync.Mutex
	events   []telemetry.Event
}

func start(t *testing.T, at string, store Store) *fixture {
	f := &fixture{t: t}
	f.Logins = NewLogins(store, Address{URL: mustURL(t, at), Port: 41244}, func(event telemetry.Event) {
		f.eventsMu.Lock()
		defer f.eventsMu.Unlock()
		f.events = append(f.events, event)
	})
	f.handler = guard(listen.Config{PublicURL: at, OwnLogin: true, MaxBodyBytes: maxBodyBytes}, f.Logins, http.HandlerFunc(pages))
	return f
}

func startLocal(t *testing.T) *fixture { return start(t, localURL, Folder(t.TempDir())) }

func pages(w http.ResponseWriter, r *http.Request) {
	_, _ = io.WriteString(w, Actor(r.Context()))
	if r.URL.Path == "/live" {
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func mustURL(t *testing.T, text string) *url.URL {
	u, err := url.Parse(text)
	check(t, err)
	return u
}

// send takes headers as "Name: value".
func (f *fixture) send(method, target string, headers ...string) *httptest.ResponseRecorder {
	if strings.HasPrefix(target, "/") {
		target = f.URL() + target[1:]
	}
	r, w := httptest.NewRequestWithContext(f.t.Context(), method, target, nil), httptest.NewRecorder()
	for _, header := range headers {
		if name, value, _ := strings.Cut(header, ": "); name == "Host" {
			r.Host = value
		} else {
			r.Header.Add(name, value)
		}
	}
	f.handler.ServeHTTP(w, r)
	return w
}

func (f *fixture) want(status int, method, target string, headers ...string) *httptest.ResponseRecorder {
	f.t.Helper()
	w := f.send(method, target, headers...)
	if w.Code != status {
		f.t.Errorf("%s %s with %q: status %d, want %d: %s", method, target, headers, w.Code, status, w.Body)
	}
	return w
}

func (f *fixture) link(name string) string {
	link, err := f.NewLink("socket", name)
	check(f.t, err)
	return link.URL
}

// A browser has a login's secrets as headers.
type browser struct {
	id, cookie, key string
	setCookie       *http.Cookie
}

func (f *fixture) signIn(name string, headers ...string) browser {
	f.t.Helper()
	w := f.want(http.StatusOK, http.MethodGet, f.link(name), headers...)
	cookies := w.Result().Cookies()
	cookie := cookies[len(cookies)-1]
	key := regexp.MustCompile(`data-key="(\w+)"`).FindStringSubmatch(w.Body.String())[1]
	return browser{cookie.Name[len(cookie.Name)-idLength:], "Cookie: " + cookie.Name + "=" + cookie.Value, keyHeader + ": " + key, cookie}
}

func secretOf(header string) string { return header[strings.LastIndexAny(header, "= ")+1:] }

func eventsOf[E telemetry.Event](f *fixture) (found []E) {
	for _, event := range f.events {
		if e, ok := event.(E); ok {
			found = append(found, e)
		}
	}
	return found
}
