package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2aclient/agentcard"

	"github.com/ambassy/ambassy/e2e/internal/rig"
	"github.com/ambassy/ambassy/shared/parts"
	"github.com/ambassy/ambassy/shared/safetext"
)

// replyText gives revisor words to count, and a coding agent nothing to change.
const replyText = "Bridges carry words. Answer with one short sentence about bridges, and use no tools."

// A reply's stream may open with the task as it stood, and progress may come between chunks.
var secondTurn = regexp.MustCompile(`^(INPUT_REQUIRED |SUBMITTED )*WORKING artifact( WORKING| artifact)* COMPLETED$`)

// walk talks to the base URL alone, so the token goes nowhere that a card names.
type walk struct {
	base   string
	web    *http.Client
	out    io.Writer
	client *a2aclient.Client
}

func (w *walk) run(ctx context.Context) error {
	w.heading("The card")
	card, err := agentcard.NewResolver(w.web).Resolve(ctx, w.base+".well-known/agent-card.json")
	if err != nil {
		return fmt.Errorf("no card at %s; is the agent running there? %w", w.base, err)
	}
	w.line("agent", card.Name+" "+card.Version)
	if w.client, err = rig.DialA2A(ctx, w.base, w.web); err != nil {
		return err
	}

	w.heading("Turn 1: a message with no content parks the task")
	empty := a2a.NewMessage(a2a.MessageRoleUser, parts.Text(" "))
	parked, err := w.send(ctx, empty)
	if err != nil {
		return err
	}
	if got := parked.Course(); got != "SUBMITTED INPUT_REQUIRED" {
		return fmt.Errorf("turn 1 went %q, not \"SUBMITTED INPUT_REQUIRED\"", got)
	}

	w.heading("Turn 2: a reply with the same task id finishes it")
	ids := a2a.TaskInfo{TaskID: parked.TaskID, ContextID: parked.ContextID}
	reply := a2a.NewMessageForTask(a2a.MessageRoleUser, ids, parts.Text(replyText))
	finished, err := w.send(ctx, reply)
	if err != nil {
		return err
	}
	if got := finished.Course(); !secondTurn.MatchString(got) {
		return fmt.Errorf("turn 2 went %q, not \"WORKING artifact COMPLETED\"", got)
	}
	if finished.TaskID != parked.TaskID {
		return fmt.Errorf("turn 2 ran in the task %s, not in %s", finished.TaskID, parked.TaskID)
	}

	w.heading("The stored task has the artifact and both turns")
	if err := w.checkStored(ctx, finished, empty, reply); err != nil {
		return err
	}

	w.heading("An unknown protocol version is refused")
	return w.checkVersionError(ctx, parked.TaskID)
}

func (w *walk) send(ctx context.Context, message *a2a.Message) (*rig.Turn, error) {
	w.line("sent", fmt.Sprintf("%q", parts.MessageText(message)))
	turn := &rig.Turn{}
	for event, err := range w.client.SendStreamingMessage(ctx, &a2a.SendMessageRequest{Message: message}) {
		if err != nil && strings.Contains(err.Error(), "401") {
			return nil, fmt.Errorf("set A2A_TOKEN to the agent's token: %w", err)
		} else if err != nil {
			return nil, err
		}
		turn.Add(event)
		switch event := event.(type) {
		case *a2a.Task:
			w.line(rig.ShortState(event.Status.State), "task "+string(event.ID))
		case *a2a.TaskStatusUpdateEvent:
			w.line(rig.ShortState(event.Status.State), parts.MessageText(event.Status.Message))
		case *a2a.TaskArtifactUpdateEvent:
			if event.Artifact != nil {
				w.line("artifact", parts.TextOf(event.Artifact.Parts))
			}
		}
	}
	return turn, nil
}

func (w *walk) checkStored(ctx context.Context, streamed *rig.Turn, sent ...*a2a.Message) error {
	task, err := w.client.GetTask(ctx, &a2a.GetTaskRequest{ID: streamed.TaskID})
	if err != nil {
		return fmt.Errorf("read the stored task: %w", err)
	}
	if task.Status.State != a2a.TaskStateCompleted {
		return fmt.Errorf("the stored task is %s, not COMPLETED", rig.ShortState(task.Status.State))
	}
	if got, want := textOf(task.Artifacts), textOf(streamed.Artifacts()); strings.TrimSpace(got) == "" {
		return errors.New("the stored task has no artifact with text")
	} else if got != want {
		return fmt.Errorf("the stored artifact says %q, but the stream said %q", got, want)
	}
	for _, artifact := range task.Artifacts {
		data, _ := json.Marshal(parts.DataOf(artifact.Parts)) // it came from JSON
		w.line("artifact", artifact.Name+" "+string(data))
	}
	for _, message := range task.History {
		w.line("history", fmt.Sprintf("%s %q", message.Role, parts.MessageText(message)))
	}
	for i, message := range sent {
		if !slices.ContainsFunc(task.History, func(m *a2a.Message) bool { return m.ID == message.ID }) {
			return fmt.Errorf("the stored history lacks turn %d", i+1)
		}
	}
	return nil
}

func textOf(artifacts []*a2a.Artifact) string {
	var text strings.Builder
	for _, artifact := range artifacts {
		text.WriteString(parts.TextOf(artifact.Parts))
	}
	return text.String()
}

// checkVersionError posts by hand, because the SDK always sends its own version.
func (w *walk) checkVersionError(ctx context.Context, id a2a.TaskID) error {
	body, err := json.Marshal(map[string]any{"jsonrpc": "2.0", "id": 1, "method": "GetTask", "params": a2a.GetTaskRequest{ID: id}})
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.base, strings.NewReader(string(body)))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set(a2a.SvcParamVersion, "9.9")
	response, err := w.web.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var answer struct {
		Error struct {
			Code    int
			Message string
		}
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&answer); err != nil || answer.Error.Code != -32009 {
		return fmt.Errorf("version 9.9 did not get the error -32009 (HTTP %d, error code %d)", response.StatusCode, answer.Error.Code)
	}
	w.line("error -32009", answer.Error.Message)
	return nil
}

func (w *walk) heading(text string) { fmt.Fprintf(w.out, "\n%s\n", text) }

func (w *walk) line(label, text string) {
	fmt.Fprintf(w.out, "  %-15s %s\n", safetext.Line(label), safetext.Line(safetext.Shorten(text, 400)))
}
