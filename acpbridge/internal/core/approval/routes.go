package approval

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/ambassy/ambassy/acpbridge/internal/api/admin"
)

const (
	// holdFor is how long the desk holds a request for news when it has none.
	holdFor     = 30 * time.Second
	callTimeout = 30 * time.Second
)

// Queue is what waits at one moment, oldest first.
type Queue struct {
	// Version changes whenever Waiting does, and is never zero.
	Version uint64    `json:"version"`
	Waiting []Pending `json:"waiting"`
}

type answer struct {
	ID      string `json:"id"`
	Approve bool   `json:"approve"`
	Reason  string `json:"reason,omitempty"`
}

// Register puts the desk on the operator's socket.
func (d *Desk) Register(server *admin.Server) {
	server.Handle("GET /approvals", admin.JSON(d.serveQueue))
	server.Handle("POST /approvals", admin.JSON(d.serveAnswer))
}

func (d *Desk) serveQueue(r *http.Request, _ struct{}) (Queue, error) {
	queue, changed := d.snapshot()
	if r.URL.Query().Get("after") != strconv.FormatUint(queue.Version, 10) {
		return queue, nil
	}
	select {
	case <-changed:
	case <-time.After(holdFor):
	case <-r.Context().Done():
	}
	queue, _ = d.snapshot()
	return queue, nil
}

func (d *Desk) serveAnswer(_ *http.Request, a answer) (Pending, error) {
	outcome, reason := Approved, "the operator approved it"
	if !a.Approve {
		outcome, reason = Denied, "the operator denied it"
		if a.Reason != "" {
			reason += ": " + a.Reason
		}
	}
	pending, ok := d.settle(a.ID, outcome, reason)
	if !ok {
		return Pending{}, fmt.Errorf("no request %q is waiting: it may have been answered, withdrawn or timed out; `acpbridge approvals` lists those that are", a.ID)
	}
	return pending, nil
}

// Client is the operator's end of a Desk.
type Client struct{ socket *admin.Client }

// NewClient returns a client for the bridge that owns the state folder dir.
func NewClient(dir string) *Client { return &Client{socket: admin.NewClient(dir)} }

// Queue returns what waits. Given the version of an earlier Queue rather than
// zero, it first waits a while for a change.
func (c *Client) Queue(ctx context.Context, after uint64) (Queue, error) {
	timeout := callTimeout
	if after != 0 {
		timeout += holdFor
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var queue Queue
	err := c.socket.Call(ctx, http.MethodGet, "/approvals?after="+strconv.FormatUint(after, 10), nil, &queue)
	return queue, err
}

// Approve lets a request go ahead, and returns it.
func (c *Client) Approve(ctx context.Context, id string) (Pending, error) {
	return c.answer(ctx, answer{ID: id, Approve: true})
}

// Deny refuses a request, and returns it. The reason reaches the caller.
func (c *Client) Deny(ctx context.Context, id, reason string) (Pending, error) {
	return c.answer(ctx, answer{ID: id, Reason: reason})
}

func (c *Client) answer(ctx context.Context, a answer) (Pending, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var pending Pending
	err := c.socket.Call(ctx, http.MethodPost, "/approvals", a, &pending)
	return pending, err
}
