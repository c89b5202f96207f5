// Package report is all that a caller is told about one task, in order: the agent's
// translated output, the bridge's notices, questions, the work, and the ending.
package report

import (
	"slices"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	acp "github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/acpbridge/internal/core/translate"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
	"github.com/ambassy/ambassy/shared/parts"
	"github.com/ambassy/ambassy/shared/safetext"
)

// Memory says what the agent remembered when a task reached it.
type Memory string

// The values of the summary's "session".
const (
	Fresh     Memory = "new"       // the conversation began with this task
	Live      Memory = "live"      // the same process as before
	Resumed   Memory = "resumed"   // a new process, with the memory kept
	Restarted Memory = "restarted" // a new process, with the memory lost
)

// summary is the data part that ends an answer.
type summary struct {
	StopReason      acp.StopReason      `json:"stopReason"`
	Usage           domain.Budget       `json:"usage"`
	Budget          domain.Budget       `json:"budget"`
	ToolCalls       int                 `json:"toolCalls"`
	FailedToolCalls int                 `json:"failedToolCalls"`
	Refusals        []translate.Refusal `json:"refusals"`
	Session         Memory              `json:"session"`
	Model           string              `json:"model,omitempty"`
	Effort          string              `json:"effort,omitempty"`
	Context         translate.Context   `json:"context,omitzero"`
	Steps           []translate.Step    `json:"steps"`
}

// Report is one task's events. Write, Read and Next may be called from any
// goroutine, and the rest only from the task's own.
type Report struct {
	outbox
	info    a2a.TaskInfo
	summary summary
	notices []string // for the final status
	parked  bool
}

// New returns an empty report. continued says that an earlier run of the bridge began the answer.
func New(info a2a.TaskInfo, continued bool, events *telemetry.Stream) *Report {
	translator := translate.New(info, continued)
	translator.Tokens, translator.Secrets, translator.Emit = events.Lent, events.Secrets, events.Emit
	return &Report{
		outbox: outbox{translator: translator, ready: make(chan struct{}, 1)},
		info:   info, summary: summary{Refusals: []translate.Refusal{}},
	}
}

// Restore takes over what an earlier run of the bridge had noted for the task's ending.
func (r *Report) Restore(c domain.Checkpoint) { r.summary.Usage, r.notices = c.Usage, c.Notices }

// Notices returns what the final status is to say so far.
func (r *Report) Notices() []string { return slices.Clone(r.notices) }

// Waiting tells the caller why nothing happens, now and at each interval, until over is called.
func (r *Report) Waiting(interval time.Duration, why func() string) (over func()) {
	r.progress(translate.KindWaiting, why())
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for tick := time.Tick(interval); ; {
			select {
			case <-tick:
				r.progress(translate.KindWaiting, why())
			case <-stopping:
				return
			}
		}
	}()
	return func() { close(stopping); <-stopped }
}

// Working says that the task has left the queue.
func (r *Report) Working() { r.put(translate.Status(r.info, a2a.TaskStateWorking, "")) }

// Notice tells the caller something now, and again in the final status, which is
// all that a caller who does not stream will see.
func (r *Report) Notice(text string) {
	if text != "" && !slices.Contains(r.notices, text) {
		r.notices = append(r.notices, text)
		r.progress(translate.KindNotice, text)
	}
}

// Repeat adds notices that have been streamed to the final status.
func (r *Report) Repeat(notices ...string) { r.notices = append(r.notices, notices...) }

// Ask parks the task on a question. problem, unless nil, is what was wrong with the last reply.
func (r *Report) Ask(form *translate.Form, problem error) {
	r.parked = true
	r.put(translate.Status(r.info, a2a.TaskStateInputRequired, translate.KindQuestion, form.Parts(problem)...))
}

// Answered notes that the question has its reply.
func (r *Report) Answered() { r.parked = false }

// Parked reports whether a question is open.
func (r *Report) Parked() bool { return r.parked }

// Remembered notes how a turn found its session. Of several turns, the caller learns the worst.
func (r *Report) Remembered(memory Memory) {
	if r.summary.Session == "" || (r.summary.Session != Restarted && memory != Live) {
		r.summary.Session = memory
	}
}

// AddTurn adds a turn to the summary. budget is the conversation's, with that turn.
func (r *Report) AddTurn(outcome translate.Outcome, usage, budget domain.Budget) {
	s := &r.summary
	s.StopReason, s.Usage, s.Budget = outcome.StopReason, s.Usage.Plus(usage), budget
	s.Refusals = append(s.Refusals, outcome.Refusals...)
}

// RanWith notes the model and the effort of the latest turn. Either may be empty.
func (r *Report) RanWith(model, effort string) {
	r.summary.Model, r.summary.Effort = model, safetext.Shorten(effort, 100)
}

// CloseAnswer ends the answer with the summary.
func (r *Report) CloseAnswer() {
	r.Write(func(t *translate.Task) []a2a.Event {
		r.summary.ToolCalls, r.summary.FailedToolCalls = t.ToolCalls()
		r.summary.Steps, r.summary.Context, r.summary.Model = t.Steps(), t.Context(), t.Model(r.summary.Model)
		data, _ := parts.Data(r.summary) // numbers and strings, all finite
		return t.Close(data)
	})
}

// Work sends the files or patches that the task made. The notice, if any, goes in the final status.
func (r *Report) Work(artifacts []*a2a.Artifact, notice string) {
	for _, artifact := range artifacts {
		r.put(&a2a.TaskArtifactUpdateEvent{TaskID: r.info.TaskID, ContextID: r.info.ContextID, Artifact: artifact, LastChunk: true})
	}
	if notice != "" {
		r.notices = append(r.notices, notice)
	}
}

// Leave ends the events of a task that a shutdown leaves unfinished.
func (r *Report) Leave() {
	r.Write((*translate.Task).Interrupt)
	r.progress(translate.KindNotice, "The bridge is shutting down. The task is kept, and goes on when the bridge is back.")
	r.close()
}

// End sends the final status, which is the last event.
func (r *Report) End(outcome translate.Outcome) {
	outcome.Refusals = r.summary.Refusals
	state, text := translate.Ending(outcome)
	var content []*a2a.Part
	if text = strings.TrimSpace(text + " " + strings.Join(r.notices, " ")); text != "" {
		content = append(content, parts.Text(text))
	}
	r.put(translate.Status(r.info, state, "", content...))
}
