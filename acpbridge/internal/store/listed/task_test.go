package listed

import (
	"strings"
	"testing"
)

func TestAReplyThatHoldsASecretCannotBeSearchedFor(t *testing.T) {
	const asksSecret = `{"role":"ROLE_AGENT","parts":[{"text":"Log in"},{"data":{"question":"Log in","fields":[{"name":"user"},{"name":"pin","secret":true}]}}]}`
	var r Reader
	for _, piece := range []string{
		asksSecret, // the status of a task that waits again comes first
		`{"role":"ROLE_USER","parts":[{"text":"deploy"}]}`,
		asksSecret,
		`{"role":"ROLE_USER","parts":[{"text":"hunter"},{"data":{"pin":"4711"}}]}`,
		`{"role":"ROLE_USER","parts":[{"text":"hurry"}]}`,
		`{"role":"ROLE_AGENT","parts":[{"data":{"question":"Colour?","fields":[{"name":"colour"}]}}]}`,
		`{"role":"ROLE_USER","parts":[{"text":"blue"}]}`,
	} {
		r.Read([]byte(piece))
	}
	task := r.Task(func(text string) string { return text })
	if task.Title != "deploy" || !strings.HasPrefix(task.Words, "deploy hurry blue ") {
		t.Errorf("the list keeps %+v", task)
	}
}
