package relay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/mcpbridge/internal/result"
	"github.com/ambassy/ambassy/mcpbridge/internal/state"
	"github.com/ambassy/ambassy/mcpbridge/internal/upstream"
)

// send starts a sender, and reports when that is done or the wait is over. again
// says that an earlier call sent this message, and never learnt its fate.
func (r *Relay) send(ctx context.Context, agent *upstream.Agent, request *state.Request, call Call, content []*a2a.Part, again bool) (report *result.Report) {
	record := *request.Record()
	view := newView(record.IDs, call.Watch)
	if again {
		if _, err := r.reach(ctx, agent, true, nil); err != nil || !r.sendsOnce(agent) {
			r.Requests.Settle(request, record)
			report := view.report(cmp.Or(err, errors.New("contact was lost before the agent answered")))
			report.Outcome, report.Error = result.Truncated, cmp.Or(report.Error, errWaitOver.Error())
			report.Untraceable, report.Repeatable = record.TaskID == "", err != nil
			return report
		}
	} else {
		if refusal := r.prepare(ctx, agent, view, call); refusal != nil {
			r.Requests.Withdraw(request)
			return refusal
		}
		if call.TaskID == "" && call.ContextID != "" && r.isNewContext(ctx, agent, call.ContextID) {
			view.note = noteNewContext
		}
	}
	chosen, err := r.address(ctx, agent, call)
	if err != nil && again {
		r.Requests.Settle(request, record)
		return result.Failure(record.IDs, fmt.Errorf("the message may have arrived, and cannot be sent again: %w", err))
	} else if err != nil {
		r.Requests.Withdraw(request)
		return notSent(call.IDs, err)
	}
	defer func() { r.settle(chosen, report) }()
	message := a2a.NewMessage(a2a.MessageRoleUser, content...)
	message.ID, message.TaskID, message.ContextID = record.MessageID, call.TaskID, view.summary().ContextID
	chosen.Attach(message)
	if record.ContextID = message.ContextID; !r.sendsOnce(agent) {
		record.MessageID = ""
	}
	r.Requests.Update(request, record)

	s := r.startSender(ctx, agent, view, request, message, again)
	why := r.await(ctx, s, call.Wait)
	done := closed(s.done)
	now := view.summary()
	switch {
	case view.steers && !now.accepted && !done:
		s.stopOnceRecorded()
		return notSteered(view.report(why).IDs, why)
	case !done:
		s.stopOnceRecorded()
		r.remember(view)
	case s.withdrawn && upstream.TryAgain(s.err):
		return &result.Report{IDs: call.IDs, Error: s.err.Error(), Note: noteBusy}
	case view.steers && !now.accepted && upstream.FaultOf(s.err) != upstream.Unreachable:
		return notSteered(result.IDs{Agent: call.Agent, TaskID: call.TaskID, ContextID: now.ContextID, RequestID: call.RequestID}, s.err)
	case s.withdrawn && upstream.FaultOf(s.err) == upstream.Refused:
		return &result.Report{IDs: call.IDs, Error: s.err.Error(), Note: noteRefused}
	case s.withdrawn:
		return notSent(call.IDs, s.err)
	default:
		why = s.err
	}
	report = view.report(why)
	report.Untraceable = report.TaskID == "" && report.Outcome == result.Truncated && done
	report.Repeatable = done && !now.accepted && record.MessageID != "" && call.RequestID != ""
	switch {
	case !done && report.State != "" && report.Outcome != result.Running && report.Outcome != result.Truncated && !r.sendsOnce(agent):
		report.AddNote(noteUnconfirmed(cmp.Or(why, errWaitOver)))
	case call.TaskID != "" && !closed(s.answered) && !view.summary().accepted && !report.Repeatable:
		report.Note = noteReplyDoubt
	}
	return report
}

// await waits for a sender, and says why if it stopped before that was done.
func (r *Relay) await(ctx context.Context, s *sender, wait time.Duration) error {
	// A stream starts at once. An agent without one may answer only when its work is done.
	outwaits := func() bool { return wait > 0 && (wait != Forever || !s.agent.Streams() || s.resends.Load()) }
	if why := r.awaitContact(ctx, s.answered, s.done, outwaits); why != nil {
		return why
	}
	why := awaitFor(ctx, s.done, min(wait, r.MaxWait))
	if now := s.view.summary(); why != nil && now.halted {
		return awaitFor(ctx, s.done, Forever) // the last look at the task
	} else if why != nil && now.direct && wait < leastContact {
		return awaitFor(ctx, s.done, leastContact)
	}
	return why
}

func awaitFor(ctx context.Context, done <-chan struct{}, wait time.Duration) error {
	ctx, stop := withWait(ctx, wait)
	defer stop()
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// awaitContact waits for either signal, and says why if neither came. After
// MCP_REQUEST_TIMEOUT_MS it goes on only if outwaits says so.
func (r *Relay) awaitContact(ctx context.Context, answered, done <-chan struct{}, outwaits func() bool) error {
	for timeout := time.After(r.Upstream.RequestTimeout); ; {
		select {
		case <-answered:
			return nil
		case <-done:
			return nil
		case <-timeout:
			if !outwaits() {
				return upstream.TimeoutError(r.Upstream.RequestTimeout)
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// reach finds the agent, with discover if that is not nil. One of ours that is away
// gets a few seconds to come back, or the time of a restart if it may have the message.
func (r *Relay) reach(ctx context.Context, agent *upstream.Agent, inDoubt bool, discover func() (*upstream.Endpoint, error)) (*upstream.Endpoint, error) {
	passes := isBusy
	if inDoubt || r.sendsOnce(agent) {
		passes = isBusyOrAway
	}
	return repeat(ctx, &attempts{first: r.RetryPause, restarts: inDoubt}, passes, func() (*upstream.Endpoint, error) {
		if discover != nil {
			return discover()
		}
		return r.endpoint(ctx, agent)
	})
}

// prepare finds the agent and, for a reply, reads the task first: its earlier
// output belongs in the result, and its question must not be taken for a new one.
func (r *Relay) prepare(ctx context.Context, agent *upstream.Agent, view *view, call Call) (refusal *result.Report) {
	if refusal := r.checkOptions(ctx, agent, call); refusal != nil {
		return refusal
	}
	ids := call.IDs
	if _, err := r.reach(ctx, agent, false, nil); err != nil {
		return notSent(ids, err)
	}
	if ids.TaskID != "" {
		switch task, err := patiently(ctx, r, func() (*a2a.Task, error) { return agent.Get(ctx, ids.TaskID) }); {
		case upstream.Unsupported(err):
		case errors.Is(err, a2a.ErrTaskNotFound):
			return result.Failure(ids, fmt.Errorf("the agent does not know this task (%w); leave taskId out to start a new one", err))
		case err != nil:
			return notSent(ids, err)
		case task.Status.State.Terminal():
			ids.ContextID = cmp.Or(task.ContextID, ids.ContextID)
			return result.Failure(ids, fmt.Errorf("this task has ended (%s) and takes no reply; to go on with the conversation, pass contextId and leave taskId out", task.Status.State))
		default:
			view.resume(task)
		}
	}
	if ctx.Err() != nil {
		return notSent(ids, context.Cause(ctx))
	}
	return nil
}
