package approval

import (
	"context"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/ambassy/ambassy/acpbridge/internal/api/admin"
	"github.com/ambassy/ambassy/acpbridge/internal/policy"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func running(command string) Request {
	return Request{
		Action: policy.Request{Kind: "execute", Title: command, Command: command},
		Reason: "ACP_ALLOW_EXECUTE is false", Caller: "alice", ContextID: "c1", TaskID: "t1", Workspace: "/w",
	}
}

// office is a desk on a real socket.
type office struct {
	t      *testing.T
	dir    string
	desk   *Desk
	server *admin.Server
	client *Client
}

func newOffice(t *testing.T) *office {
	o := &office{t: t, dir: t.TempDir()}
	o.client = NewClient(o.dir)
	o.open()
	t.Cleanup(func() { _ = o.server.Close() })
	return o
}

func (o *office) open() {
	server, err := admin.Listen(o.dir)
	if err != nil {
		o.t.Fatal(err)
	}
	o.server, o.desk = server, NewDesk(time.Hour)
	o.desk.Register(server)
}

// ask returns once the request is on the desk.
func (o *office) ask(ctx context.Context, request Request) (id string, decision <-chan Decision) {
	ids, decided := make(chan string, 1), make(chan Decision, 1)
	var once sync.Once
	request.Waiting = func(id, _ string) { once.Do(func() { ids <- id }) }
	desk := o.desk
	go func() { decided <- desk.Ask(ctx, request) }()
	return <-ids, decided
}

func TestOperatorSettlesOneRequestAndLeavesTheOther(t *testing.T) {
	o := newOffice(t)
	first, approved := o.ask(t.Context(), running("make"))
	second, denied := o.ask(t.Context(), running("make clean"))

	queue, err := o.client.Queue(t.Context(), 0)
	if err != nil || len(queue.Waiting) != 2 || queue.Waiting[0].ID != first || queue.Waiting[1].Command != "make clean" {
		t.Fatalf("queue = %+v, %v", queue, err)
	}
	if p, err := o.client.Deny(t.Context(), second, "not on a Friday"); err != nil || p.Command != "make clean" {
		t.Fatalf("deny = %+v, %v", p, err)
	}
	if d := <-denied; d.Allow() || d.Outcome != Denied || !strings.Contains(d.Reason, "not on a Friday") {
		t.Errorf("denied: %+v", d)
	}
	if _, err := o.client.Approve(t.Context(), second); err == nil || !strings.Contains(err.Error(), "acpbridge approvals") {
		t.Errorf("approving what was denied: %v", err)
	}
	if _, err := o.client.Approve(t.Context(), first); err != nil {
		t.Fatal(err)
	}
	if d := <-approved; !d.Allow() || d.ID != first {
		t.Errorf("approved: %+v", d)
	}
}

func TestTimeoutDeniesAfterReminders(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		desk, request, start := NewDesk(40*time.Second), running("make\x1b[2J"), time.Now()
		var said []string
		request.Waiting = func(_, status string) { said = append(said, status) }

		d := desk.Ask(t.Context(), request)
		if d.Allow() || d.Outcome != TimedOut || time.Since(start) != 40*time.Second {
			t.Errorf("after %s: %+v", time.Since(start), d)
		}
		if !strings.Contains(d.Reason, "ACP_APPROVAL_TIMEOUT_MS") || !strings.Contains(d.Reason, request.Reason) {
			t.Errorf("reason = %q", d.Reason)
		}
		if len(said) != 3 || said[2] != `Waiting for the operator's approval (10s left): execute: make\x1b[2J` {
			t.Errorf("said %q", said)
		}
		if queue, _ := desk.snapshot(); len(queue.Waiting) != 0 {
			t.Errorf("still listed: %+v", queue)
		}
	})
}

// An approval that loses the race with a cancel must fail, or the operator would
// believe in something that did not happen.
func TestCancelWithdraws(t *testing.T) {
	o := newOffice(t)
	for range 50 {
		ctx, cancel := context.WithCancel(t.Context())
		id, decided := o.ask(ctx, running("make"))
		cancel()
		if _, ok := o.desk.settle(id, Approved, ""); ok {
			t.Fatal("approved after the cancel")
		}
		if d := <-decided; d.Outcome != Withdrawn {
			t.Fatalf("decision = %+v", d)
		}
	}
}

func TestFloodIsTurnedAway(t *testing.T) {
	o := newOffice(t)
	for range maxWaiting {
		o.ask(t.Context(), running("make"))
	}
	if d := o.desk.Ask(t.Context(), running("one more")); d.Outcome != Denied || d.ID != "" {
		t.Errorf("decision = %+v", d)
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
		var asJSON strings.Builder
		if err := WriteJSON(&asJSON, p); err != nil {
			t.Fatal(err)
		}
		for _, shown := range []string{p.Describe(time.Now()), p.Summary(), asJSON.String()} {
			if strings.ContainsAny(shown, "\x1b\r\u009b\x7f\u202e\x07") || strings.Contains(shown, "\nApprove") {
				t.Errorf("unsafe: %q", shown)
			}
		}
	}
}
