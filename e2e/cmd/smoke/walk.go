package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient/agentcard"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/shared/parts"
	"github.com/ambassy/ambassy/shared/safetext"
)

// replyText gives revisor words to count, and a coding agent nothing to change.
const replyText = "Bridges carry words. Answer with one short sentence about bridges, and use no tools."

// A reply's stream may open with the task as it stood, and progress may come between chunks.
var secondTurn = regexp.MustCompile(`^(INPUT_REQUIRED |SUBMITTED )*WORKING artifact( WORKING| artifact)* COMPLETED$`)

// walk talks to the base URL alone, so the token goes nowhere that a card names.
type walk struct {
	*harness.Runner
	base   string
	client *harness.A2A
}

func (w walk) run() {
	heading("The card")
	card, err := agentcard.NewResolver(w.client.HTTP).Resolve(w.Context(), w.base+".well-known/agent-card.json")
	if err != nil {
		w.Fatalf("no card at %s; is the agent running there? %v", w.base, err)
	}
	line("agent", card.Name+" "+card.Version)

	heading("Turn 1: a message with no content parks the task")
	empty := a2a.NewMessage(a2a.MessageRoleUser, parts.Text(" "))
	parked := w.send(empty)
	if got := parked.Course(); got != "SUBMITTED INPUT_REQUIRED" {
		w.Fatalf("turn 1 went %q, not \"SUBMITTED INPUT_REQUIRED\"", got)
	}

	heading("Turn 2: a reply with the same task id finishes it")
	ids := a2a.TaskInfo{TaskID: parked.TaskID, ContextID: parked.ContextID}
	reply := a2a.NewMessageForTask(a2a.MessageRoleUser, ids, parts.Text(replyText))
	finished := w.send(reply)
	if got := finished.Course(); !secondTurn.MatchString(got) {
		w.Fatalf("turn 2 went %q, not \"WORKING artifact COMPLETED\"", got)
	}
	if finished.TaskID != parked.TaskID {
		w.Fatalf("turn 2 ran in the task %s, not in %s", finished.TaskID, parked.TaskID)
	}

	heading("The stored task has the artifact and both turns")
	w.checkStored(finished, empty, reply)

	heading("An unknown protocol version is refused")
	w.checkVersionError(parked.TaskID)
}

func (w walk) send(message *a2a.Message) *harness.Turn {
	line("sent", fmt.Sprintf("%q", parts.MessageText(message)))
	turn := &harness.Turn{}
	for event, err := range w.client.SendStreamingMessage(w.Context(), &a2a.SendMessageRequest{Message: message}) {
		if err != nil && strings.Contains(err.Error(), "401") {
			w.Fatalf("set A2A_TOKEN to the agent's token: %v", err)
		}
		harness.Check(w, err)
		turn.Add(event)
		switch event := event.(type) {
		case *a2a.Task:
			line(harness.ShortState(event.Status.State), "task "+string(event.ID))
		case *a2a.TaskStatusUpdateEvent:
			line(harness.ShortState(event.Status.State), parts.MessageText(event.Status.Message))
		case *a2a.TaskArtifactUpdateEvent:
			if event.Artifact != nil {
				line("artifact", parts.TextOf(event.Artifact.Parts))
			}
		}
	}
	return turn
}

func (w walk) checkStored(streamed *harness.Turn, sent ...*a2a.Message) {
	task, err := w.client.GetTask(w.Context(), &a2a.GetTaskRequest{ID: streamed.TaskID})
	if err != nil {
		w.Fatalf("read the stored task: %v", err)
	}
	if task.Status.State != a2a.TaskStateCompleted {
		w.Fatalf("the stored task is %s, not COMPLETED", harness.ShortState(task.Status.State))
	}
	if got, want := textOf(task.Artifacts), textOf(streamed.Artifacts()); strings.TrimSpace(got) == "" {
		w.Fatalf("the stored task has no artifact with text")
	} else if got != want {
		w.Fatalf("the stored artifact says %q, but the stream said %q", got, want)
	}
	for _, artifact := range task.Artifacts {
		data, _ := json.Marshal(parts.DataOf(artifact.Parts)) // it came from JSON
		line("artifact", artifact.Name+" "+string(data))
	}
	for _, message := range task.History {
		line("history", fmt.Sprintf("%s %q", message.Role, parts.MessageText(message)))
	}
	for i, message := range sent {
		if !slices.ContainsFunc(task.History, func(m *a2a.Message) bool { return m.ID == message.ID }) {
			w.Fatalf("the stored history lacks turn %d", i+1)
		}
	}
}

func textOf(artifacts []*a2a.Artifact) string {
	var text strings.Builder
	for _, artifact := range artifacts {
		text.WriteString(parts.TextOf(artifact.Parts))
	}
	return text.String()
}

// checkVersionError posts by hand, because the SDK always sends its own version.
func (w walk) checkVersionError(id a2a.TaskID) {
	body, err := json.Marshal(map[string]any{"jsonrpc": "2.0", "id": 1, "method": "GetTask", "params": a2a.GetTaskRequest{ID: id}})
	harness.Check(w, err)
	request, err := http.NewRequestWithContext(w.Context(), http.MethodPost, w.base, strings.NewReader(string(body)))
	harness.Check(w, err)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set(a2a.SvcParamVersion, "9.9")
	response, err := w.client.HTTP.Do(request)
	harness.Check(w, err)
	defer response.Body.Close()
	var answer struct {
		Error struct {
			Code    int
			Message string
		}
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&answer); err != nil || answer.Error.Code != -32009 {
		w.Fatalf("version 9.9 did not get the error -32009 (HTTP %d, error code %d)", response.StatusCode, answer.Error.Code)
	}
	line("error -32009", answer.Error.Message)
}

func heading(text string) { fmt.Printf("\n%s\n", text) }

func line(label, text string) {
	fmt.Printf("  %-15s %s\n", safetext.Line(label), safetext.Line(safetext.Shorten(text, 400)))
}
