package conversation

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
	"github.com/ambassy/ambassy/acpbridge/internal/core/translate"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/policy"
)

// turn is one ACP prompt.
type turn struct {
	job   *Job
	agent *agent
	calls policy.Calls

	// ctx ends, with the cause, when the turn is to be cancelled. requests ends
	// once the agent has been told so, or has responded.
	ctx, requests context.Context //nolint:containedctx // the turn's own lifetime
	stop          context.CancelCauseFunc
	questions     chan *asked

	mu       sync.Mutex
	over     bool      // nothing more may reach the job
	waits    int       // requests on which the agent is waiting for the bridge
	waited   time.Time // when the last of them ended
	spoken   bool
	outage   bool
	refusals []translate.Refusal
	deferred *translate.Form
}

// result is how a turn ended.
type result struct {
	translate.Outcome
	notSent bool
	// unanswered is a question that outlived the turn. reply is its reply, if that
	// came just too late. lapsed says that the turn was waiting for it.
	unanswered *translate.Form
	reply      []*a2a.Part
	lapsed     bool
}

// lapse tells the caller what became of a turn while its task was parked, if anything did.
func (r result) lapse() string {
	if !r.lapsed {
		return ""
	}
	text := "The turn that asked had ended, so the reply became a new prompt."
	if r.Err != nil && !errors.Is(r.Err, errQuestionLapsed) {
		text += " It ended because " + strings.TrimSuffix(r.Err.Error(), ".") + "."
	}
	return text
}

func failed(err error) result { return result{Outcome: translate.Outcome{Err: err}} }

func (j *Job) takeTurn(a *agent, content []*a2a.Part) result {
	ids := j.journal.IDs()
	ids.SessionID = string(a.adapter.Session)
	j.journal.Set(ids)
	a.journal.Set(ids)
	ids.TaskID = ""
	defer a.journal.Set(ids)

	prompt, err := translate.Prompt(a.workspace, content, a.adapter.Capabilities.PromptCapabilities)
	if errors.Is(err, translate.ErrRefused) {
		err = translate.Rejection("The message was not passed on: " + err.Error() + ".")
	}
	if err != nil {
		return failed(err)
	}
	// Saved before the prompt, so that a crash in the turn still leaves a session to restore.
	if record := *j.place.conversation.record.Load(); record.SessionID != ids.SessionID {
		record.SessionID = ids.SessionID
		if err := j.save(record); err != nil {
			return failed(err)
		}
	}
	// Told now, prompt or no prompt: from here on it is the empty session that is restored.
	if a.origin == sessionRestarted {
		j.summary.Session = sessionRestarted
		j.notice("The agent's earlier session could not be restored: it has lost its memory of this conversation.")
	}

	t := &turn{job: j, agent: a, questions: make(chan *asked), spoken: j.workspace != nil}
	t.ctx, t.stop = context.WithCancelCause(j.ctx)
	defer t.stop(nil)
	return t.run(prompt)
}

func (t *turn) run(prompt []acp.ContentBlock) result {
	j, a := t.job, t.agent
	a.prompting.Lock()
	defer a.prompting.Unlock()
	var withdraw context.CancelFunc
	t.requests, withdraw = context.WithCancel(context.Background())

	var (
		response acp.PromptResponse
		err      error
		cause    error
		between  float64 // what the agent spent since its last turn
		ended    = make(chan struct{})
		stopping sync.WaitGroup
	)
	j.out.read(func(task *translate.Task) { task.BeginTurn(j.manager.cfg.MaxOutputBytes) })
	go func() {
		defer close(ended)
		response, err = a.adapter.Prompt(t.ctx, acpclient.Turn{
			Prompt: prompt,
			Client: &client{agent: a, turn: t, journal: j.journal.For(j.journal.IDs())},
			Sending: func() {
				between = a.meter.bill()
				t.begin()
			},
			Cancelled: func() {
				withdraw()
				stopping.Go(a.terminals.StopAll)
			},
		})
		cause = context.Cause(t.ctx)
	}()
	start := time.Now()
	r := t.supervise(ended)
	withdraw()
	t.locked(func() { t.over = true })
	stopping.Wait()

	if errors.Is(err, acpclient.ErrNotSent) {
		return result{Outcome: translate.Outcome{Err: cmp.Or(cause, err)}, notSent: true}
	}
	t.account(response, between, time.Since(start))
	r.StopReason, r.Err = response.StopReason, t.judge(cause, err)
	if errors.Is(r.Err, errQuestionLapsed) && err != nil {
		r.Err = err // which is what made the question lapse
	}
	if !r.lapsed && r.Err == nil && r.StopReason == acp.StopReasonEndTurn {
		r.unanswered = t.deferred
	}
	return r
}

// begin notes that the agent is about to get the prompt.
func (t *turn) begin() {
	j, a := t.job, t.agent
	j.workspace = a.workspace
	if j.summary.Session == "" || (j.summary.Session != sessionRestarted && a.origin != sessionLive) {
		j.summary.Session = a.origin
	}
	j.journal.Call().Str("session", string(a.origin)).Msg("prompt.start")
	a.origin = sessionLive
}

