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

	"github.com/ambassy/ambassy/mcpbridge/internal/ledger"
	"github.com/ambassy/ambassy/mcpbridge/internal/result"
	"github.com/ambassy/ambassy/mcpbridge/internal/upstream"
	"github.com/ambassy/ambassy/shared/parts"
	"github.com/ambassy/ambassy/shared/safetext"
)

const (
	noteNotSent    = "The message was not sent, so it is safe to send it again."
	noteRefused    = "The agent turned the message down and started no work."
	noteJoined     = "This requestId was seen before, so nothing was sent again: this is the first request's result."
	noteGarbled    = "This agent offers only A2A 0.3 over REST or gRPC, where it may have received the files as base64 text. If so, put their content in the text."
	noteReplyDoubt = "Nobody knows whether the reply was accepted. If the task still asks the same question, reply again with a new requestId."
)

// Ask is a message for an agent. A TaskID makes it a reply to that task.
type Ask struct {
	result.IDs
	Parts []*a2a.Part
	Wait  time.Duration // 0 returns as soon as the task has an id
	Watch Watch
}

// Ask sends a message, once, and follows its task until that is at rest or the
// wait is over.
func (r *Relay) Ask(ctx context.Context, ask Ask) *result.Report {
	started := time.Now()
	report := r.ask(ctx, ask)
	event := "mcp.ask"
	if ctx.Err() != nil && report.Outcome == result.Truncated {
		event = "mcp.ask.abandoned"
	}
	r.record(event, started, report)
	return report
}

func (r *Relay) ask(ctx context.Context, ask Ask) *result.Report {
	known := r.recall(ask.IDs)
	agent, err := r.Agents.Lookup(known.Agent)
	if err != nil {
		return failure(ask.IDs, err)
	}
	ask.Agent = agent.Alias()
	record := ledger.Record{Asked: safetext.Shorten(parts.TextOf(ask.Parts), 80)}
	chosen := ask.RequestID != ""
	if chosen {
		record.Digest = digest(ask) // of what the caller gave, which a restart does not change
	}
	ask.ContextID = known.ContextID
	record.IDs = ask.IDs

	c, err := r.begin(ctx, ask.Wait)
	if err != nil {
		return notSent(ask.IDs, err)
	}
	defer c.end()

	// An id of our own making finds the work again just as well, but nobody
	// will repeat the request under it, so it need not go to disk.
	if !chosen {
		record.RequestID = "r-" + strings.ToLower(rand.Text()[:12])
	}
	for {
		entry, first, err := r.Ledger.Claim(record, chosen)
		if err != nil {
			earlier, _ := entry.Record()
			return failure(earlier.IDs, err)
		}
		if first {
			return r.send(c, agent, ask, entry)
		}
		if report := r.join(c, entry, ask.Watch); report != nil {
			report.Note = strings.TrimSpace(noteJoined + " " + report.Note)
			return report
		}
	}
}

func digest(ask Ask) string {
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode([]any{ask.IDs, ask.Parts}) // the parts came from JSON
	return fmt.Sprintf("%x", hash.Sum(nil))
}

func notSent(ids result.IDs, err error) *result.Report {
	return &result.Report{IDs: ids, Error: err.Error(), Note: noteNotSent}
}

func (r *Relay) send(c *call, agent *upstream.Agent, ask Ask, entry *ledger.Entry) *result.Report {
	record, _ := entry.Record()
	view := newView(record.IDs, r.timeFirstText(c, ask))
	link, refusal := r.prepare(c.contact, agent, view, ask.IDs)
	if refusal != nil {
		entry.Withdraw()
		return refusal
	}
	message := a2a.NewMessage(a2a.MessageRoleUser, ask.Parts...)
	message.TaskID, message.ContextID = ask.TaskID, view.mark().ContextID
	s := r.startSend(agent, view, entry, message, link.Card.Streaming)

	why := r.awaitFirstWord(c, s.heard, s.done)
	if why == nil {
		select {
		case <-s.done:
		case <-c.wait.Done():
			why = context.Cause(c.wait)
		}
	}
	if closed(s.done) {
		switch {
		case s.withdrawn && upstream.FaultOf(s.err) == upstream.Refused:
			return &result.Report{IDs: ask.IDs, Error: s.err.Error(), Note: noteRefused}
		case s.withdrawn:
			return notSent(ask.IDs, s.err)
		}
		why = s.err
	}
	report := view.leave(why)
	report.Untraceable = report.TaskID == "" && report.Outcome == result.Truncated && closed(s.done)
	s.letGo()
	if ask.TaskID != "" && !closed(s.heard) && !view.mark().taken {
		report.Note = noteReplyDoubt
	} else if link.GarblesFiles() && len(parts.FilesOf(ask.Parts)) > 0 {
		report.Note = noteGarbled
	}
	return report
}

