package relay

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/mcpbridge/internal/result"
	"github.com/ambassy/ambassy/mcpbridge/internal/state"
	"github.com/ambassy/ambassy/mcpbridge/internal/upstream"
	"github.com/ambassy/ambassy/shared/options"
)

const (
	noteNotSent    = "The message was not sent, so it is safe to send it again."
	noteRefused    = "The agent turned the message down and started no work."
	noteJoined     = "This requestId was seen before, so nothing was sent again: this is the first request's result."
	noteReplyDoubt = "Nobody knows whether the reply was accepted. If the task still asks the same question, reply again with a new requestId."
)

var errConflict = errors.New("this requestId was already used for a different message; use a new requestId for new work, or a2a_task with this one to read the first")

// Call names a task and says how to wait for it.
type Call struct {
	result.IDs
	Wait  time.Duration // 0 returns as soon as the task's id and state are known
	Watch Watch
	// Options go with the message of an ask.
	Options options.Options
}

// Ask sends a message, once, and follows its task until that has ended, needs
// its caller, or the wait is over. A TaskID makes the message a reply, or steers a task that is at work.
func (r *Relay) Ask(caller context.Context, call Call, content []*a2a.Part) (report *result.Report) {
	started := time.Now()
	defer func() {
		event := "mcp.ask"
		if caller.Err() != nil && report.Outcome == result.Truncated {
			event = "mcp.ask.abandoned"
		}
		r.logReport(event, started, report)
	}()

	known, err := r.locate(caller, call.IDs, call.Wait)
	if err != nil {
		return notSent(call.IDs, err)
	}
	agent, err := r.Agents.Lookup(known.Agent)
	if err != nil {
		return result.Failure(call.IDs, err)
	}
	call.Agent = agent.Alias
	record := state.Record{Asked: startOf(content)}
	if call.RequestID != "" {
		record.Digest = digest(call, content) // of what the caller gave, which a restart does not change
	}
	call.ContextID = known.ContextID
	if record.IDs = call.IDs; record.RequestID == "" {
		record.RequestID = "r-" + strings.ToLower(rand.Text()[:12])
	}

	ctx, end, err := r.begin(caller, call.Wait)
	if err != nil {
		return notSent(call.IDs, err)
	}
	defer end()
	for {
		request, first := r.Requests.Claim(record)
		if first {
			call.Watch = timeFirstText(call, started)
			return r.send(ctx, agent, request, call, content)
		}
		if earlier := request.Record(); earlier != nil && earlier.Digest != record.Digest {
			return result.Failure(earlier.IDs, errConflict)
		}
		if report := r.join(ctx, request, call); report != nil {
			report.Note = strings.TrimSpace(noteJoined + " " + report.Note)
			return report
		}
	}
}

// digest is stored with a request, so its input must stay as it is.
func digest(call Call, content []*a2a.Part) string {
	input := []any{call.IDs, content}
	if call.Options != (options.Options{}) {
		input = append(input, call.Options)
	}
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(input) // the parts came from JSON, and the options are checked
	return fmt.Sprintf("%x", hash.Sum(nil))
}

func notSent(ids result.IDs, err error) *result.Report {
	return &result.Report{IDs: ids, Error: err.Error(), Note: noteNotSent}
}

// send starts a sender, and reports when that is done or the wait is over.
func (r *Relay) send(ctx context.Context, agent *upstream.Agent, request *state.Request, call Call, content []*a2a.Part) *result.Report {
	view := newView(request.Record().IDs, call.Watch)
	endpoint, refusal := prepare(ctx, agent, view, call)
	if refusal != nil {
		r.Requests.Withdraw(request)
		return refusal
	}
	if call.TaskID == "" && call.ContextID != "" && r.isNewContext(ctx, agent, call.ContextID) {
		view.note = noteNewContext
	}
	message := a2a.NewMessage(a2a.MessageRoleUser, content...)
	message.TaskID, message.ContextID = call.TaskID, view.summary().ContextID
	call.Options.Attach(message)
	s := r.startSender(ctx, agent, view, request, message, endpoint.Card.Capabilities.Streaming)

	why := r.awaitContact(ctx, s.answered, s.done)
	if why == nil {
		waiting, stop := withWait(ctx, min(call.Wait, r.MaxWait))
		defer stop()
		select {
		case <-s.done:
		case <-waiting.Done():
			why = context.Cause(waiting)
		}
	}
	done := closed(s.done)
	now := view.summary()
	switch {
	case view.steers && !now.accepted && !done:
		s.stopOnceRecorded()
		return notSteered(view.report(why).IDs, why)
	case !done:
		s.stopOnceRecorded()
	case view.steers && !now.accepted && upstream.FaultOf(s.err) != upstream.Unreachable:
		return notSteered(result.IDs{Agent: call.Agent, TaskID: call.TaskID, ContextID: now.ContextID, RequestID: call.RequestID}, s.err)
	case s.withdrawn && upstream.FaultOf(s.err) == upstream.Refused:
		return &result.Report{IDs: call.IDs, Error: s.err.Error(), Note: noteRefused}
	case s.withdrawn:
		return notSent(call.IDs, s.err)
	default:
		why = s.err
	}
	report := view.report(why)
	report.Untraceable = report.TaskID == "" && report.Outcome == result.Truncated && done
	if call.TaskID != "" && !closed(s.answered) && !view.summary().accepted {
		report.Note = noteReplyDoubt
	}
	return report
}

// prepare finds the agent and, for a reply, reads the task first: its earlier
// output belongs in the result, and its question must not be taken for a new one.
func prepare(ctx context.Context, agent *upstream.Agent, view *view, call Call) (*upstream.Endpoint, *result.Report) {
	if refusal := checkOptions(ctx, agent, call); refusal != nil {
		return nil, refusal
	}
	ids := call.IDs
	endpoint, err := agent.Endpoint(ctx)
	if err != nil {
		return nil, notSent(ids, err)
	}
	if ids.TaskID != "" {
		switch task, err := agent.Get(ctx, ids.TaskID); {
		case upstream.Unsupported(err):
		case errors.Is(err, a2a.ErrTaskNotFound):
			return nil, result.Failure(ids, fmt.Errorf("the agent does not know this task (%w); leave taskId out to start a new one", err))
		case err != nil:
			return nil, notSent(ids, err)
		case task.Status.State.Terminal():
			ids.ContextID = cmp.Or(task.ContextID, ids.ContextID)
			return nil, result.Failure(ids, fmt.Errorf("this task has ended (%s) and takes no reply; to go on with the conversation, pass contextId and leave taskId out", task.Status.State))
		default:
			view.resume(task)
		}
	}
	if ctx.Err() != nil {
		return nil, notSent(ids, context.Cause(ctx))
	}
	return endpoint, nil
}

// awaitContact waits for either signal, and says why if neither came.
func (r *Relay) awaitContact(ctx context.Context, answered, done <-chan struct{}) error {
	select {
	case <-answered:
	case <-done:
	case <-time.After(r.Upstream.RequestTimeout):
		return upstream.TimeoutError(r.Upstream.RequestTimeout)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	return nil
}
