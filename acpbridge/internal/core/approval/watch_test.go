package approval

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/ambassy/ambassy/acpbridge/internal/api/admin"
)

// screen is the operator's side of a Watch.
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

func newScreen(t *testing.T, run func(context.Context, Console) error) *screen {
	in, keyboard := io.Pipe()
	s := &screen{t: t, keyboard: keyboard, writes: make(chan string, 1000), ended: make(chan error, 1)}
	go func() { s.ended <- run(t.Context(), Console{In: in, Out: s, Typed: true}) }()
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
	o := newOffice(t)
	s := newScreen(t, o.client.Watch)
	s.expect("Watching")

	// A stray yes is not saved up for the next request.
	s.enter("y")
	s.expect("not taken for an answer")

	skipped, _ := o.ask(t.Context(), running("make one"))
	second, denied := o.ask(t.Context(), running("make two"))
	third, approved := o.ask(t.Context(), running("make three"))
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
	if queue, _ := o.desk.snapshot(); len(queue.Waiting) != 1 || queue.Waiting[0].ID != skipped {
		t.Errorf("left waiting: %+v", queue.Waiting)
	}
}

// A request can go while the operator's finger is on its way to the key.
func TestYesForAWithdrawnRequestDoesNotApproveTheNext(t *testing.T) {
	o := newOffice(t)
	id, decided := o.ask(t.Context(), running("make clean"))
	queue, _ := o.desk.snapshot()
	var out strings.Builder
	w := &watcher{client: o.client, Console: Console{Out: &out, Typed: true}, shown: "withdrawn"}
	w.update(news{waiting: queue.Waiting})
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
	o := newOffice(t)
	s := newScreen(t, o.client.Watch)
	s.expect("Watching")
	if err := o.server.Close(); err != nil {
		t.Fatal(err)
	}
	s.expect("The bridge has gone")
	o.open()
	id, _ := o.ask(t.Context(), running("make"))
	s.expect("Approve " + id)
}

func TestWatchTakesAnswersFromAPipe(t *testing.T) {
	o := newOffice(t)
	s := newScreen(t, func(ctx context.Context, c Console) error {
		return o.client.Watch(ctx, Console{In: strings.NewReader("y\n"), Out: c.Out})
	})
	s.expect("Watching")
	if _, decided := o.ask(t.Context(), running("make")); !(<-decided).Allow() {
		t.Error("not approved")
	}
}

func TestWatchFailsWithNoBridge(t *testing.T) {
	err := NewClient(t.TempDir()).Watch(t.Context(), Console{In: strings.NewReader(""), Out: io.Discard})
	if !errors.Is(err, admin.ErrNotRunning) {
		t.Errorf("err = %v", err)
	}
}

func TestStreamWritesEachRequestOnce(t *testing.T) {
	o := newOffice(t)
	s := newScreen(t, func(ctx context.Context, c Console) error { return o.client.Stream(ctx, c.Out) })
	for _, command := range []string{"one", "two \u009b\U000e0041", "three"} {
		id, _ := o.ask(t.Context(), running(command))
		var p Pending
		if err := json.Unmarshal([]byte(s.expect("\n")), &p); err != nil || p.ID != id || p.Command != command {
			t.Errorf("got %+v, %v; want %q", p, err, command)
		}
	}
}
