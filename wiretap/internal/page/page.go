// Package page serves the live page and the records that it shows.
package page

import (
	"context"
	"crypto/rand"
	"embed"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/ambassy/ambassy/wiretap/internal/trace"
	"github.com/ambassy/ambassy/wiretap/internal/wire"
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

// assets gives their types too: the system's table may lack or mistake them.
var assets = map[string]string{
	"app.js":    "text/javascript; charset=utf-8",
	"model.js":  "text/javascript; charset=utf-8",
	"view.js":   "text/javascript; charset=utf-8",
	"style.css": "text/css; charset=utf-8",
	"icon.svg":  "image/svg+xml",
}

// AssetPaths are the files that the page needs before it can ask for a token.
// They hold no traffic.
func AssetPaths() []string {
	var paths []string
	for name := range assets {
		paths = append(paths, Prefix+name)
	}
	return paths
}

// A Page is the http.Handler for everything under Prefix.
type Page struct {
	target   string
	run      string // tells this process's numbering from an earlier one's
	stopping <-chan struct{}
	history  history
}

// New returns the page of a tap on target. Waiting requests are answered when ctx ends.
func New(ctx context.Context, target string) *Page {
	return &Page{target: target, run: rand.Text(), stopping: ctx.Done()}
}

// Keep is a trace.Sink.
func (p *Page) Keep(r *trace.Record) {
	p.history.add(r)
}

func (p *Page) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, "the live page is read-only", http.StatusMethodNotAllowed)
		return
	}
	name, inside := strings.CutPrefix(r.URL.Path, Prefix)
	switch {
	case !inside:
		http.Redirect(w, r, Prefix, http.StatusFound)
	case name == "":
		Shell(w, http.StatusOK)
	case name == "records":
		p.serveRecords(w, r)
	case assets[name] != "":
		serveFile(w, http.StatusOK, name, assets[name])
	default:
		http.NotFound(w, r)
	}
}

// Shell writes the page, which is empty until its script has fetched records.
// As the body of a 401, it is how a browser comes to ask for the token.
func Shell(w http.ResponseWriter, status int) {
	serveFile(w, status, "index.html", "text/html; charset=utf-8")
}

func serveFile(w http.ResponseWriter, status int, name, contentType string) {
	content, err := static.ReadFile("static/" + name)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	setHeaders(w, contentType)
	w.WriteHeader(status)
	_, _ = w.Write(content) // the client may have gone
}

func setHeaders(w http.ResponseWriter, contentType string) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Security-Policy", policy)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
}

type batch struct {
	Run     string  `json:"run"`
	Target  string  `json:"target"`
	Last    uint64  `json:"last"`
	Dropped uint64  `json:"dropped"`
	Records []entry `json:"records"`
}

type entry struct {
	*trace.Record
	Number    uint64     `json:"number"`
	Artifacts []artifact `json:"artifacts,omitempty"`
}

type artifact struct {
	ID    string      `json:"id"`
	Name  string      `json:"name,omitempty"`
	Parts []wire.Part `json:"parts,omitempty"`
}

// serveRecords is a long poll. Unlike an EventSource it can carry a token, and
// a page that falls behind costs the tap nothing.
func (p *Page) serveRecords(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	var after uint64
	if query.Get("run") == p.run {
		after, _ = strconv.ParseUint(query.Get("after"), 10, 64) // anything else starts over
	}
	records, last, dropped, changed := p.history.after(after)
	if len(records) == 0 && query.Get("run") == p.run && query.Get("wait") == "true" {
		select {
		case <-changed:
		case <-time.After(pollTimeout):
		case <-p.stopping:
		case <-r.Context().Done():
		}
		records, last, dropped, _ = p.history.after(after)
	}

	out := batch{Run: p.run, Target: p.target, Last: last, Dropped: dropped, Records: make([]entry, len(records))}
	for i, record := range records {
		e := entry{Record: record, Number: last - uint64(len(records)-1-i)}
		for _, a := range record.Artifacts {
			e.Artifacts = append(e.Artifacts, artifact{a.ID, a.Name, a.Parts()})
		}
		out.Records[i] = e
	}
	setHeaders(w, "application/json")
	_ = json.NewEncoder(w).Encode(out) // the client may have gone
}