// supervise keeps the turn's clocks and carries its questions, until it has ended.
func (t *turn) supervise(ended <-chan struct{}) result {
	cfg := &t.job.manager.cfg
	clock := startClock(cfg.TurnTimeout, cfg.SilenceTimeout, cfg.Heartbeat)
	defer clock.pause()
	for {
		select {
		case <-ended:
			return result{}
		case <-clock.limit.C:
			t.stop(fmt.Errorf("the turn took longer than ACP_TURN_TIMEOUT_MS (%v)", cfg.TurnTimeout))
		case <-clock.silence.C:
			if clock.silentSince(t.lastSign()) {
				t.stop(fmt.Errorf("the agent gave no sign of life for ACP_SILENCE_TIMEOUT_MS (%v)", cfg.SilenceTimeout))
			}
		case <-clock.heartbeat.C:
			t.beat()
		case q := <-t.questions:
			clock.pause()
			if answered, late := t.ask(q, ended); !answered {
				t.stop(errQuestionLapsed)
				<-ended
				return result{unanswered: q.form, reply: late, lapsed: true}
			}
			clock.resume()
		}
	}
}

// errQuestionLapsed stops a turn that has given up on its question, so that the
// agent does not work unseen behind a task that shows as waiting.
var errQuestionLapsed = errors.New("the turn could not wait for the reply")

// lastSign is the last time that the agent was known not to be stuck.
func (t *turn) lastSign() time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	var working bool
	t.job.out.read(func(task *translate.Task) { _, working = task.OpenTool() })
	if working || t.waits > 0 {
		return time.Now()
	}
	if heard := t.agent.adapter.LastHeard(); heard.After(t.waited) {
		return heard
	}
	return t.waited
}

func (t *turn) beat() {
	t.emit(func(task *translate.Task) []a2a.Event {
		if tool, open := task.OpenTool(); open {
			return task.Progress(translate.KindWaiting, "Still running: "+cmp.Or(tool.Title, string(tool.ID)), tool)
		}
		if t.waits > 0 {
			return task.Progress(translate.KindWaiting, "The agent is still waiting on a command or an approval.", nil)
		}
		return nil
	})
}

// account adds the turn's usage to the task's and the conversation's.
func (t *turn) account(response acp.PromptResponse, costBetweenTurns float64, took time.Duration) {
	j, cfg := t.job, &t.job.manager.cfg
	usage := usageOf(response.Usage, t.agent.meter.bill())
	record := *j.place.conversation.record.Load()
	record.Budget = sum(sum(record.Budget, usage), domain.Budget{CostUSD: costBetweenTurns})
	j.place.conversation.record.Store(&record)
	cfg.Store.SaveConversationSoon(j.ctx, record)

	j.summary.StopReason, j.summary.Usage, j.summary.Budget = response.StopReason, sum(j.summary.Usage, usage), record.Budget
	j.summary.Refusals = append(j.summary.Refusals, t.refusals...)
	countTokens(cfg.Metrics, usage)
	j.journal.Call().Str("stopReason", j.journal.Quote(string(response.StopReason))).Interface("usage", usage).
		Int64("durationMs", took.Milliseconds()).Msg("prompt.stop")
}

// judge says why the turn failed, if it did, from the reason for which the bridge
// stopped it and the prompt's own error. It dismisses an agent that should not be used again.
func (t *turn) judge(stopped, promptErr error) error {
	a, cfg := t.agent, &t.job.manager.cfg
	var lastWords string
	var toolOpen bool
	t.job.out.read(func(task *translate.Task) {
		lastWords = task.LastMessage()
		_, toolOpen = task.OpenTool()
		if task.Overflowed() {
			stopped = cmp.Or(stopped, t.overflow()) // the last chunks may trail the response
		}
	})
	switch {
	case errors.Is(promptErr, acpclient.ErrLogin):
		a.seat.Leave("login") // a new process will see a new login
	case stopped != nil && toolOpen && cfg.Adapter.Profile.CancelLeavesCommands:
		a.seat.Leave("cancelled")
	}
	// A task that ends along with its agent does so when the processes are gone.
	if (stopped != nil || promptErr != nil) && (!a.adapter.Alive() || a.seat.Reason() != "") {
		_ = a.await(t.job.manager.hurry)
	}
	if stopped != nil {
		return stopped
	}
	if promptErr == nil && t.outage {
		promptErr = errors.New("the model could not be reached: " + a.journal.Quote(cmp.Or(lastWords, "the agent gave no reason")))
	}
	if promptErr != nil {
		cfg.Metrics.UpstreamError("turn")
	}
	return promptErr
}

func (t *turn) overflow() error {
	return fmt.Errorf("the turn's output passed ACP_MAX_OUTPUT_BYTES (%d); what came before that is kept", t.job.manager.cfg.MaxOutputBytes)
}

// update takes what the agent reports during the turn.
func (t *turn) update(update acp.SessionUpdate) {
	t.calls.Observe(update)
	t.emit(func(task *translate.Task) []a2a.Event {
		t.outage = t.outage || t.job.manager.cfg.Adapter.Profile.Outage(update)
		if update.AgentMessageChunk != nil && !t.spoken {
			t.spoken = true
			t.job.manager.cfg.Metrics.FirstText(time.Since(t.job.arrived))
		}
		return task.Update(update)
	})
}

// emit writes to the job's outbox, holding the turn's lock, unless the turn is over.
func (t *turn) emit(produce func(*translate.Task) []a2a.Event) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.over {
		return
	}
	t.job.out.write(func(task *translate.Task) []a2a.Event {
		if task.Overflowed() {
			return nil
		}
		events := produce(task)
		if task.Overflowed() {
			t.stop(t.overflow())
		}
		return events
	})
}

// waiting marks a time in which the agent waits for the bridge, which is no
// silence. It ends with the call of the function returned.
func (t *turn) waiting() (done func()) {
	t.locked(func() { t.waits++ })
	return func() { t.locked(func() { t.waits, t.waited = t.waits-1, time.Now() }) }
}

func (t *turn) locked(change func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change()
}
