package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/ambassy/ambassy/acpbridge/internal/api/admin"
	"github.com/ambassy/ambassy/acpbridge/internal/core/approval"
	"github.com/ambassy/ambassy/acpbridge/internal/policy"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// fixture is an approval queue on a real socket.
type fixture struct {
	t      *testing.T
	dir    string
	queue  *approval.Queue
	socket *admin.Socket
	client *admin.Client
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t, dir: t.TempDir()}
	f.client = admin.NewClient(f.dir)
	f.open()
	t.Cleanup(func() { _ = f.socket.Close() })
	return f
}

func (f *fixture) open() {
	f.queue = approval.NewQueue(time.Hour)
	var err error
	agents := []*admin.Agent{admin.NewAgent("claude", telemetry.NewStream(telemetry.Secrets{}), nil)}
	if f.socket, err = admin.Listen(f.t.Context(), f.dir, &admin.API{Agents: agents, Approvals: f.queue}, "claude"); err != nil {
		f.t.Fatal(err)
	}
}

// ask returns once a request to run the command is in the queue.
func (f *fixture) ask(command string) (id string, decision <-chan approval.Decision) {
	queue, decided := f.queue, make(chan approval.Decision, 1)
	_, changed := queue.Snapshot()
	go func() {
		decided <- queue.Ask(f.t.Context(), approval.Request{Action: policy.Request{Kind: "execute", Title: command, Command: command}})
	}()
	<-changed
	snapshot, _ := queue.Snapshot()
	return snapshot.Waiting[len(snapshot.Waiting)-1].ID, decided
}

func (f *fixture) watch(ctx context.Context, t terminal) error {
	return watchApprovals(ctx, f.client, t)
}

// screen is the operator's side of a watch.
type screen struct {
	t        *testing.T
	keyboard *io.PipeWriter
	writes   chan string
	unread   string
	ended    chan error
}

func (s *screen) Write(p []byte) (int, error) {
	s.writes <- string(p)
	return len(p), nil
}

func newScreen(t *testing.T, run func(context.Context, terminal) error) *screen {
	in, keyboard := io.Pipe()
	s := &screen{t: t, keyboard: keyboard, writes: make(chan string, 1000), ended: make(chan error, 1)}
	go func() { s.ended <- run(t.Context(), terminal{In: in, Out: s, Typed: true}) }()
	t.Cleanup(func() { _ = keyboard.Close() })
	return s
}

// expect reads up to want, and returns what came before it.
func (s *screen) expect(want string) string {
	s.t.Helper()
	for {
		if before, after, found := strings.Cut(s.unread, want); found {
			s.unread = after
			return before
		}
		select {
		case text := <-s.writes:
			s.unread += text
		case <-time.After(time.Minute):
			s.t.Fatalf("no %q in %q", want, s.unread)
		}
	}
}

func (s *screen) enter(line string) { fmt.Fprintln(s.keyboard, line) }

func TestWatchPromptsAsRequestsArrive(t *testing.T) {
	f := newFixture(t)
	s := newScreen(t, f.watch)
	s.expect("Watching")

	// A stray yes is not saved up for the next request.
	s.enter("y")
	s.expect("not taken for an answer")

	skipped, _ := f.ask("make one")
	second, denied := f.ask("make two")
	third, approved := f.ask("make three")
	s.expect("| make one")
	for _, unclear := range []string{"", "yes but not now"} {
		s.expect("Approve " + skipped)
		s.enter(unclear)
	}
	s.expect("Approve " + skipped)
	s.enter("s")
	s.expect("Approve " + second)
	s.enter("n too risky")
	s.expect("Approve " + third)
	s.enter("Y")
	s.expect("Approved " + third)
	s.enter("q")

	if d := <-denied; d.Reason != "the operator denied it: too risky" {
		t.Errorf("second: %+v", d)
	}
	if d := <-approved; !d.Allow() {
		t.Errorf("third: %+v", d)
	}
	if err := <-s.ended; err != nil {
		t.Error(err)
	}
	if queue, _ := f.queue.Snapshot(); len(queue.Waiting) != 1 || queue.Waiting[0].ID != skipped {
		t.Errorf("left waiting: %+v", queue.Waiting)
	}
}

// A request can go while the operator's finger is on its way to the key.
func TestYesForAWithdrawnRequestDoesNotApproveTheNext(t *testing.T) {
	f := newFixture(t)
	id, decided := f.ask("make clean")
	queue, _ := f.queue.Snapshot()
	var out strings.Builder
	w := &watcher{bridge: f.client, terminal: terminal{Out: &out, Typed: true}, shown: "withdrawn"}
	w.update(poll{waiting: queue.Waiting})
	w.showNext()
	w.takenAway = w.takenAway.Add(time.Hour) // however slow the machine

	w.answer(t.Context(), "y")
	if w.shown != id || !strings.Contains(out.String(), "withdrawn no longer waits") || !strings.Contains(out.String(), "Look at it again") {
		t.Fatalf("screen:\n%s", &out)
	}
	w.answer(t.Context(), "y")
	if d := <-decided; !d.Allow() {
		t.Errorf("after a second yes: %+v", d)
	}
}

func TestWatchOutlastsARestart(t *testing.T) {
	f := newFixture(t)
	s := newScreen(t, f.watch)
	s.expect("Watching")
	if err := f.socket.Close(); err != nil {
		t.Fatal(err)
	}
	s.expect("The bridge has gone")
	f.open()
	id, _ := f.ask("make")
	s.expect("Approve " + id)
}

func TestWatchTakesAnswersFromAPipe(t *testing.T) {
	f := newFixture(t)
	s := newScreen(t, func(ctx context.Context, c terminal) error {
		return f.watch(ctx, terminal{In: strings.NewReader("y\n"), Out: c.Out})
	})
	s.expect("Watching")
	if _, decided := f.ask("make"); !(<-decided).Allow() {
		t.Error("not approved")
	}
}

func TestWatchFailsWithNoBridge(t *testing.T) {
	err := watchApprovals(t.Context(), admin.NewClient(t.TempDir()), terminal{In: strings.NewReader(""), Out: io.Discard})
	if !errors.Is(err, admin.ErrNotRunning) {
		t.Errorf("err = %v", err)
	}
}

func TestStreamWritesEachRequestOnce(t *testing.T) {
	f := newFixture(t)
	s := newScreen(t, func(ctx context.Context, c terminal) error { return streamApprovals(ctx, f.client, c.Out) })
	for _, command := range []string{"one", "two \x1b[2K\r\u009b\x7f\u202e\a\U000e0041", "three"} {
		id, _ := f.ask(command)
		var p approval.Pending
		line := s.expect("\n")
		if strings.ContainsAny(line, "\x1b\r\u009b\x7f\u202e\a\U000e0041") {
			t.Errorf("not safe on a terminal: %q", line)
		}
		if err := json.Unmarshal([]byte(line), &p); err != nil || p.ID != id || p.Command != command {
			t.Errorf("got %+v, %v; want %q", p, err, command)
		}
	}
}
