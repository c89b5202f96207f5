package approval

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/ambassy/ambassy/acpbridge/internal/policy"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func running(command string) Request {
	return Request{
		Action: policy.Request{Kind: "execute", Title: command, Command: command},
		Reason: "ACP_ALLOW_EXECUTE is false", Caller: "alice", ContextID: "c1", TaskID: "t1", Workspace: "/w",
	}
}

// ask returns once the request is in the queue.
func ask(ctx context.Context, q *Queue, request Request) (id string, decision <-chan Decision) {
	_, changed := q.Snapshot()
	decided := make(chan Decision, 1)
	go func() { decided <- q.Ask(ctx, request) }()
	<-changed
	snapshot, _ := q.Snapshot()
	return snapshot.Waiting[len(snapshot.Waiting)-1].ID, decided
}

func TestTimeoutDeniesAfterReminders(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, request, start := NewQueue(40*time.Second), running("make\x1b[2J"), time.Now()
		var said []string
		request.Waiting = func(status string) { said = append(said, status) }

		d := q.Ask(t.Context(), request)
		if d.Allow() || d.Outcome != TimedOut || time.Since(start) != 40*time.Second {
			t.Errorf("after %s: %+v", time.Since(start), d)
		}
		if !strings.Contains(d.Reason, "ACP_APPROVAL_TIMEOUT_MS") || !strings.Contains(d.Reason, request.Reason) {
			t.Errorf("reason = %q", d.Reason)
		}
		if len(said) != 3 || said[2] != `Waiting for the operator's approval (10s left): execute: make\x1b[2J` {
			t.Errorf("said %q", said)
		}
		if snapshot, _ := q.Snapshot(); len(snapshot.Waiting) != 0 {
			t.Errorf("still listed: %+v", snapshot)
		}
	})
}

// An approval that loses the race with a cancel must fail, or the operator would
// believe in something that did not happen.
func TestCancelWithdraws(t *testing.T) {
	q := NewQueue(time.Hour)
	for range 50 {
		ctx, cancel := context.WithCancel(t.Context())
		id, decided := ask(ctx, q, running("make"))
		cancel()
		if _, err := q.Answer("tester", Answer{ID: id, Approve: true}); err == nil {
			t.Fatal("approved after the cancel")
		}
		if d := <-decided; d.Outcome != Withdrawn {
			t.Fatalf("decision = %+v", d)
		}
	}
}

func TestFloodIsTurnedAway(t *testing.T) {
	q := NewQueue(time.Hour)
	for range maxWaiting {
		ask(t.Context(), q, running("make"))
	}
	if d := q.Ask(t.Context(), running("one more")); d.Outcome != Denied || d.ID != "" {
		t.Errorf("decision = %+v", d)
	}
	if !q.add(&entry{Pending: Pending{Caller: "another"}}) {
		t.Error("another caller's request is turned away too")
	}
}

func TestDescribeShowsTheDiff(t *testing.T) {
	old := strings.Repeat("same\n", 50) + "before\n"
	text := describe(Request{Action: policy.Request{
		Kind: "edit", Paths: []string{"/etc/motd"},
		Diffs: []policy.Diff{{Path: "/etc/motd", Old: old, New: strings.Replace(old, "before", "\tafter", 1)}},
	}}, time.Now(), time.Minute).Describe(time.Now())
	for _, want := range []string{"path       /etc/motd\n", "| -before\n", "| +\tafter\n"} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in\n%s", want, text)
		}
	}
	if strings.Count(text, "same") > 3 || strings.Contains(text, "WARNING") {
		t.Errorf("too much in\n%s", text)
	}
}

// Codex asks for wider rights, such as the network, beside the command.
func TestDescribeShowsInputThatSaysMoreThanTheCommand(t *testing.T) {
	for input, want := range map[string]bool{
		`{"command":"make","cwd":"/w","description":"Build"}`:         false,
		`{"command":"make","additionalPermissions":{"network":true}}`: true,
	} {
		request := running("make")
		request.Action.Input = []byte(input)
		if text := describe(request, time.Now(), time.Minute).Describe(time.Now()); strings.Contains(text, input) != want {
			t.Errorf("for %s:\n%s", input, text)
		}
	}
}

// Padding must not hide the end of a command from the operator without a word.
func TestDescribeWarnsOfWhatItLeavesOut(t *testing.T) {
	p := describe(running("echo"+strings.Repeat(" ", maxShownBytes)+"; make clean"), time.Now(), time.Minute)
	if !p.Truncated || len(p.Command) > maxShownBytes || !strings.Contains(p.Describe(time.Now()), "WARNING") {
		t.Errorf("truncated = %t, %d bytes", p.Truncated, len(p.Command))
	}
}

func TestAgentTextCannotSteerTheTerminal(t *testing.T) {
	const text = "a\x1b[2K\rb\u009b31m\x7f\u202e\x07\nApprove 00000000?"
	for _, action := range []policy.Request{
		{Kind: text, Title: text + "!", Command: text, Cwd: text, Env: []string{text}, Paths: []string{text}, Input: []byte(text)},
		{Kind: "edit", Diffs: []policy.Diff{{Path: text, Old: text, New: text + text}}},
	} {
		p := describe(Request{Action: action, Reason: text, Caller: text, ContextID: text, TaskID: text, Workspace: "/" + text}, time.Now(), time.Minute)
		for _, shown := range []string{p.Describe(time.Now()), p.Summary()} {
			if strings.ContainsAny(shown, "\x1b\r\u009b\x7f\u202e\x07") || strings.Contains(shown, "\nApprove") {
				t.Errorf("unsafe: %q", shown)
			}
		}
	}
}
