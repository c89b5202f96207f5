package pool

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
)

// permitLog asks for permits by name, and notes the order of the grants. A name's first letter is its caller.
type permitLog struct {
	pool    *Pool
	permits map[string]*Permit
	granted chan string
}

func newPermitLog(t *testing.T, size, callers int) *permitLog {
	return &permitLog{New(t.Context(), Config{Slots: NewSlots(size, callers)}), map[string]*Permit{}, make(chan string, 100)}
}

func (l *permitLog) ask(ctx context.Context, names ...string) {
	for _, name := range names {
		if l.permits[name] == nil {
			l.permits[name] = l.pool.NewPermit(name[:1])
		}
		permit := l.permits[name]
		go func() {
			if permit.Await(ctx, func(int) func() { return func() {} }) == nil {
				l.granted <- name
			}
		}()
		synctest.Wait()
	}
}

func (l *permitLog) release(names ...string) {
	for _, name := range names {
		l.permits[name].Release()
		synctest.Wait()
	}
}

func (l *permitLog) want(t *testing.T, want string) {
	t.Helper()
	var got []string
	for len(l.granted) > 0 {
		got = append(got, <-l.granted)
	}
	if strings.Join(got, " ") != want {
		t.Fatalf("granted %q, want %q", got, want)
	}
}

func TestTheOnlyCallerGetsEveryPermitInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newPermitLog(t, 2, 1)
		l.ask(t.Context(), "a1", "a2", "a3", "a4")
		l.ask(t.Context(), "a2") // its next turn keeps its adapter
		l.release("a1")
		l.want(t, "a1 a2 a2 a3")
	})
}

func TestBusyCallersEndUpWithEqualNumbers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newPermitLog(t, 4, 2)
		l.ask(t.Context(), "a1", "a2", "a3", "a4", "a5", "b1", "b2", "b3")
		l.want(t, "a1 a2 a3 b1")
		l.release("a1", "a2", "b1")
		l.want(t, "b2 a4 b3")
	})
}

func TestCallersTakeTurnsWithOnePermit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newPermitLog(t, 1, 3)
		l.ask(t.Context(), "a1", "a2", "b1", "b2")
		l.release("a1")
		l.ask(t.Context(), "c1")
		l.release("b1", "c1", "a2")
		l.want(t, "a1 b1 c1 a2 b2")
	})
}

func TestAWaitThatIsGivenUpHoldsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newPermitLog(t, 1, 1)
		impatient, giveUp := context.WithCancel(t.Context())
		l.ask(t.Context(), "a1")
		l.ask(impatient, "a2")
		l.ask(t.Context(), "a3")
		giveUp()
		synctest.Wait()
		if waiting := l.pool.Waiting(); waiting != 1 {
			t.Errorf("%d wait, want 1", waiting)
		}
		l.release("a1")
		l.want(t, "a1 a3")
	})
}
