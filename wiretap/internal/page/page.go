// Package page serves the live page and the records that it shows.
package page

import (
	"cmp"
	"context"
	"crypto/rand"
	"embed"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// Prefix is the one path that the tap keeps for itself.
const Prefix = "/_tap/"

// pollTimeout is how long a request for records waits when there are none.
const pollTimeout = 25 * time.Second

// policy lets the page load and call nothing but the tap, and makes the browser
// refuse any string that a script would turn into markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

//go:embed static
var static embed.FS

// A Page is the http.Handler for everything under Prefix.
type Page struct {
	target   string
	run      string // tells this process's numbering from an earlier one's
	stopping <-chan struct{}
	history
}

// New returns the page of a tap on target. Waiting requests are answered when ctx ends.
func New(ctx context.Context, target string) *Page {
	return &Page{target: target, run: rand.Text(), stopping: ctx.Done()}
}

func (p *Page) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, "the live page is read-only", http.StatusMethodNotAllowed)
		return
	}
	setHeaders(w)
	name, inside := strings.CutPrefix(r.URL.Path, Prefix)
	switch {
	case !inside:
		http.Redirect(w, r, Prefix, http.StatusFound)
	case name == "records":
		p.serveRecords(w, r)
	default:
		http.ServeFileFS(w, r, static, "static/"+cmp.Or(name, "index.html"))
	}
}

func setHeaders(w http.ResponseWriter) {
	w.Header().Set("Content-Security-Policy", policy)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
}

// serveRecords is a long poll. Unlike with an EventSource, a page that falls
// behind costs the tap nothing.
func (p *Page) serveRecords(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	var after uint64
	if query.Get("run") == p.run {
		after, _ = strconv.ParseUint(query.Get("after"), 10, 64) // anything else starts over
	}
	news, changed := p.after(after)
	if len(news.Records) == 0 && query.Get("run") == p.run && query.Get("wait") == "true" {
		select {
		case <-changed:
		case <-time.After(pollTimeout):
		case <-p.stopping:
		case <-r.Context().Done():
		}
		news, _ = p.after(after)
	}
	news.Run, news.Target = p.run, p.target
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(news) // the client may have gone
}
