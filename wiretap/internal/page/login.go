package page

import (
	"crypto/rand"
	"crypto/subtle"
	_ "embed"
	"net/http"
	"net/url"
	"sync"
)

const loginPath = Prefix + "login"

//go:embed login.html
var loginHelp []byte

// A Login keeps the page from all but the browsers that have opened a link of its own.
type Login struct {
	base    string
	show    func(link string)
	session string // the cookie's value, until the tap stops

	mu  sync.Mutex
	key string // of the one link that works
}

// NewLogin returns the login of the tap at base, a URL that ends in a slash. A
// link stays in a browser's history, so it works once, and show is given the next.
func NewLogin(base string, show func(link string)) *Login {
	return &Login{base: base, show: show, session: rand.Text(), key: rand.Text()}
}

// Link returns the link that works.
func (l *Login) Link() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.base + loginPath[1:] + "?key=" + l.key
}

// Wrap returns next behind the login.
func (l *Login) Wrap(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		setHeaders(w)
		// A browser shares cookies between a host's ports, so each tap needs a name of its own.
		name := "wiretap" + (&url.URL{Host: r.Host}).Port()
		cookie, err := r.Cookie(name)
		known := err == nil && same(cookie.Value, l.session)
		switch login := r.URL.Path == loginPath; {
		case login && r.Method == http.MethodGet && l.redeem(r.URL.Query().Get("key")):
			// The path keeps it out of what is forwarded and recorded. With Strict, a
			// link clicked in a web terminal would arrive at the page without it.
			http.SetCookie(w, &http.Cookie{Name: name, Value: l.session, Path: Prefix, HttpOnly: true, SameSite: http.SameSiteLaxMode})
			l.show(l.Link())
			http.Redirect(w, r, Prefix, http.StatusSeeOther)
		case !known:
			w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'")
			w.Header().Set("Content-Type", "text/html; charset=utf-8")
			w.WriteHeader(http.StatusUnauthorized)
			_, _ = w.Write(loginHelp) // the client may have gone
		case login:
			http.Redirect(w, r, Prefix, http.StatusSeeOther)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func (l *Login) redeem(key string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !same(key, l.key) {
		return false
	}
	l.key = rand.Text()
	return true
}

func same(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }
