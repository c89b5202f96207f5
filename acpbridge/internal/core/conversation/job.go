package conversation

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/acpbridge/internal/core/translate"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
	"github.com/ambassy/ambassy/acpbridge/internal/workspace"
	"github.com/ambassy/ambassy/shared/parts"
)

// ErrCanceled is the cause to give [Job.Stop] for a task that is to end as CANCELED.
var ErrCanceled = errors.New("the task was cancelled")

// collectTimeout bounds the gathering of a task's files and patches.
const collectTimeout = 2 * time.Minute

// Request is a message for the agent.
type Request struct {
	Key   domain.Key
	Task  a2a.TaskID
	Parts []*a2a.Part
	// Continued says that the task's answer was begun by an earlier run of the bridge.
	Continued bool
}

// Job is the work of one task. Its events end with a terminal state. After
// INPUT_REQUIRED it waits for Reply or Stop.
type Job struct {
	manager *Manager
	key     domain.Key
	info    a2a.TaskInfo
	arrived time.Time
	out     *outbox
	replies chan []*a2a.Part

	ctx  context.Context //nolint:containedctx // a job outlives the requests that start and continue it
	stop context.CancelCauseFunc

	// The rest belongs to the job's goroutine.
	journal   *telemetry.Journal
	place     *place
	workspace *workspace.Workspace // once it has been prompted there
	parked    *translate.Form      // the question that the caller has not answered
	summary   summary
	notices   []string // for the final status
}

