package keeper

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func shell(t *testing.T, script string) *Process {
	t.Helper()
	p, err := Start(t.Context(), Command{Argv: []string{"sh", "-c", script}, Env: []string{"PATH=" + os.Getenv("PATH")}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { p.Kill(); p.Close() })
	return p
}

func readPID(t *testing.T, r io.Reader) (pid int) {
	t.Helper()
	if _, err := fmt.Fscanln(bufio.NewReader(r), &pid); err != nil {
		t.Fatal(err)
	}
	return pid
}

func alive(pid int) bool { return syscall.Kill(pid, 0) == nil }

func TestStopKillsExactlyAtTheGrace(t *testing.T) {
	const grace = 5 * time.Second
	keeper := shell(t, "exec sleep 600").keeper // gets only a SIGCONT: the orders go into a pipe of the test's
	theirs, orders, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer theirs.Close()
	synctest.Test(t, func(t *testing.T) {
		p := &Process{keeper: keeper, orders: orders, gone: make(chan struct{})}
		defer close(p.gone)
		killedAfter := func(d time.Duration) bool {
			time.Sleep(d)
			synctest.Wait()
			_, err := orders.Stat()
			return err != nil
		}
		go p.Stop(t.Context(), grace)
		if early, onTime := killedAfter(grace-1), killedAfter(1); early || !onTime {
			t.Errorf("killed before the grace: %v, at the grace: %v", early, onTime)
		}
	})
	_ = orders.Close()
	if sent, _ := io.ReadAll(theirs); string(sent) != string(orderTerm) {
		t.Errorf("the orders were %q, want one for SIGTERM", sent)
	}
}

func TestStopEndsAWillingCommandWithSIGTERM(t *testing.T) {
	p := shell(t, "echo $$; exec sleep 600")
	pid := readPID(t, p.Stdout)
	p.Stop(t.Context(), time.Hour)
	if got := p.Exit().Signal; got != "SIGTERM" || alive(pid) || pid != p.PID() {
		t.Errorf("signal %q, alive %v, pid %d reported as %d", got, alive(pid), pid, p.PID())
	}
}

func TestStopReachesAnOrphanThatIgnoresSIGTERM(t *testing.T) {
	p := shell(t, `(trap '' TERM; sleep 600 & echo $!; sleep 1)`)
	orphan := readPID(t, p.Stdout)
	if exit := p.Exit(); exit != (Exit{}) || !alive(orphan) {
		t.Fatalf("the command ended with %v, and its orphan is alive: %v", exit, alive(orphan))
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	p.Stop(cancelled, time.Hour)
	if alive(orphan) {
		t.Error("the orphan survived")
	}
}

// A background child keeps the pipe open, which must not hide the command's end.
func TestOutputEndsWithTheCommand(t *testing.T) {
	p := shell(t, "sleep 600 & echo one; echo two >&2; exit 3")
	exit := p.Exit()
	out, err := io.ReadAll(p.Stdout)
	if string(out) != "one\ntwo\n" || err != nil || exit.Code != 3 {
		t.Errorf("output %q, %v, %v", out, err, exit)
	}
}

func TestStartNamesWhatWentWrong(t *testing.T) {
	for want, spec := range map[string]Command{
		"no-such-program": {Argv: []string{"no-such-program"}},
		"no-such-folder":  {Argv: []string{"/bin/sh"}, Dir: "/no-such-folder"},
	} {
		if _, err := Start(t.Context(), spec); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestTailCutsOnACharacterBoundary(t *testing.T) {
	tail := NewTail(7)
	for range 100 {
		_, _ = tail.Write([]byte("日本"))
	}
	if text, cut := tail.Text(); text != "日本" || !cut {
		t.Errorf("got %q, cut %v", text, cut)
	}
}
