package a2aserver

import (
	"context"

	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/ambassy/ambassy/shared/a2aserver/internal/tasks"
)

// A Steerer is an executor that can take a message while its task is at work. For
// any other executor, the server refuses such a message.
//
// A message that is taken enters the task's history, and its sender then follows the task
// until it ends or parks. A retry of it is answered in the same way, and does not reach the executor again.
type Steerer interface {
	// Steer returns nil if the running call to Execute has got the message. An error
	// is the caller's refusal, and should say what to do instead. The task goes on either way.
	//
	// Calls for one task never overlap. Meanwhile the server holds back an event that ends
	// or parks the task, so Steer must not wait for that. It must return when ctx ends.
	Steer(ctx context.Context, call *a2asrv.ExecutorContext) error
}

var _ tasks.Steerer = Steerer(nil)
