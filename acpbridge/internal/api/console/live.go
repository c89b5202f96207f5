package console

import (
	"net/http"
	"time"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

const (
	maxHeld         = 3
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

// cursorOf returns the Cursor of the page that the browser has. It is empty if the browser needs the whole page.
func cursorOf(r *http.Request) string { return r.Header.Get("Ambassy-Cursor") }

type status struct {
	Version string `json:"version"`
	Waiting int    `json:"waiting"`
}

func (c *console) status(*http.Request) status { return status{} }
