// Package page serves the live page and the records that it shows.
package page

import (
	"cmp"
	"context"
	"embed"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/ambassy/ambassy/wiretap/internal/trace"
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
	run      string
	logDir   string
	stopping <-chan struct{}
	history
}

// A batch is the answer to a request for records.
type batch struct {
	Run     string          `json:"run"`
	Target  string          `json:"target"`
	Records []*trace.Record `json:"records,omitempty"`
}

// New returns the page of one run of a tap on target. What its history has
// forgotten comes from the log in logDir. Waiting requests are answered when ctx ends.
func New(ctx context.Context, run, target, logDir string) *Page {
	return &Page{target: target, run: run, logDir: logDir, stopping: ctx.Done()}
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
	case name == "older":
		p.serveOlder(w, r)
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
	if len(news) == 0 && query.Get("run") == p.run && query.Get("wait") == "true" {
		select {
		case <-changed:
		case <-time.After(pollTimeout):
		case <-p.stopping:
		case <-r.Context().Done():
		}
		news, _ = p.after(after)
	}
	p.send(w, p.run, news)
}

// serveOlder gives the records between two numbers, or as many of the newest of
// them as the history would hold. See [trace.ReadLog].
func (p *Page) serveOlder(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	after, afterErr := strconv.ParseUint(query.Get("after"), 10, 64)
	before, beforeErr := strconv.ParseUint(query.Get("before"), 10, 64)
	if afterErr != nil || beforeErr != nil {
		http.Error(w, "after and before must be the numbers of records", http.StatusBadRequest)
		return
	}
	records, err := trace.ReadLog(p.logDir, query.Get("run"), after, before, maxBytes)
	if err != nil {
		http.Error(w, "the log cannot be read: "+err.Error(), http.StatusInternalServerError)
		return
	}
	p.send(w, query.Get("run"), records)
}

func (p *Page) send(w http.ResponseWriter, run string, records []*trace.Record) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Accel-Buffering", "no")
	_ = json.NewEncoder(w).Encode(batch{run, p.target, records}) // the client may have gone
}
