// Package harness builds Ambassy's programs, starts them apart from the machine's
// own settings, and talks to them over their protocols.
//
//	func TestMain(m *testing.M) { harness.Main(m) }
//
//	func TestEcho(t *testing.T) {
//		bridge, _ := harness.New(t).ACPBridge(acpagent.Script{})
//		turn := bridge.A2A().Send("hello").Want(a2a.TaskStateCompleted)
//		…
//	}
//
// What returns no error ends the test on failure, and so belongs on the test's
// goroutine. A command gets the same from [Run].
//
// The go command does not see that a test depends on the programs that it
// builds, so pass -count=1 after changing one.
package harness

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"testing"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// Patience bounds each wait. It is long because it only has to tell a hang from
// an overloaded machine.
const Patience = 90 * time.Second

// T is a test, or a command's [Runner].
type T interface {
	Helper()
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
	Cleanup(func())
	Context() context.Context
}

// Main runs a package's tests and then removes the programs that they built.
// Every package that uses the harness calls it from TestMain.
func Main(m *testing.M) {
	if err := Run(context.Background(), func(t *Runner) { Build(t, nil); m.Run() }); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// Check ends the test if there is an error.
func Check(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// Need gives the path of a tool. Without the tool the test is skipped, or fails in CI.
func Need(t testing.TB, tool string) string {
	t.Helper()
	path, err := exec.LookPath(tool)
	if err != nil {
		Lacking(t, tool+" is not on PATH")
	}
	return path
}

// NeedConfinement skips a test where bubblewrap does not work, or fails it in CI on Linux.
func NeedConfinement(t testing.TB) {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("confinement needs Linux")
	}
	probe := exec.CommandContext(t.Context(), Need(t, "bwrap"), "--unshare-user", "--unshare-pid", "--ro-bind", "/", "/", "--proc", "/proc", "true")
	if out, err := probe.CombinedOutput(); err != nil {
		Lacking(t, fmt.Sprintf("bubblewrap does not work here: %s", out))
	}
}

// Lacking skips a test that this machine cannot run, or fails it in CI.
func Lacking(t testing.TB, why string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("%s, and CI may not skip a test", why)
	}
	t.Skip(why)
}

// Context gives a context that ends after [Patience], or with the test.
func Context(t T) context.Context {
	parent := t.Context()
	if _, isTest := t.(testing.TB); isTest {
		parent = context.WithoutCancel(parent) // a test's own ends before its clean-ups, which wait too
	}
	ctx, cancel := context.WithTimeout(parent, Patience)
	t.Cleanup(cancel)
	return ctx
}

// Eventually waits for a condition that sends no event, such as a line in a file.
func Eventually(t T, what string, holds func() bool) {
	t.Helper()
	if err := Poll(Context(t), holds); err != nil {
		t.Fatalf("waiting until %s: %v", what, err)
	}
}

var errNotYet = errors.New("not yet")

// Poll is [Eventually] for any goroutine.
func Poll(ctx context.Context, holds func() bool) error {
	pauses := &backoff.ExponentialBackOff{InitialInterval: 200 * time.Microsecond, Multiplier: 1.125, MaxInterval: 20 * time.Millisecond}
	_, err := backoff.Retry(ctx, func() (bool, error) {
		if !holds() {
			return false, errNotYet
		}
		return true, nil
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(0))
	return err
}
