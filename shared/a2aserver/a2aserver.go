// Package a2aserver serves an [a2asrv.AgentExecutor] to every kind of A2A
// client: JSON-RPC (1.0 and 0.3) and REST on one port, gRPC on another,
// all behind the same guards and limits.
//
// The SDK's transports carry the requests. What happens to a task is decided
// here, since the SDK's own request handler copies the whole task at each
// event, lets a subscriber that stops reading freeze it, and races a cancel
// against the executor's ending.
//
// # What an executor can rely on
//
// Execute runs once for each message: a turn. Calls for one task never overlap.
// ExecutorContext.User.Name is the caller's name in A2A_TOKENS, or "". On a
// reply, StoredTask is the task as it was parked, its status still the question,
// with the reply at the end of its history.
//
// Each event is stored before any caller sees it, and must not be changed once
// yielded. The first event makes the task, so yielding an [a2a.Task] is
// optional. A first event that is an [a2a.Message] is a direct answer, and a
// first error goes to the caller as the request's; neither makes a task.
//
// A turn ends with a terminal state or with INPUT_REQUIRED. After AUTH_REQUIRED
// it may go on by itself, or return and leave the task parked; a reply ends it.
// An error, a panic, an event that cannot be stored, and a return with no ending
// all fail the task and keep its output. yield returns false once the turn is over.
//
// The context of Execute outlives the request. It ends with the turn, or before
// with the cause [ErrCanceled] or [ErrShutdown]. Events are then still taken, so
// the executor can hand over what it has and choose the ending. If it chooses
// none, the task is CANCELED or FAILED with the reason.
//
// Cancel is called only when the server ends a task that was parked, or tried
// to park: the caller cancelled, nobody replied in time, too many tasks wait, or
// the question could not be stored. The artifacts that Cancel yields are kept,
// and the server writes the final state.
package a2aserver

import (
	"cmp"
	"errors"
	"net/http"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/ambassy/ambassy/shared/taskstore"
)

// Causes with which the context of Execute ends. See [context.Cause].
var (
	ErrCanceled = errors.New("the caller canceled the task")
	ErrShutdown = errors.New("the agent is shutting down")
)

// Options describe a [Server]. Only Card and Executor are required.
type Options struct {
	Settings Settings
	// Card describes the agent. The server fills in the interfaces, the security
	// scheme and the capabilities other than extensions. It refuses parts whose
	// media type neither the card nor one of its skills takes.
	Card *a2a.AgentCard
	// DraftCard says that [Server.SetCard] will soon replace Card, so that clients
	// are told not to cache it.
	DraftCard bool
	Executor  a2asrv.AgentExecutor
	// Store is a [taskstore.Memory] by default. One server uses it at a time.
	Store taskstore.Store

	// ParkedTimeout is how long a task waits for a reply before it is CANCELED,
	// 24 hours by default.
	ParkedTimeout time.Duration
	// MaxParked is how many tasks may wait, 256 by default. One more is REJECTED.
	MaxParked int
	// ParkedTimeoutSetting and MaxParkedSetting are the program's names for
	// those two, if it has any, to quote to the caller.
	ParkedTimeoutSetting, MaxParkedSetting string
	// CancelTimeout is how long the executor has to end a task that is being
	// canceled before the server ends it, 15 seconds by default.
	CancelTimeout time.Duration

	// Routes are further handlers behind the guards and the token, by
	// [http.ServeMux] pattern.
	Routes map[string]http.Handler

	// OnOutcome is called once each time a task finishes or parks, whoever
	// caused it, before a caller is told. The task is locked meanwhile, so the
	// function must not wait for the executor or for a request.
	OnOutcome func(Outcome)
	// Report is told of faults that an operator should hear of: a panic, a
	// failing store, a webhook that was given up.
	Report func(error)

	// maxRunning is how many tasks may be at work, and maxStreams how many
	// streams may be open, each 4,096 by default. A request for more is an error.
	maxRunning, maxStreams int
	// maxHeldBytes bounds the large messages of the turns at work, 512 MiB by default.
	maxHeldBytes int
}

func (o Options) withDefaults() Options {
	o.ParkedTimeout = cmp.Or(o.ParkedTimeout, 24*time.Hour)
	o.MaxParked = cmp.Or(o.MaxParked, 256)
	o.CancelTimeout = cmp.Or(o.CancelTimeout, 15*time.Second)
	o.maxRunning = cmp.Or(o.maxRunning, 4096)
	o.maxHeldBytes = cmp.Or(o.maxHeldBytes, 512<<20)
	o.maxStreams = cmp.Or(o.maxStreams, 4096)
	if o.Store == nil {
		o.Store = taskstore.NewMemory(taskstore.Limits{})
	}
	if o.OnOutcome == nil {
		o.OnOutcome = func(Outcome) {}
	}
	if o.Report == nil {
		o.Report = func(error) {}
	}
	return o
}

// An Outcome is a task's arrival in a terminal or a parked state.
type Outcome struct {
	Owner     string
	TaskID    a2a.TaskID
	ContextID string
	State     a2a.TaskState
	// Text is that of the status message.
	Text string
}
