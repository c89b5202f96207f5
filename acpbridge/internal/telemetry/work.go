package telemetry

import (
	"strings"

	"github.com/rs/zerolog"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

// The events of this file are what an agent did. They go to work.jsonl.

// ToolCalled is a new tool call.
type ToolCalled struct{ ID, Kind, Title, Status string }

func (e ToolCalled) log(r record) {
	r.work().Str("toolCallId", r.Quote(e.ID)).Str("kind", r.Quote(e.Kind)).Str("title", r.Quote(e.Title)).Str("status", r.Quote(e.Status)).Msg("tool.call")
}

// ToolUpdated is a change of a tool call's title or status.
type ToolUpdated struct{ ID, Title, Status string }

func (e ToolUpdated) log(r record) {
	r.work().Str("toolCallId", r.Quote(e.ID)).Str("title", r.Quote(e.Title)).Str("status", r.Quote(e.Status)).Msg("tool.update")
}

// Planned is a new plan.
type Planned struct{ Entries int }

func (e Planned) log(r record) { r.work().Int("entries", e.Entries).Msg("plan") }

// Permission is the verdict on a request of the agent's.
type Permission struct {
	Source, ToolCallID, Kind, Title, Command string
	Paths                                    []string

	Allow      bool
	By, Reason string
	// These are set after a wait for the operator, Actor only if somebody answered.
	ApprovalID, Outcome, Actor string
}

func (e Permission) verdict() string {
	if e.Allow {
		return "allow"
	}
	return "deny"
}

// Size is about what the event takes in allowed.jsonl.
func (e Permission) Size() int { return 1024 + len(e.Command) + len(strings.Join(e.Paths, "\n")) }

func (e Permission) log(r record) {
	e.write(r, r.work(), r.Quote)
	if e.Allow { // whole, or the agent could hide a command behind padding
		e.write(r, r.allowed(), r.Mask)
	}
}

func (e Permission) write(r record, line *zerolog.Event, quoteAction func(string) string) {
	if e.ApprovalID != "" {
		line = line.Str("approvalId", e.ApprovalID).Str("outcome", e.Outcome)
	}
	if e.Actor != "" {
		line = line.Str("actor", e.Actor)
	}
	line.Str("source", e.Source).Str("toolCallId", r.Quote(e.ToolCallID)).Str("kind", r.Quote(e.Kind)).
		Str("title", r.Quote(e.Title)).Str("command", quoteAction(e.Command)).Str("paths", quoteAction(strings.Join(e.Paths, "\n"))).
		Str("verdict", e.verdict()).Str("by", e.By).Str("reason", r.Quote(e.Reason)).Msg("permission")
}

// FileRequested is the end of an "fs.read" or "fs.write" request.
type FileRequested struct {
	Request, Path string
	Bytes         int
	Missing       bool
	Err           error
}

func (e FileRequested) log(r record) {
	switch line := r.work().Str("path", r.Quote(e.Path)); {
	case e.Missing:
		line.Bool("missing", true).Msg(e.Request)
	case e.Err != nil:
		line.Str("request", e.Request).Str("reason", r.Quote(e.Err.Error())).Msg("fs.denied")
	default:
		line.Int("bytes", e.Bytes).Msg(e.Request)
	}
}

// TerminalCreated is a command that the bridge has started for the agent.
type TerminalCreated struct {
	ID, Command, Dir string
	PID              int
}

func (e TerminalCreated) log(r record) {
	r.work().Str("terminalId", e.ID).Str("command", r.Quote(e.Command)).Str("cwd", r.Quote(e.Dir)).Int("pid", e.PID).Msg("terminal.create")
}

// TerminalDenied is a command that was refused, or could not start.
type TerminalDenied struct {
	Command string
	Err     error
}

func (e TerminalDenied) log(r record) {
	r.work().Str("command", r.Quote(e.Command)).Str("reason", r.Quote(e.Err.Error())).Msg("terminal.denied")
}

// TerminalRequested is the end of any other terminal request, with the command's exit if it was told.
type TerminalRequested struct {
	Request, ID string
	Code        *int64
	Signal      *string
	Err         error
}

func (e TerminalRequested) log(r record) {
	line := r.work().Str("terminalId", r.Quote(e.ID)).Err(e.Err)
	if e.Signal != nil {
		line = line.Str("signal", *e.Signal)
	} else if e.Code != nil {
		line = line.Int64("code", *e.Code)
	}
	line.Msg(e.Request)
}

// ModelRequested is a request that the gateway has passed to the model, with what its reply says that it took.
type ModelRequested struct {
	Model  string
	Usage  domain.Budget
	Priced bool

	Request *ModelRequest
	Failure string // an HTTP status or a fixed word, or "" for none
}

func (e ModelRequested) log(r record) {
	r.work().Str("model", r.Quote(e.Model)).Interface("usage", e.Usage).Bool("priced", e.Priced).Msg("model.request")
}

// ModeLeft is the agent leaving the asking mode for another.
type ModeLeft struct{ Mode string }

func (e ModeLeft) log(r record) { r.work().Str("mode", r.Quote(e.Mode)).Msg("mode.left") }

// QuestionDeclined is a question that was not put to the caller.
type QuestionDeclined struct{ Reason string }

func (e QuestionDeclined) log(r record) {
	r.work().Str("reason", r.Quote(e.Reason)).Msg("question.declined")
}

// Stderr is a line of the adapter's standard error.
type Stderr string

func (e Stderr) log(r record) { r.stray().Str("line", r.Quote(string(e))).Msg("adapter.stderr") }

// LateText is a chunk of an answer that came when its turn had ended.
type LateText string

func (e LateText) log(r record) { r.work().Str("line", r.Quote(string(e))).Msg("adapter.late_text") }

// Junk is what a line of the adapter's standard output has besides JSON-RPC.
type Junk string

func (e Junk) log(r record) { r.stray().Str("line", r.Quote(string(e))).Msg("adapter.junk") }

// UnknownUpdate is the params of a session/update that could not be read, or is for another session.
type UnknownUpdate string

func (e UnknownUpdate) log(r record) {
	r.stray().Str("params", r.Quote(string(e))).Msg("adapter.unknown_update")
}
