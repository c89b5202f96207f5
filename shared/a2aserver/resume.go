package a2aserver

import (
	"context"

	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/ambassy/ambassy/shared/a2aserver/internal/tasks"
)

// A Resumer is an executor whose tasks outlive the server, given a store that does. For any
// other executor, a task that is at work fails at a shutdown, or at the start after a crash.
//
// A shutdown leaves a task unfinished unless Execute yields an ending for it. Its streams end with
// an error that says so, and a sender that waits gets the task as it is.
type Resumer interface {
	// Prepare gets each call before its message is stored. Of a request, only the message outlives the
	// server. So Prepare may give it new Metadata, with what Execute will need from the rest.
	Prepare(call *a2asrv.ExecutorContext)

	// Resume gets all the tasks that the last server left at work, in no particular order, before any
	// request is served. It is not called if there are none. An error stops the start.
	//
	// Execute is then called with each of the calls. In these Message is nil, and StoredTask is the whole
	// task. The server cannot know how far the work had got: Execute goes on with it, or fails the task.
	Resume(ctx context.Context, calls []*a2asrv.ExecutorContext) error
}

var _ tasks.Resumer = Resumer(nil)
