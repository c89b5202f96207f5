package relay

import (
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
	"github.com/ambassy/ambassy/shared/options"
	"github.com/ambassy/ambassy/shared/safetext"
)

const (
	noteNotSent    = "The message was not sent, so it is safe to send it again."
	noteRefused    = "The agent turned the message down and started no work."
	noteBusy       = "The agent is busy and started no work, so it is safe to send the message again later, with the same requestId too."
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

// Ask delivers a message, once, and follows its task until that has ended, needs
// its caller, or the wait is over. A TaskID makes the message a reply, or steers a task that is at work.
func (r *Relay) Ask(caller context.Context, call Call, content []*a2a.Part) (report *result.Report) {
	started := time.Now()
	defer func() {
		event := "mcp.ask"
		if caller.Err() != nil && report.Outcome == result.Truncated {
			event = "mcp.ask.abandoned"
		}
		r.logReport(caller, event, started, report)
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
	record := state.Record{Asked: startOf(content), MessageID: a2a.NewMessageID()}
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
			return r.send(ctx, agent, request, call, content, request.Record().MessageID != record.MessageID)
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

func noteUnconfirmed(why error) string {
	return fmt.Sprintf("The task could not be read at its end (%s), so what the agent stored without streaming it is missing; a2a_task reads it.",
		safetext.Shorten(why.Error(), 300))
}

func notSent(ids result.IDs, err error) *result.Report {
	return &result.Report{IDs: ids, Error: err.Error(), Note: noteNotSent}
}
