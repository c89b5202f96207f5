package cli

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	fake "github.com/ambassy/ambassy/fakes/a2aagent"
	"github.com/ambassy/ambassy/shared/parts"
)

func TestTheAnswerIsPrintedOnce(t *testing.T) {
	chunk := func(text string) fake.Step {
		return fake.Event(&a2a.Message{ID: "m", Parts: a2a.ContentParts{parts.Text(text)}})
	}
	thought := map[string]any{"adk_thought": true}
	thoughts := &a2a.TaskArtifactUpdateEvent{Artifact: &a2a.Artifact{ID: "t", Metadata: thought, Parts: a2a.ContentParts{parts.Text("Hm.")}}}
	inHistory := &a2a.Task{Status: a2a.TaskStatus{State: a2a.TaskStateCompleted}, Artifacts: []*a2a.Artifact{{ID: "a", Parts: a2a.ContentParts{parts.Text("log")}}}}
	inHistory.History = []*a2a.Message{a2a.NewMessage(a2a.MessageRoleAgent, parts.Text("high tide"))}
	summary := a2a.NewDataPart(json.RawMessage(`{"toolCalls":0,"usage":{"unpriced":true,"otherCost":{"amount":0.25,"currency":"EUR"}}}`))
	for name, c := range map[string]struct {
		steps           []fake.Step
		stdout, mention string
	}{
		"chunks, then the whole":      {[]fake.Step{chunk("high "), chunk("tide"), chunk("high tide")}, "high tide\n", ""},
		"statuses":                    {[]fake.Step{fake.Task(), fake.Working("high "), fake.Working("tide"), fake.Completed()}, "high tide\n", ""},
		"a status beside an artifact": {[]fake.Step{fake.Event(inHistory)}, "log\nhigh tide\n", ""},
		"a large integer":             {[]fake.Step{fake.Task(), fake.Artifact("a", "", a2a.NewDataPart(json.RawMessage("[9007199254740993]"))), fake.Completed()}, "[9007199254740993]\n", ""},
		"a thought":                   {[]fake.Step{fake.Task(), fake.Artifact("a", "", &a2a.Part{Content: a2a.Text("Hm."), Metadata: thought}), fake.Append("a", "high tide"), fake.Completed()}, "high tide\n", ""},
		"an artifact of thoughts":     {[]fake.Step{fake.Task(), fake.Event(thoughts), fake.Artifact("a", "high tide"), fake.Completed()}, "high tide\n", "thoughts: Hm."},
		"a cost in euros":             {[]fake.Step{fake.Task(), fake.Artifact("acp-answer", "high tide", summary), fake.Completed()}, "high tide\n", "cost: 0.25 EUR"},
		"a store that was behind": {
			[]fake.Step{fake.Task(), fake.Artifact("a", "one two three"), fake.Cut(), fake.Artifact("a", "one two four"), fake.Completed(), fake.Open("back")},
			"one two three\nfour\n", "taken back the last 5 bytes",
		},
	} {
		t.Run(name, func(t *testing.T) {
			script := play(c.steps...)
			if strings.Contains(c.mention, "taken back") {
				script.OnSubscribe = fake.Always(fake.Wait("back"), fake.Task())
			}
			u, _ := newUser(t, script)
			u.prints(c.stdout, 0, "ask hello", c.mention)
		})
	}
}
