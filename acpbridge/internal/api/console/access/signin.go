package access

import (
	"embed"
	"errors"
	"html/template"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
	"github.com/ambassy/ambassy/shared/taskstore"
)

var (
	//go:embed static
	assets embed.FS
	//go:embed signin.html
	pageText string

	page = sync.OnceValue(func() *template.Template { return template.Must(template.New("").Parse(pageText)) })
	// previewer matches the programs with which chat apps fetch a link that is pasted.
	previewer = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[Bb]ot\b|Preview|facebookexternalhit|^WhatsApp`) })
)

// A view is what the one page of this package shows.
type view struct {
	State string // signed-in, signed-out, dead-link or unavailable
	Key   string
}

func show(w http.ResponseWriter, status int, v view) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_ = page().Execute(w, v) // the browser may have gone
}

// signIn answers a one-time link. Its page is the only place where the key is ever sent.
func (g *gate) signIn(w http.ResponseWriter, r *http.Request) {
	if !openedByPerson(r) {
		g.refuse(w, r, http.StatusForbidden, "A preview does not use up this link. Open it in a browser.")
		return
	}
	_, earlier, leave, err := g.enter(r)
	hasEarlier := err == nil
	if hasEarlier {
		leave()
	}
	login, cookie, key, err := g.logins.redeem(codeIn(r.URL.Query().Get("code")), r.UserAgent())
	switch {
	case errors.Is(err, errDeadLink) && hasEarlier:
		http.Redirect(w, r, "/", http.StatusSeeOther)
	case errors.Is(err, errDeadLink):
		g.logRefusal(r, http.StatusUnauthorized, err.Error())
		show(w, http.StatusUnauthorized, view{State: "dead-link"})
	case errors.Is(err, taskstore.ErrUnavailable):
		unavailable(w, r)
	case err != nil:
		g.refuse(w, r, http.StatusInternalServerError, "The login cannot be stored: "+err.Error())
	default:
		g.logins.emit(telemetry.LoggedIn{Actor: login.Actor(), Peer: r.RemoteAddr, UserAgent: r.UserAgent()})
		if hasEarlier { // a browser holds one key
			_, _ = g.logins.Revoke(login.Actor(), Revocation{Login: earlier.ID}) // or it stays listed, to be revoked
			g.setCookie(w, earlier.ID, "", -time.Second)
		}
		g.setCookie(w, login.ID, cookie, loginLifetime)
		show(w, http.StatusOK, view{State: "signed-in", Key: key})
	}
}

// codeIn also takes a whole link, which is pasted where a browser has no address bar, as inside a chat app.
func codeIn(text string) string { return strings.TrimSpace(text[strings.LastIndex(text, "=")+1:]) }

// openedByPerson is false for a link checker, a browser's prefetch, and a chat app's preview.
func openedByPerson(r *http.Request) bool {
	for _, header := range []string{"Sec-Purpose", "Purpose", "X-Purpose", "X-Moz"} {
		if r.Header.Get(header) != "" {
			return false
		}
	}
	destination := r.Header.Get("Sec-Fetch-Dest")
	return r.Method == http.MethodGet && (destination == "" || destination == "document") && !previewer().MatchString(r.UserAgent())
}

// signedOut tells a person how to sign in. The page's script brings them back here afterwards.
func (g *gate) signedOut(w http.ResponseWriter, r *http.Request) {
	g.logRefusal(r, http.StatusUnauthorized, "no login")
	if wantsPage(r) {
		show(w, http.StatusUnauthorized, view{State: "signed-out"})
	} else {
		http.Error(w, "You are signed out. Open a new link from \"acpbridge console\".", http.StatusUnauthorized)
	}
}

// unavailable answers while the replicas' database does not. It signs nobody out, and its page tries again by itself.
func unavailable(w http.ResponseWriter, r *http.Request) {
	if wantsPage(r) {
		w.Header().Set("Refresh", "3")
		show(w, http.StatusServiceUnavailable, view{State: "unavailable"})
	} else {
		w.Header().Set("Ambassy-Outage", "database")
		http.Error(w, "The bridge's database does not answer.", http.StatusServiceUnavailable)
	}
}

func wantsPage(r *http.Request) bool {
	return r.Method == http.MethodGet && strings.Contains(r.Header.Get("Accept"), "text/html")
}
