// Package turn runs one ACP prompt: it keeps the clocks, passes the agent's output
// to the task's report, and settles the agent's questions and permission requests.
package turn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	acp "github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/acpclient"
	"github.com/ambassy/ambassy/acpbridge/internal/core/approval"
	"github.com/ambassy/ambassy/acpbridge/internal/core/pool"
	"github.com/ambassy/ambassy/acpbridge/internal/core/report"
	"github.com/ambassy/ambassy/acpbridge/internal/core/traffic"
	"github.com/ambassy/ambassy/acpbridge/internal/core/translate"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/policy"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
)

// Config is what all turns have in common.
type Config struct {
	Timeout, SilenceTimeout time.Duration
	// Heartbeat is how often a task that has nothing to show says that it is alive.
	Heartbeat      time.Duration
	MaxOutputBytes int64
	Approvals      *approval.Queue
	// TraceParent names the span of a task's running turn, if it has one.
	TraceParent func(taskID string) string
}

// Request is a prompt, the adapter that gets it, and the task that it is for.
type Request struct {
	Prompt   []acp.ContentBlock
	Instance *pool.Instance
	Report   *report.Report
	Account  *traffic.Account
	Events   *telemetry.Stream

	// Arrived is when the task did, if this is its first turn.
	Arrived time.Time
	// Sending is called just before the prompt is written. With an error it is not.
	Sending func() error
	// Gap is told at once why the answer may lack a part, perhaps more than once.
	Gap func(error)
	// Asking is told when the turn begins and ceases to wait for one of Replies.
	Asking  func(bool)
	Replies <-chan []*a2a.Part
	// Steering leads to this turn while the agent has the prompt.
	Steering *Steering
}

// Result is how a turn ended.
type Result struct {
	translate.Outcome
	// NotSent says that the agent never got the prompt, so it may be tried again.
	NotSent bool
	// Usage is the turn's own. Idle is what the agent had used since its last turn.
	Usage, Idle domain.Budget
	// AdapterStops says that the turn failed along with its adapter.
	AdapterStops bool
	// Unanswered is a question that outlived the turn.
	Unanswered *Question
	// Notice is what else the caller must know, such as that a steering message may not have arrived.
	Notice string
}

type turn struct {
	Request
	cfg   Config
	calls policy.Calls

	// ctx ends, with the cause, when the turn is to be cancelled. requests ends
	// once the agent has been told so, or has responded.
	ctx, requests context.Context
	stop          context.CancelCauseFunc
	questions     chan *openQuestion

	mu           sync.Mutex
	over         bool      // nothing more may reach the report
	waits        int       // requests on which the agent is waiting for the bridge
	approvals    int       // those of them that wait for the operator
	waited       time.Time // when the last of them ended
	outage       bool
	allowedBytes int // of the requests that were allowed
	refusals     []translate.Refusal
	unconfirmed  string // the notice of a steering message
	deferred     *translate.Form
	verdicts     map[string]func() bool // on what tried to leave the sandbox
}

// Run takes a turn to its end. When ctx ends, the turn is cancelled and fails with the cause.
func Run(ctx context.Context, cfg Config, r Request) (result Result) {
	t := &turn{Request: r, cfg: cfg, questions: make(chan *openQuestion), verdicts: map[string]func() bool{}}
	t.ctx, t.stop = context.WithCancelCause(ctx)
	defer t.stop(nil)
	exceeded := t.Instance.Exceeded()
	defer context.AfterFunc(exceeded, func() { t.stop(context.Cause(exceeded)) })()
	var withdrawRequests context.CancelFunc
	t.requests, withdrawRequests = context.WithCancel(context.WithoutCancel(ctx))
	defer t.Instance.BeginTurn()()
	defer t.Instance.Traffic.During(t, t.Account)()

	var (
		adapter      = t.Instance.Adapter
		response     acpclient.Ending
		err, stopped error
		ended        = make(chan struct{})
		terminals    sync.WaitGroup
	)
	t.Report.Read(func(task *translate.Task) { task.BeginTurn(cfg.MaxOutputBytes) })
	go func() {
		defer close(ended)
		response, err = adapter.Prompt(t.ctx, acpclient.Turn{
			Prompt: t.Prompt,
			Client: t.Instance.Host.During(t, t.Events),
			Sending: func() error {
				result.Idle = t.bill(nil)
				return t.Sending()
			},
			TraceParent: func() string { return cfg.TraceParent(t.Events.IDs().TaskID) },
			Unreadable:  t.Gap,
			Sent:        func() { t.Steering.leadTo(t) },
			Cancelled: func() {
				withdrawRequests()
				terminals.Go(t.Instance.Host.StopTerminals)
			},
		})
		stopped = context.Cause(t.ctx)
	}()
	start := time.Now()
	unanswered := t.supervise(ended)
	withdrawRequests()
	t.Steering.leadTo(nil)
	t.locked(func() { t.over = true })
	t.Report.Read((*translate.Task).EndTurn)
	terminals.Wait()

	if errors.Is(err, acpclient.ErrNotSent) {
		return Result{Outcome: translate.Outcome{Err: cmp.Or(stopped, err)}, NotSent: true, Notice: t.unconfirmed}
	}
	stopped, failure := t.causes(stopped, err)
	notices, flaw := t.judge(response)
	failure = cmp.Or(failure, flaw)
	result.Outcome = translate.Outcome{StopReason: response.StopReason, Err: cmp.Or(stopped, failure), Refusals: t.refusals}
	result.Usage = t.bill(&response)
	t.Events.Emit(telemetry.TurnEnded{
		StopReason: string(response.StopReason), Usage: result.Usage, Took: time.Since(start), Failed: stopped == nil && failure != nil, Stopped: stopped != nil,
	})
	result.AdapterStops, result.Notice = t.stopUnfitAdapter(stopped, err), strings.TrimSpace(strings.Join(append(notices, t.unconfirmed), " "))

	switch {
	case unanswered != nil:
		if errors.Is(result.Err, errQuestionLapsed) && err != nil {
			result.Err = err // which is what made the question lapse
		}
		unanswered.Notice = lapseNotice(result.Err)
		result.Unanswered = unanswered
	case t.deferred != nil && result.Err == nil && result.StopReason == acp.StopReasonEndTurn:
		result.Unanswered = &Question{Form: t.deferred}
	}
	return result
}

