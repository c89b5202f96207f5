package console

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/ambassy/ambassy/acpbridge/internal/api/admin"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

const (
	// maxHeld is how many requests may wait for a change. A browser has six connections for all
	// its tabs, so further tabs are answered at once, and ask again a second later.
	maxHeld = 3
	// holdFor is short enough for a page to notice soon when the bridge is lost in silence.
	holdFor         = 10 * time.Second
	retryErrorEvery = 5 * time.Second
)

// live says when a page is refreshed. With the zero value it never is.
type live struct {
	// URL is where the browser waits for a change.
	URL   string
	Every time.Duration
}

// liveAll refreshes a page when any conversation changes.
var liveAll = live{URL: "/live"}

// liveIn refreshes a page when that conversation changes.
func liveIn(ref domain.Ref) live { return live{URL: refURL("/live", ref)} }

// liveEvery refreshes a page by the clock.
func liveEvery(period time.Duration) live { return live{Every: period} }

// cursorOf returns the Cursor of the page that the browser has. It is empty when a page is first loaded.
func cursorOf(r *http.Request) string { return r.Header.Get("Ambassy-Cursor") }

// status is what static/live.js asks for, again and again. The bridge keeps nothing for a
// browser between two questions, so one that is stalled costs nothing.
type status struct {
	// Version changes with anything, and PageVersion with the conversation that the URL names, if it names one.
	Version       string `json:"version"`
	PageVersion   string `json:"pageVersion"`
	StaticVersion string `json:"staticVersion"`
	// Waiting counts the conversations that need a person.
	Waiting int `json:"waiting"`
	// Now is in Unix milliseconds.
	Now int64 `json:"now"`
}

// serveStatus answers once the version differs from the one that the browser has.
func (c *console) serveStatus(w http.ResponseWriter, r *http.Request) {
	if version, changed := c.api.Feed.Watch(); c.versionText(version) == r.Header.Get("Ambassy-Version") {
		c.hold(r.Context(), changed)
	}
	writeJSON(w, c.status(r))
}

func (c *console) hold(ctx context.Context, changed <-chan struct{}) {
	select {
	case c.held <- struct{}{}:
		defer func() { <-c.held }()
	default:
		return
	}
	select {
	case <-changed:
	case <-ctx.Done():
	case <-time.After(holdFor):
	}
}

func (c *console) status(r *http.Request) status {
	version, _ := c.api.Feed.Watch()
	s := status{Version: c.versionText(version), PageVersion: c.versionText(version), StaticVersion: c.staticVersionFor(r)}
	if ref, err := refOf(r); err == nil {
		own, _ := c.api.Feed.WatchConversation(ref)
		s.PageVersion = "conversation-" + c.versionText(own)
	}
	s.Waiting, s.Now = c.waiting.at(r.Context(), c.api, version), time.Now().UnixMilli()
	return s
}

// versionText tells a version of the feed from the same number before a restart. Those of replicas never repeat.
func (c *console) versionText(version uint64) string {
	if c.api.Cluster != nil {
		return fmt.Sprintf("%x", version)
	}
	return fmt.Sprintf("%x-%d", c.started.UnixNano(), version)
}

// waitingCount counts the conversations that need a person once for each version of the feed, however many tabs ask.
type waitingCount struct {
	mu sync.Mutex
	n  int
	// version is the one that n was counted at, or nil.
	version *uint64
}

// at gives the last count if there can be no new one. The list says why.
func (w *waitingCount) at(ctx context.Context, api *admin.API, version uint64) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.version == nil || *w.version != version {
		if list, err := api.List(ctx, admin.ListQuery{Limit: 1}); err == nil {
			w.n, w.version = list.Sections[domain.NeedsPerson], &version
		}
	}
	return w.n
}
