package admin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/acpbridge/internal/core/approval"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
)

const (
	// holdFor is how long a request for a change in the approvals is held when there is none.
	holdFor = 30 * time.Second
	// boardPace is the least time between two reads of the replicas' approvals for one such request.
	boardPace = 200 * time.Millisecond
)

// Waiting returns the requests that wait, the oldest first. [API.Approval] has each whole.
func (api *API) Waiting(ctx context.Context) ([]approval.Pending, error) {
	snapshot, _, err := api.snapshot(ctx)
	return snapshot.Waiting, err
}

// snapshot also returns a channel that closes when what waits may have changed.
func (api *API) snapshot(ctx context.Context) (snapshot approval.Snapshot, changed <-chan struct{}, err error) {
	if api.Cluster == nil {
		snapshot, changed = api.Approvals.Snapshot()
		return snapshot, changed, nil
	}
	_, changed = api.Feed.Watch()
	snapshot, err = api.Cluster.Approvals.Snapshot(ctx)
	return snapshot, changed, err
}

func (api *API) approvals(r *http.Request, _ struct{}) (approval.Snapshot, error) {
	for over := time.After(holdFor); ; {
		snapshot, changed, err := api.snapshot(r.Context())
		if err != nil || r.URL.Query().Get("after") != strconv.FormatUint(snapshot.Version, 10) {
			return snapshot, err
		}
		if api.Cluster != nil { // the feed tells of each chunk too
			time.Sleep(boardPace)
		}
		select {
		case <-changed:
		case <-over:
			return snapshot, nil
		case <-r.Context().Done():
			return snapshot, nil
		}
	}
}

// Approval returns a request that waits, with no decision, or else one that was settled lately.
func (api *API) Approval(id string) (pending approval.Pending, decision *approval.Decision, err error) {
	var found bool
	if api.Cluster == nil {
		pending, decision, found = api.Approvals.Find(id)
	} else {
		pending, decision, found, err = api.Cluster.Approvals.Find(context.Background(), id)
	}
	if err == nil && !found {
		err = fmt.Errorf("the request was %w; it was settled some time ago, or before a restart", ErrNotFound)
	}
	return pending, decision, err
}

// Decide approves or denies a request, and returns it.
func (api *API) Decide(actor string, answer approval.Answer) (approval.Pending, error) {
	o := order{Action: telemetry.ActionDeny, Actor: actor, Answer: answer}
	if answer.Approve {
		o.Action = telemetry.ActionApprove
	}
	about, decision, err := api.Approval(answer.ID)
	o.Ref, o.Task = about.Ref(), a2a.TaskID(about.TaskID) // an answer that comes too late is on its task's record too
	switch {
	case decision != nil, errors.Is(err, ErrNotFound):
		err = api.refuse(o, approval.NotWaiting(answer.ID))
	case err != nil:
		err = api.refuse(o, err)
	default:
		_, err = api.act(context.Background(), o)
	}
	if err != nil {
		return approval.Pending{}, err
	}
	return about, nil
}

// decide settles a request that waits in this process.
func (api *API) decide(ctx context.Context, o order) error {
	_, err := api.Approvals.Answer(o.Actor, o.Answer)
	if api.Cluster != nil {
		_ = api.Cluster.Approvals.Flush(ctx) // the answer stands either way
	}
	return err
}