// Submit queues a task. The error is a [translate.Rejection] if it is turned away.
func (m *Manager) Submit(r Request) (*Job, error) {
	j := &Job{
		manager: m, key: r.Key, info: a2a.TaskInfo{TaskID: r.Task, ContextID: r.Key.ContextID},
		arrived: time.Now(), replies: make(chan []*a2a.Part, 1),
		journal: m.cfg.Journal.For(telemetry.IDs{Caller: r.Key.Owner, ContextID: r.Key.ContextID, TaskID: string(r.Task)}),
		summary: summary{Refusals: []translate.Refusal{}},
	}
	j.out = newOutbox(translate.New(j.info, r.Continued))
	var err error
	if j.place, err = m.enter(r.Key, r.Task); err != nil {
		return nil, err
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	if m.running.Err() != nil { // Close may be waiting already
		return nil, context.Cause(m.running)
	}
	j.ctx, j.stop = context.WithCancelCause(m.running)
	m.jobs[r.Task] = j
	m.tasks.Go(func() { j.run(r.Parts) })
	return j, nil
}

// Next waits for the job's next event.
func (j *Job) Next() a2a.Event { return j.out.take() }

// Reply answers the question on which the job is parked.
func (j *Job) Reply(content []*a2a.Part) {
	select {
	case j.replies <- content:
	default: // only a job that has been stopped leaves a reply unread
	}
}

// Stop ends the job: as CANCELED for [ErrCanceled], else as FAILED with the cause.
// Its events go on until it has handed over what it has.
func (j *Job) Stop(cause error) { j.stop(cause) }

// run is a job's whole life. It takes one turn, unless a question outlives the
// turn that asked it: then the reply starts another.
func (j *Job) run(prompt []*a2a.Part) {
	defer j.stop(nil)
	for {
		result := j.attempt(prompt)
		if result.unanswered == nil || j.ctx.Err() != nil {
			j.finish(result.Outcome)
			return
		}
		j.leave()
		reply, err := j.awaitReply(result)
		if err == nil {
			j.place, err = j.manager.enter(j.key, j.info.TaskID)
		}
		if err != nil {
			j.finish(translate.Outcome{Err: err})
			return
		}
		j.notice(result.lapse())
		prompt = append([]*a2a.Part{parts.Text(result.unanswered.Quote())}, reply...)
	}
}

// attempt waits for the floor and an agent, and takes a turn.
func (j *Job) attempt(prompt []*a2a.Part) result {
	if err := j.awaitFloor(); err != nil {
		j.leave()
		return failed(err)
	}
	j.out.put(translate.Status(j.info, a2a.TaskStateWorking, ""))
	for retried := false; ; retried = true {
		a, err := j.acquire()
		if err != nil {
			return failed(err)
		}
		// An agent may exit between turns, too late to be seen doing so. That costs the task nothing.
		if r := j.takeTurn(a, prompt); !r.notSent || retried || j.ctx.Err() != nil {
			return r
		}
	}
}

// awaitReply returns the reply to a question whose turn is gone. The conversation
// is free meanwhile, and so is its adapter.
func (j *Job) awaitReply(r result) ([]*a2a.Part, error) {
	if r.reply != nil {
		return r.reply, nil
	}
	if j.parked == nil {
		j.park(r.unanswered, nil)
	}
	for {
		select {
		case reply := <-j.replies:
			if parts.Blank(reply) {
				j.park(r.unanswered, errors.New("it is empty"))
				continue
			}
			j.parked = nil
			return reply, nil
		case <-j.ctx.Done():
			return nil, context.Cause(j.ctx)
		}
	}
}

func (j *Job) park(form *translate.Form, problem error) {
	j.parked = form
	j.out.put(translate.Status(j.info, a2a.TaskStateInputRequired, translate.KindQuestion, form.Parts(problem)...))
}

// notice tells the caller something now, and again in the final status, which is
// all that a caller who does not stream will see.
func (j *Job) notice(text string) {
	if text != "" && !slices.Contains(j.notices, text) {
		j.notices = append(j.notices, text)
		j.out.progress(translate.KindNotice, text, nil)
	}
}

func (j *Job) leave() {
	if j.place != nil {
		j.manager.leave(j.place)
		j.place = nil
	}
}

// finish hands over the work and ends the task.
func (j *Job) finish(outcome translate.Outcome) {
	outcome.Canceled = errors.Is(context.Cause(j.ctx), ErrCanceled)
	outcome.Refusals = j.summary.Refusals
	if j.workspace != nil {
		j.closeAnswer()
		// At a shutdown a parked task stays parked, and its files wait for its reply.
		if j.parked == nil || outcome.Canceled {
			switch err := j.collect(); {
			case err == nil:
			case outcome.Err == nil && !outcome.Canceled:
				outcome.Err = err
			default: // the ending has a cause already
				j.notices = append(j.notices, "Also, "+err.Error()+".")
			}
		}
	}
	j.leave()

	state, text := translate.Ending(outcome)
	var content []*a2a.Part
	if text = strings.TrimSpace(text + " " + strings.Join(j.notices, " ")); text != "" {
		content = append(content, parts.Text(text))
	}
	j.manager.mu.Lock()
	delete(j.manager.jobs, j.info.TaskID)
	j.manager.mu.Unlock()
	j.out.put(translate.Status(j.info, state, "", content...))
}

func (j *Job) closeAnswer() {
	j.out.write(func(t *translate.Task) []a2a.Event {
		j.summary.ToolCalls, j.summary.FailedToolCalls = t.ToolCalls()
		data, _ := parts.Data(j.summary) // numbers and strings, all finite
		return t.Close(data)
	})
}

// collect sends the files or patches that the task made. Without the floor it
// leaves them, and they come back with the conversation's next task.
func (j *Job) collect() error {
	if j.place == nil {
		if j.place = j.manager.enterIfIdle(j.key); j.place == nil {
			return nil
		}
	}
	ctx, cancel := context.WithTimeout(j.manager.hurry, collectTimeout)
	defer cancel()
	artifacts, notice, err := translate.Work(ctx, j.workspace, j.info.TaskID, j.manager.cfg.Store.EndedWithout)
	if err != nil {
		return fmt.Errorf("the agent's work could not be read from its workspace: %w", err)
	}
	for _, artifact := range artifacts {
		j.out.put(&a2a.TaskArtifactUpdateEvent{TaskID: j.info.TaskID, ContextID: j.info.ContextID, Artifact: artifact, LastChunk: true})
	}
	if notice != "" {
		j.notices = append(j.notices, notice)
	}
	return nil
}
