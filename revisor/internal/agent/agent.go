// Package agent is revisor's side of an A2A task:
//
//	SUBMITTED → WORKING → WORKING → artifact → COMPLETED
//
// A message with no text takes a detour through INPUT_REQUIRED, and the reply
// to it starts from the top. Package a2aserver does the storing, the
// streaming and the wire, so all that is left here is to yield events.
package agent

import (
	"context"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"github.com/rs/zerolog"

	"github.com/ambassy/ambassy/revisor/internal/stats"
	"github.com/ambassy/ambassy/shared/parts"
)

const (
	artifactName = "text-stats"
	// Counting cannot be interrupted, so it has to stay brief.
	maxTextBytes = 4 << 20
)

// Agent is an [a2asrv.AgentExecutor].
type Agent struct {
	// StepDelay is the pause after each step.
	StepDelay time.Duration
	// Calls gets a record when an execution starts and when it ends.
	Calls zerolog.Logger
}

// Execute answers one message: the first of a task, or the reply to a question.
func (a *Agent) Execute(ctx context.Context, req *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		a.logStart(ctx, req)
		say := func(state a2a.TaskState, text string) bool {
			message := a2a.NewMessageForTask(a2a.MessageRoleAgent, req, parts.Text(text))
			return yield(a2a.NewStatusUpdateEvent(req, state, message), nil)
		}

		// The first event of a new task is the task itself.
		if req.StoredTask == nil && !yield(a2a.NewSubmittedTask(req, req.Message), nil) {
			return
		}

		text, err := textOf(req.Message)
		if err != nil {
			say(a2a.TaskStateRejected, err.Error())
			return
		}
		if strings.TrimSpace(text) == "" {
			// This parks the task. The reply comes as a new call to Execute.
			say(a2a.TaskStateInputRequired, "Which text should I look at? Send it in a reply to this task.")
			return
		}

		for _, step := range []string{"Reading the text.", "Counting words and sentences."} {
			if !say(a2a.TaskStateWorking, step) || !a.pause(ctx) {
				return // stopped: the server ends the task, and says why
			}
		}

		artifact, err := report(req, stats.Of(text))
		if yield(artifact, err) && err == nil {
			yield(a2a.NewStatusUpdateEvent(req, a2a.TaskStateCompleted, nil), nil)
		}
	}
}

// Cancel is called for a parked task, for which revisor holds nothing. A running
// task is canceled through the context of Execute instead.
func (a *Agent) Cancel(_ context.Context, req *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		yield(a2a.NewStatusUpdateEvent(req, a2a.TaskStateCanceled, nil), nil)
	}
}

// pause reports whether the task should go on.
func (a *Agent) pause(ctx context.Context) bool {
	if a.StepDelay > 0 {
		select {
		case <-time.After(a.StepDelay):
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}

// textOf joins a message's text parts and text files. The server has already
// turned away the media types that the card does not list.
func textOf(message *a2a.Message) (string, error) {
	var pieces []string
	for i, part := range message.Parts {
		switch content := part.Content.(type) {
		case a2a.Text:
			pieces = append(pieces, string(content))
		case a2a.Raw:
			pieces = append(pieces, string(content))
		default:
			return "", fmt.Errorf("part %d is a link or data, and revisor reads only text; send the text itself", i+1)
		}
	}
	text := strings.Join(pieces, "\n")
	if len(text) > maxTextBytes {
		return "", fmt.Errorf("the text has %d bytes, and revisor reads at most %d; send it in pieces", len(text), maxTextBytes)
	}
	return text, nil
}

// report gives the result twice: as a sentence for people, and as data for programs.
func report(task a2a.TaskInfoProvider, result stats.Stats) (a2a.Event, error) {
	data, err := parts.Data(result)
	if err != nil {
		return nil, err
	}
	event := a2a.NewArtifactEvent(task, parts.Text(result.String()), data)
	event.Artifact.ID, event.Artifact.Name = artifactName, artifactName
	event.LastChunk = true
	return event, nil
}