// prepare finds the agent and, for a reply, reads the task first: its earlier
// output belongs in the result, and its question must not be taken for a new one.
func (r *Relay) prepare(ctx context.Context, agent *upstream.Agent, view *view, ids result.IDs) (*upstream.Link, *result.Report) {
	link, err := agent.Link(ctx)
	if err != nil {
		r.count(ctx, agent, err)
		return nil, notSent(ids, err)
	}
	if ids.TaskID != "" {
		task, err := (&follower{relay: r, agent: agent, view: view}).get(ctx)
		switch {
		case upstream.Unsupported(err):
		case errors.Is(err, a2a.ErrTaskNotFound):
			return nil, failure(ids, fmt.Errorf("the agent does not know this task (%w); leave taskId out to start a new one", err))
		case err != nil:
			return nil, notSent(ids, err)
		case task.Status.State.Terminal():
			ids.ContextID = cmp.Or(task.ContextID, ids.ContextID)
			return nil, failure(ids, fmt.Errorf("this task has ended (%s) and takes no reply; to go on with the conversation, pass contextId and leave taskId out", task.Status.State))
		default:
			view.resume(task)
		}
	}
	if ctx.Err() != nil {
		return nil, notSent(ids, context.Cause(ctx))
	}
	return link, nil
}

// awaitFirstWord waits for either signal, and says why if neither came.
func (r *Relay) awaitFirstWord(c *call, heard, done <-chan struct{}) error {
	timeout := time.NewTimer(r.RequestTimeout)
	defer timeout.Stop()
	select {
	case <-heard:
		return nil
	case <-done:
		return nil
	case <-timeout.C:
		return timeoutError(r.RequestTimeout)
	case <-c.contact.Done():
		return context.Cause(c.contact)
	}
}

// join reports on an earlier request's work. It returns nil if that request
// turns out to have started none.
func (r *Relay) join(c *call, entry *ledger.Entry, watch Watch) *result.Report {
	why := r.awaitFirstWord(c, entry.Settled(), nil)
	record, stands := entry.Record()
	switch {
	case !stands:
		return nil
	case record.Answer != "":
		book := r.shelf.Get(record.Answer)
		if book == nil {
			return failure(record.IDs, errors.New("the agent answered this request with a direct message, which the bridge no longer holds; ask again with a new requestId"))
		}
		return &result.Report{IDs: record.IDs, Outcome: result.Message, Artifacts: book.Artifacts}
	case record.TaskID == "" && why == nil:
		report := failure(record.IDs, errors.New("contact was lost before the agent named a task"))
		report.Outcome, report.Untraceable = result.Truncated, true
		return report
	case record.TaskID == "":
		return newView(record.IDs, nil).leave(why)
	}
	report := r.watchTask(c, record.IDs, watch)
	if !record.Accepted && report.Outcome == result.Interrupted {
		report.Note = noteReplyDoubt
	}
	return report
}

// timeFirstText wraps an ask's Watch to measure the wait for its first text.
func (r *Relay) timeFirstText(c *call, ask Ask) Watch {
	seen := ask.TaskID != "" // a reply starts with the text of earlier turns
	return func(update Update) {
		if !seen && update.Artifact != nil && parts.TextOf(update.Artifact.Parts) != "" {
			seen = true
			r.Metrics.FirstText.WithLabelValues(ask.Agent).Observe(time.Since(c.started).Seconds())
		}
		if ask.Watch != nil {
			ask.Watch(update)
		}
	}
}
