package result

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// suggestedWait is under the 60 seconds after which many clients cut a call.
const suggestedWait = 50

const doubt = "No task id has come from the agent, so nobody knows whether the work was accepted. Sending it again could do it twice."

// toolCall is a tool call spelt out for a model.
type toolCall struct {
	IDs
	Text        string `json:"text,omitempty"`
	WaitSeconds int    `json:"waitSeconds,omitempty"`
	Artifact    string `json:"artifact,omitempty"`
	Cursor      string `json:"cursor,omitempty"`
}

func (c toolCall) to(tool string) string { return tool + " " + string(compactJSON(c)) }

// locator is the least that finds the work again.
func (ids IDs) locator() IDs {
	if ids.TaskID != "" {
		return IDs{Agent: ids.Agent, TaskID: ids.TaskID}
	}
	return IDs{Agent: ids.Agent, RequestID: ids.RequestID}
}

// advice returns what the outcome means and the call that it asks for.
func (r *Report) advice() (meaning, next string) {
	reply := IDs{Agent: r.Agent, TaskID: r.TaskID, ContextID: r.ContextID}
	wait := toolCall{IDs: r.locator(), WaitSeconds: suggestedWait}.to("a2a_task")
	switch {
	case r.NotSteered:
		return "", wait
	case r.Outcome == Interrupted && r.State == a2a.TaskStateAuthRequired:
		need := "The status says what it needs."
		if r.Status == nil {
			need = "It did not say which; a2a_card shows its security schemes."
		}
		return "The agent needs authentication to go on. " + need + " Ask the user to provide it to the agent, then reply.",
			toolCall{IDs: reply, Text: "<say that it is done>"}.to("a2a_ask")
	case r.Outcome == Interrupted:
		return "The agent waits for your reply. Without this taskId a message starts a new task.",
			toolCall{IDs: reply, Text: "<your reply>"}.to("a2a_ask")
	case r.Outcome != Running && r.Outcome != Truncated:
		return "", ""
	case r.Direct && r.Outcome == Running:
		return "The agent is still sending its answer.", toolCall{IDs: IDs{Agent: r.Agent, RequestID: r.RequestID}, WaitSeconds: suggestedWait}.to("a2a_task")
	case r.Direct && r.TaskID == "":
		return "The answer may be incomplete. The agent made no task, so the rest cannot be fetched; to ask again, use a new requestId.", ""
	case r.Repeatable:
		return "Nobody knows whether the work was accepted. Repeat the a2a_ask with this requestId and the same content: this agent will not do it twice.", ""
	case r.Untraceable:
		return doubt + " Look for it among the agent's recent tasks; to send it again regardless, use a new requestId.",
			toolCall{IDs: IDs{Agent: r.Agent}}.to("a2a_task")
	case r.TaskID == "":
		return doubt, wait
	case r.Outcome == Running:
		return "The task goes on; any output is what it has made so far.", wait
	default:
		return "The output may be incomplete. The task was not cancelled and may still be running, so do not send it again.", wait
	}
}

// sentences joins those that are not empty.
func sentences(list ...string) string {
	return strings.Join(slices.DeleteFunc(list, func(sentence string) bool { return sentence == "" }), " ")
}

// compactJSON writes a value for a reader, with <, > and & left as they are.
// What JSON cannot hold (a NaN that came by gRPC) becomes a string saying so.
func compactJSON(value any) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return compactJSON(err.Error())
	}
	return bytes.TrimSuffix(out.Bytes(), []byte("\n"))
}
