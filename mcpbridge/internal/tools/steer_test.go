package tools

import (
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	fake "github.com/ambassy/ambassy/fakes/a2aagent"
	"github.com/ambassy/ambassy/shared/parts"
)

func atWork(state a2a.TaskState, history ...*a2a.Message) *a2a.Task {
	return &a2a.Task{
		ID: "task-1", ContextID: "context-1", Status: a2a.TaskStatus{State: state}, History: history,
		Artifacts: []*a2a.Artifact{{ID: "a", Name: "a", Parts: a2a.ContentParts{parts.Text("so far")}}},
	}
}

var steer = args{"text": "use tabs", "taskId": "task-1", "requestId": "steer"}

func TestSteeredTaskIsFollowedToItsEnd(t *testing.T) {
	script := play(fake.Task(), fake.Append("a", ", with tabs"), fake.Completed())
	script.Tasks = []*a2a.Task{atWork(a2a.TaskStateWorking)}
	r, agent := start(t, script)
	r.call("a2a_ask", steer).is(t, "task COMPLETED a=so far, with tabs").hasIDs(t)
	if sent := agent.Requests(fake.Send); len(sent) != 1 || sent[0].TaskID != "task-1" {
		t.Errorf("the agent got %+v", sent)
	}
}

// Each task then completes without the message, which must not look like its success.
func TestSteeringThatFailsIsNotTheTasksEnding(t *testing.T) {
	ending := fake.Event(atWork(a2a.TaskStateCompleted, a2a.NewMessage(a2a.MessageRoleUser, parts.Text("the first request"))))
	for name, c := range map[string]struct {
		answer   fake.Step
		mentions []string
	}{
		"a refusal":         {fake.Error(a2a.ErrUnsupportedOperation, "it cannot be steered"), []string{"refused", "it cannot be steered", "is not affected"}},
		"an internal error": {fake.Error(a2a.ErrInternalError, "already in progress"), []string{"already in progress", "do not count on it"}},
		"no answer":         {fake.Cut(), []string{"do not count on it"}},
	} {
		t.Run(name, func(t *testing.T) {
			script := play(c.answer, ending)
			script.Tasks = []*a2a.Task{atWork(a2a.TaskStateWorking)}
			r, agent := start(t, script)
			got := r.call("a2a_ask", steer).is(t, "!", append(c.mentions, "contextId and no taskId")...).hasIDs(t)
			r.follow(got, nil).is(t, "task COMPLETED a=so far")
			if again := r.call("a2a_ask", steer); !again.isError || again.Outcome != "" {
				t.Errorf("asked again:\n%s", again.text)
			}
			sentOnce(t, agent)
		})
	}
}

func TestSteeringWhoseAnswerIsLostIsFoundInTheHistory(t *testing.T) {
	r, _ := start(t, fake.Script{
		Tasks: []*a2a.Task{atWork(a2a.TaskStateWorking)},
		Respond: func(request fake.Request) []fake.Step {
			if request.Method != fake.Send {
				return nil
			}
			return []fake.Step{fake.Cut(), fake.Event(atWork(a2a.TaskStateCompleted, request.Message)), fake.Open("stored")}
		},
		OnGet: [][]fake.Step{nil, {fake.Wait("stored")}},
	})
	r.call("a2a_ask", steer).is(t, "task COMPLETED a=so far")
}
