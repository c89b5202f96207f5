package access

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
	"github.com/ambassy/ambassy/shared/listen"
	"github.com/ambassy/ambassy/shared/taskstore"
)

// keyHeader carries a login's key.
const keyHeader = "Ambassy-Key"

// refusalsPerHour bounds what refusals add to the log.
const refusalsPerHour = 100

// securityHeaders are on every answer.
var securityHeaders = map[string]string{
	"Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; manifest-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types console",
	"Cache-Control":                "no-store",
	"Cross-Origin-Opener-Policy":   "same-origin",
	"Cross-Origin-Resource-Policy": "same-origin",
	"Referrer-Policy":              "no-referrer",
	"X-Content-Type-Options":       "nosniff",
	"X-DNS-Prefetch-Control":       "off",
	"X-Frame-Options":              "DENY",
}

// A gate answers the requests that have passed the checks of host and origin.
// It reads no Forwarded or X-Forwarded header, since anybody can send one.
type gate struct {
	logins *Logins
	// Strangers are counted apart, so that they cannot crowd out the refusals of a login.
	strangers, known zerolog.BurstSampler
}

// guard returns the pages behind every check: Host, origin, size, cookie and key.
func guard(config listen.Config, logins *Logins, pages http.Handler) http.Handler {
	g := &gate{
		logins:    logins,
		strangers: zerolog.BurstSampler{Burst: refusalsPerHour, Period: time.Hour},
		known:     zerolog.BurstSampler{Burst: refusalsPerHour, Period: time.Hour},
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /login", g.signIn)
	mux.HandleFunc("GET /access/{name}", func(w http.ResponseWriter, r *http.Request) {
		http.ServeFileFS(w, r, assets, "static/"+r.PathValue("name"))
	})
	mux.Handle("GET /static/", pages)
	mux.Handle("/", g.needLogin(pages))

	csrf := http.NewCrossOriginProtection()
	_ = csrf.AddTrustedOrigin(strings.TrimSuffix(config.PublicURL, "/")) // it is an origin; a proxy may send another Host
	csrf.SetDenyHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		g.refuse(w, r, http.StatusForbidden, "A page of another origin may not act in the console.")
	}))
	config.Refuse = g.refuse
	guarded := listen.NewGuard(config).Wrap(csrf.Handler(mux))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range securityHeaders {
			w.Header().Set(name, value)
		}
		guarded.ServeHTTP(w, r)
	})
}

func (g *gate) needLogin(pages http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, login, leave, err := g.enter(r)
		switch {
		case errors.Is(err, errNoLogin):
			g.signedOut(w, r)
			return
		case errors.Is(err, taskstore.ErrUnavailable):
			unavailable(w, r)
			return
		case err != nil:
			g.refuse(w, r, http.StatusInternalServerError, "The logins cannot be read. Check STATE_DIR with \"acpbridge doctor\".")
			return
		}
		defer leave()
		if r = r.WithContext(ctx); r.Method != http.MethodGet && r.Method != http.MethodHead && hash(r.Header.Get(keyHeader)) != login.KeyHash {
			g.refuse(w, r, http.StatusForbidden, "This browser may read but not act, since it lacks its login's key. Open a new link from \"acpbridge console\".")
			return
		}
		pages.ServeHTTP(w, r)
	})
}

// enter finds the request's login. Its other cookies may be those of other consoles on the same host.
func (g *gate) enter(r *http.Request) (_ context.Context, _ Record, leave func(), _ error) {
	for _, cookie := range r.Cookies() {
		if id, ours := strings.CutPrefix(cookie.Name, g.cookiePrefix()); ours {
			if ctx, login, leave, err := g.logins.enter(r.Context(), id, cookie.Value); !errors.Is(err, errNoLogin) {
				return ctx, login, leave, err
			}
		}
	}
	return nil, Record{}, nil, errNoLogin
}

// cookiePrefix and the login's id name a cookie, so no console overwrites another's.
func (g *gate) cookiePrefix() string {
	if g.logins.address.secure() {
		return "__Host-ambassy-"
	}
	return "ambassy-"
}

// setCookie with a lifetime below zero removes the cookie. It is Lax, so that a link in another app opens signed in.
func (g *gate) setCookie(w http.ResponseWriter, id, secret string, lifetime time.Duration) {
	http.SetCookie(w, &http.Cookie{
		Name: g.cookiePrefix() + id, Value: secret, Path: "/", MaxAge: int(lifetime.Seconds()),
		HttpOnly: true, Secure: g.logins.address.secure(), SameSite: http.SameSiteLaxMode,
	})
}

func (g *gate) refuse(w http.ResponseWriter, r *http.Request, status int, message string) {
	g.logRefusal(r, status, message)
	http.Error(w, message, status)
}

// logRefusal leaves out the query, which may hold a link's code.
func (g *gate) logRefusal(r *http.Request, status int, reason string) {
	event := telemetry.ConsoleRefused{Status: status, Reason: reason, Method: r.Method, Path: r.URL.Path, Peer: r.RemoteAddr}
	sampler := &g.strangers
	if LoginID(r.Context()) != "" {
		event.Actor, sampler = Actor(r.Context()), &g.known
	}
	if sampler.Sample(zerolog.WarnLevel) {
		g.logins.emit(event)
	}
}
