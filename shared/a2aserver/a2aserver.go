// Package a2aserver serves an [a2asrv.AgentExecutor] to every kind of A2A
// client: JSON-RPC (1.0 and 0.3) and REST on one port, gRPC on another,
// all behind the same guards and limits. A [Server] binds the ports
// itself, a [Handler] goes into an HTTP server of your own, and a [Group] is
// several agents on the same ports.
//
// The SDK's transports carry most requests. What happens to a task is decided
// here, since the SDK's own request handler copies the whole task at each
// event, lets a subscriber that stops reading freeze it, and races a cancel
// against the executor's ending. A request goes from internal/binding to
// internal/tasks, which has internal/check look at it and calls the executor.
// Events come back through the store and internal/stream, or internal/push.
//
// # What an executor can rely on
//
// Execute runs once for each message: an execution. Calls for one task never overlap.
// ExecutorContext.User.Name is the caller's name in A2A_TOKENS, or "". On a
// reply, StoredTask is the task as it was parked, its status still the question,
// with the reply at the end of its history.
//
// Each event is stored before any caller sees it, and must not be changed once
// yielded. The first event makes the task, so yielding an [a2a.Task] is
// optional. A first event that is an [a2a.Message] is a direct answer, and a
// first error goes to the caller as the request's; neither makes a task.
//
// An execution ends with a terminal state or INPUT_REQUIRED. After AUTH_REQUIRED
// it may go on by itself, or return and leave the task parked; a reply ends it.
// An error, a panic, an event that cannot be stored, and a return with no ending
// all fail the task and keep its output. yield returns false once it is over.
//
// The context of Execute has the values of the request, and outlives it. It ends
// with the execution, or before with the cause [ErrCanceled] or [ErrShutdown].
// Events are then still taken, so the executor can hand over what it has and
// choose the ending. If it chooses none, the task is CANCELED or FAILED with the reason.
// Only the task of a [Resumer] outlives a shutdown.
//
// Cancel is called only when the server ends a task that was parked, or tried
// to park: the caller cancelled, nobody replied in time, too many tasks wait, or
// the question could not be stored. The artifacts that Cancel yields are kept,
// and the server writes the final state. The contexts of Cancel and of writes to
// the store have the values of the task's latest message or cancel request.
package a2aserver

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"go.opentelemetry.io/otel/trace"

	"github.com/ambassy/ambassy/shared/a2aserver/internal/budget"
	"github.com/ambassy/ambassy/shared/a2aserver/internal/card"
	"github.com/ambassy/ambassy/shared/a2aserver/internal/push"
	"github.com/ambassy/ambassy/shared/a2aserver/internal/signin"
	"github.com/ambassy/ambassy/shared/a2aserver/internal/tasks"
	"github.com/ambassy/ambassy/shared/localtoken"
	"github.com/ambassy/ambassy/shared/parts"
	"github.com/ambassy/ambassy/shared/taskstore"
	"github.com/ambassy/ambassy/shared/tracing"
)

// Causes with which the context of Execute ends. See [context.Cause].
var (
	ErrCanceled = tasks.ErrCanceled
	ErrShutdown = tasks.ErrShutdown
)