// causes returns why the bridge stopped the turn and how the agent failed, if they
// did. It adds what shows only in the output or the sandbox to what the prompt's end has told.
func (t *turn) causes(stopped, promptErr error) (_, failure error) {
	// An agent whose command was killed may still report success.
	stopped, failure = cmp.Or(t.Instance.CheckLimits(context.WithoutCancel(t.ctx)), stopped), promptErr
	t.Report.Read(func(task *translate.Task) {
		if task.Overflowed() {
			stopped = cmp.Or(stopped, t.overflow()) // the last chunks may trail the response
		}
		if failure == nil && t.outage {
			failure = errors.New("the model could not be reached: " + t.Events.Quote(cmp.Or(task.LastMessage(), "the agent gave no reason")))
		}
	})
	return stopped, failure
}

// stopUnfitAdapter evicts an adapter that should not be used again.
func (t *turn) stopUnfitAdapter(stopped, promptErr error) (stops bool) {
	i := t.Instance
	switch {
	case errors.Is(promptErr, acpclient.ErrLogin):
		i.Evict("login") // a new process will see a new login
	case stopped != nil && i.Adapter.Profile.CancelLeavesCommands && t.toolIsOpen():
		i.Evict("cancelled")
	}
	return (stopped != nil || promptErr != nil) && (!i.Adapter.Alive() || i.Reason() != "")
}

// Update takes what the agent reports during the turn.
func (t *turn) Update(update acp.SessionUpdate) {
	t.calls.Observe(update)
	t.write(func(task *translate.Task) []a2a.Event {
		t.outage = t.outage || t.Instance.Adapter.Profile.Outage(update)
		if update.AgentMessageChunk != nil && !t.Arrived.IsZero() {
			t.Events.Emit(telemetry.FirstText{After: time.Since(t.Arrived)})
			t.Arrived = time.Time{}
		}
		return task.Update(update)
	})
}

// TerminalExited takes the exit code of a command that the bridge ran for the agent.
func (t *turn) TerminalExited(id acp.TerminalId, code int) {
	t.write(func(task *translate.Task) []a2a.Event {
		task.TerminalExited(id, code)
		return nil
	})
}

// write adds to the report, holding the turn's lock, unless the turn is over.
func (t *turn) write(produce func(*translate.Task) []a2a.Event) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.over {
		return
	}
	t.Report.Write(func(task *translate.Task) []a2a.Event {
		if task.Overflowed() {
			return nil
		}
		events := produce(task)
		if task.Remarks().Unreadable {
			t.Gap(errUnreadableFile)
		}
		if task.Overflowed() {
			t.stop(t.overflow())
		}
		return events
	})
}

func (t *turn) overflow() error {
	return fmt.Errorf("the turn's output passed ACP_MAX_OUTPUT_BYTES (%d); what came before that is kept", t.cfg.MaxOutputBytes)
}

// Context ends when the turn is being stopped.
func (t *turn) Context() context.Context { return t.ctx }

// bound makes the context of an agent's request end with the turn as well.
func (t *turn) bound(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	unhook := context.AfterFunc(t.requests, cancel)
	return ctx, func() { unhook(); cancel() }
}

func (t *turn) locked(change func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change()
}
