package telemetry

import (
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

// The events of this file are the lives of the bridge, its tasks and its adapters. They go to calls.jsonl.

// BridgeStarted is the bridge beginning to serve an agent.
type BridgeStarted struct {
	URL, Version, Credential, WhyUnconfined string
	Confined                                bool
}

func (e BridgeStarted) log(r record) {
	r.call().Str("url", e.URL).Str("version", e.Version).Str("credential", e.Credential).
		Bool("confined", e.Confined).Str("whyUnconfined", e.WhyUnconfined).Msg("bridge.start")
}

// MessageArrived is a message for a new task, or a reply.
type MessageArrived struct {
	Reply bool
	Parts int
	// Request is the span of the request that brought it, if there is one.
	Request trace.SpanContext
}

func (e MessageArrived) log(r record) {
	r.call().Bool("reply", e.Reply).Int("parts", e.Parts).Msg("task.start")
}

// TaskParked is a task beginning to wait for its caller.
type TaskParked struct{}

func (TaskParked) log(r record) { r.call().Msg("task.input_required") }

// TaskEnded is a task reaching a final state, which is spelled as in A2A.
type TaskEnded struct {
	State, Text string
	Budget      domain.Budget
}

func (e TaskEnded) log(r record) {
	begin, name := r.trouble, "task.failed"
	switch e.State {
	case "TASK_STATE_COMPLETED":
		begin, name = r.call, "task.finish"
	case "TASK_STATE_CANCELED":
		begin, name = r.call, "task.cancel"
	}
	begin().Str("state", e.State).Str("statusText", r.Quote(e.Text)).Interface("budget", e.Budget).Msg(name)
}

// TurnStarted is a prompt going out. Session says what the agent remembers.
type TurnStarted struct{ Session string }

func (e TurnStarted) log(r record) { r.call().Str("session", e.Session).Msg("prompt.start") }

// FirstText is the beginning of a task's answer, so long after the task arrived.
type FirstText struct{ After time.Duration }

func (FirstText) log(record) {}

// TurnEnded is the end of a prompt. Failed says that the adapter or its model failed, and Stopped that the bridge ended the turn.
type TurnEnded struct {
	StopReason      string
	Usage           domain.Budget
	Took            time.Duration
	Failed, Stopped bool
}

func (e TurnEnded) log(r record) {
	r.call().Str("stopReason", r.Quote(e.StopReason)).Interface("usage", e.Usage).Int64("durationMs", e.Took.Milliseconds()).Msg("prompt.stop")
}

// AdapterSpawned is an adapter's process beginning to run.
type AdapterSpawned struct {
	PID          int
	Command, Dir string
	Confined     bool
}

func (e AdapterSpawned) log(r record) {
	r.call().Int("pid", e.PID).Str("command", e.Command).Str("cwd", e.Dir).Bool("confined", e.Confined).Msg("adapter.spawn")
}

// Handshake is an adapter's answer to initialize.
type Handshake struct {
	Agent           string
	ProtocolVersion int
}

func (e Handshake) log(r record) {
	r.call().Str("adapter", r.Quote(e.Agent)).Int("protocolVersion", e.ProtocolVersion).Msg("handshake")
}

// HandshakeFailed is an adapter that never became ready.
type HandshakeFailed struct {
	Step string
	Err  error
}

func (e HandshakeFailed) log(r record) {
	r.trouble().Str("step", e.Step).Err(e.Err).Msg("handshake.failed")
}

// StartFailed is a start that came to nothing, whether or not an adapter was spawned.
type StartFailed struct{}

func (StartFailed) log(record) {}

// SessionOpened is a session that is ready, in the asking mode.
type SessionOpened struct {
	Method, Mode string
	Restored     bool
}

func (e SessionOpened) log(r record) {
	name := "session.new"
	if e.Restored {
		name = "session.restore"
	}
	r.call().Str("method", e.Method).Str("mode", e.Mode).Msg(name)
}

// AdapterEvicted is the bridge deciding to stop an adapter.
type AdapterEvicted struct{ Reason string }

func (e AdapterEvicted) log(r record) { r.call().Str("reason", e.Reason).Msg("adapter.reap") }

// AdapterExited is the end of an adapter and its descendants, by Signal or else with Code.
type AdapterExited struct {
	PID, Code int
	Signal    string
	Cause     error
}

func (e AdapterExited) log(r record) {
	line := r.call().Int("pid", e.PID)
	if e.Signal != "" {
		line = line.Str("signal", e.Signal)
	} else {
		line = line.Int("code", e.Code)
	}
	line.Str("cause", e.Cause.Error()).Msg("adapter.exit")
}

// Trouble is a fault that the bridge works around.
type Trouble struct {
	Kind TroubleKind
	Err  error
}

// TroubleKind says what went wrong.
type TroubleKind string

// The kinds of trouble.
const (
	SessionLost   TroubleKind = "session.lost"
	LoginRefused  TroubleKind = "login.refused"
	WorkspaceLost TroubleKind = "workspace.lost"
	SaveFailed    TroubleKind = "save.failed"
	CleanupFailed TroubleKind = "cleanup.failed"
)

func (e Trouble) log(r record) { r.trouble().Err(e.Err).Msg(string(e.Kind)) }
