package tools

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	fake "github.com/ambassy/ambassy/fakes/a2aagent"
	"github.com/ambassy/ambassy/mcpbridge/internal/upstream"
	"github.com/ambassy/ambassy/shared/parts"
)

// twoBusyAgents have the tasks t0 to t<n-1> between them, each a minute after
// the one before. Every fifth is with the agent b, and every second in the context even.
func twoBusyAgents(t *testing.T, n int) []upstream.Target {
	stored := map[string][]*a2a.Task{}
	for i := range n {
		alias, at := "a", time.Date(2026, 1, 1, 0, i, 0, 0, time.UTC)
		if i%5 == 0 {
			alias = "b"
		}
		stored[alias] = append(stored[alias], &a2a.Task{
			ID: a2a.TaskID(fmt.Sprint("t", i)), ContextID: []string{"even", "odd"}[i%2], Status: a2a.TaskStatus{State: a2a.TaskStateCompleted, Timestamp: &at},
			History: []*a2a.Message{
				a2a.NewMessage(a2a.MessageRoleUser, parts.Text(fmt.Sprint("\nFix\n  bug ", i))), a2a.NewMessage(a2a.MessageRoleUser, parts.Text("a reply")),
			},
		})
	}
	return []upstream.Target{
		target(t, "a", fake.New(t, fake.Script{Tasks: stored["a"]}).URL, ""), target(t, "b", fake.New(t, fake.Script{Tasks: stored["b"]}).URL, ""),
	}
}

func TestListPagesThroughAllAgentsNewestFirst(t *testing.T) {
	const n = 110
	targets := twoBusyAgents(t, n)
	for name, c := range map[string]struct {
		arguments args
		limit     int
		keeps     func(i int) bool
	}{
		"all":              {nil, 40000, func(int) bool { return true }},
		"in small pages":   {nil, 1000, func(int) bool { return true }},
		"one conversation": {args{"contextId": "odd"}, 40000, func(i int) bool { return i%2 == 1 }},
		"one agent":        {args{"agent": "b"}, 40000, func(i int) bool { return i%5 == 0 }},
	} {
		t.Run(name, func(t *testing.T) {
			var got, want []string
			for i := n - 1; i >= 0; i-- {
				if c.keeps(i) {
					want = append(want, fmt.Sprintf("t%d Fix bug %d", i, i))
				}
			}
			r := newBridge(t, targets, func(s *setup) { s.relay.MaxResultBytes = c.limit })
			for page := r.call("a2a_task", c.arguments); len(got) <= n; page = r.follow(page, nil) {
				if len(page.Tasks) == 0 || len(page.Tasks) > 20 || max(len(page.raw), len(page.text)) > c.limit {
					t.Fatalf("a page of %d tasks and %d bytes:\n%s", len(page.Tasks), len(page.raw), page.text)
				}
				for _, task := range page.Tasks {
					got = append(got, fmt.Sprint(task.TaskID, " ", task.Asked))
				}
				if page.NextCursor == "" {
					break
				}
				page.is(t, "", "There are older tasks")
			}
			if !slices.Equal(got, want) {
				t.Errorf("got %q", got)
			}
		})
	}
	newBridge(t, targets).call("a2a_task", args{"cursor": "list.x"}).is(t, "!", "pass nextCursor exactly")
}

func TestListPagesWhatWasSentToAnAgentWithNoList(t *testing.T) {
	r, _ := start(t, fake.Script{Version: "0.3"})
	for i := range 25 {
		r.call("a2a_ask", args{"text": fmt.Sprint("job ", i)})
	}
	first := r.call("a2a_task", nil).is(t, "", "job 24")
	if rest := r.follow(first, nil).is(t, "", "job 0"); len(first.Tasks) != 20 || len(rest.Tasks) != 5 || rest.NextCursor != "" {
		t.Errorf("the pages are\n%s\n%s", first.text, rest.text)
	}
}

func TestConversationIsWholeOrAnError(t *testing.T) {
	r := newBridge(t, append(twoBusyAgents(t, 260), target(t, "down", "http://"+vacantAddress(t)+"/", "")))
	tasks, err := r.relay.Conversation(r.ctx, "a", "odd")
	if err != nil || len(tasks) != 104 || tasks[0].TaskID != "t259" || tasks[103].TaskID != "t1" {
		t.Errorf("%d tasks, %v", len(tasks), err)
	}
	for contextID, want := range map[string]string{"odd": "a and b each have", "other": "down could not be asked"} {
		if _, err := r.relay.Conversation(r.ctx, "", contextID); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", contextID, err)
		}
	}
}

func TestUnknownContextSaysThatItIsNew(t *testing.T) {
	const news = "starts a new conversation"
	old := []*a2a.Task{{ID: "t", ContextID: "old", Status: a2a.TaskStatus{State: a2a.TaskStateCompleted}}}
	for name, c := range map[string]struct {
		script    fake.Script
		contextID string
		isNew     bool
	}{
		"unknown":                     {fake.Script{Tasks: old}, "odl", true},
		"known only to the agent":     {fake.Script{Tasks: old}, "old", false},
		"none given":                  {fake.Script{}, "", false},
		"an agent with no list":       {fake.Script{Version: "0.3"}, "any", false},
		"an agent that makes no task": {play(fake.Message("hi")), "any", false},
	} {
		t.Run(name, func(t *testing.T) {
			r, _ := start(t, c.script)
			for _, want := range []bool{c.isNew, false} {
				if got := r.call("a2a_ask", args{"text": "x", "contextId": c.contextID}); got.isError || strings.Contains(got.Note, news) != want {
					t.Errorf("want the note: %t\n%s", want, got.text)
				}
			}
		})
	}
}
