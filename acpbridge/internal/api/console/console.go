// Package console is the operator's web console. Its pages are rendered here from what
// the admin API says. The scripts in static keep a page current and post its forms.
//
// Each page is a Go file and a template, and has a line in routes.go. The package access,
// which must wrap this handler, decides who gets in.
package console

import (
	"net/http"
	"time"

	"github.com/ambassy/ambassy/acpbridge/internal/api/admin"
)

type console struct {
	api *admin.API
	// held has a token for each request that waits for a change.
	held    chan struct{}
	started time.Time
	waiting waitingCount
}

// New returns the handler of all pages.
func New(api *admin.API) http.Handler {
	c := &console{api: api, held: make(chan struct{}, maxHeld), started: time.Now()}
	return c.routes()
}