// Options describe a [Server] or a [Handler]. Only Card and Executor are required.
type Options struct {
	Settings Settings
	// TokenFolder is the folder that made Settings.Token, if one did. A [Server]
	// announces itself there, so that the same user's clients find the token.
	TokenFolder localtoken.Folder
	// Card describes the agent. The server fills in the interfaces, the security
	// scheme and the capabilities other than extensions. It refuses parts whose
	// media type neither the card nor one of its skills takes.
	Card *a2a.AgentCard
	// DraftCard says that [Server.SetCard] will soon replace Card, so that clients
	// are told not to cache it.
	DraftCard bool
	Executor  a2asrv.AgentExecutor
	// Store is a [taskstore.Memory] by default. One server uses it at a time.
	// With another that is not [taskstore.Reliable], a first message that is sent
	// again makes another task, and push notifications wait in memory.
	Store taskstore.Store

	// Forward is for a [Member] whose Store is [taskstore.Shared] with other servers. It has
	// the one that holds a caller's context run [Member.Answer], and returns the reply.
	// It may do so more than once. With an error the caller is told to try again.
	Forward func(ctx context.Context, caller, contextID string, call []byte) (reply []byte, err error)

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

	// NoPushTo, if set, knows what push notifications may not go to, whatever Settings.PushHosts lists.
	NoPushTo func(host string, port int) bool

	// Routes are further handlers behind the guards and the token, by
	// [http.ServeMux] pattern. The users of an identity provider are refused.
	Routes map[string]http.Handler

	// OnOutcome is called once each time a task finishes or parks, whoever
	// caused it, before a caller is told. The task is locked meanwhile, so the
	// function must not wait for the executor or for a request.
	OnOutcome func(Outcome)
	// Report is told of faults that an operator should hear of: a panic, a
	// failing store, a webhook that keeps failing.
	Report func(error)
	// TracerProvider makes a span for each request, in its caller's trace. The context
	// of Execute has that span. By default it is OpenTelemetry's global provider.
	TracerProvider trace.TracerProvider

	away   func() error // see Group.RefuseWhile
	memory *budget.Budget
	signIn *signin.Checker
}

// withShared makes the budget and the check of JWTs that all copies of the options then share.
func (o Options) withShared() Options {
	if o.memory == nil {
		o.memory, o.signIn = budget.New(int(o.Settings.MemoryBytes)), o.Settings.newSignIn(o.report)
	}
	return o
}

func (o Options) report(err error) {
	if o.Report != nil {
		o.Report(err)
	}
}

func (o Options) newCard(interfaces []*a2a.AgentInterface) *card.Card {
	needsToken := localtoken.Given(o.Settings.Token) != "" || len(o.Settings.Tokens) > 0
	served := &card.Card{Interfaces: interfaces, SendOnce: o.hasReceipts(), NeedsToken: needsToken, Push: len(o.Settings.PushHosts) > 0}
	if issuer := o.Settings.OIDCIssuer.Parsed(); issuer != nil {
		served.NeedsToken, served.DiscoveryURL = true, signin.DiscoveryURL(issuer)
	}
	return served
}

func (o Options) hasReceipts() bool {
	_, reliable := taskstore.AsReliable(o.Store)
	return reliable || o.Store == nil
}

// tasksConfig fills in the defaults and the fixed limits.
func (o Options) tasksConfig(served *card.Card) tasks.Config {
	if o.Store == nil {
		o.Store = taskstore.NewMemory(taskstore.Limits{MaxBytes: min(256<<20, budget.ProcessMemory()/4)})
	}
	store, hasReceipts := taskstore.AsReliable(o.Store)
	return tasks.Config{
		Executor: o.Executor, Report: o.report, Authenticated: served.NeedsToken, Callers: o.Settings.CountCallers(),
		Store: store, HasReceipts: hasReceipts, Forward: o.Forward,
		Card: served, Push: push.NewSender(o.Settings.PushHosts, o.NoPushTo, store, o.report),

		ParkedTimeout: cmp.Or(o.ParkedTimeout, 24*time.Hour), ParkedTimeoutSetting: o.ParkedTimeoutSetting,
		MaxParked: cmp.Or(o.MaxParked, 256), MaxParkedSetting: o.MaxParkedSetting,
		CancelTimeout: cmp.Or(o.CancelTimeout, 15*time.Second),
		MaxRunning:    4096, MaxStreams: 4096, Memory: o.withShared().memory,

		OnOutcome: func(ctx context.Context, owner string, task a2a.TaskInfo, status a2a.TaskStatus) {
			if o.OnOutcome != nil {
				o.OnOutcome(Outcome{owner, task.TaskID, task.ContextID, status.State, parts.MessageText(status.Message), tracing.ID(ctx)})
			}
		},
	}
}

// An Outcome is a task's arrival in a terminal or a parked state.
type Outcome struct {
	Owner     string
	TaskID    a2a.TaskID
	ContextID string
	State     a2a.TaskState
	// Text is that of the status message.
	Text string
	// TraceID is that of the task's latest message or cancel request, if it had one.
	TraceID string
}
