package harness_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

func TestMain(m *testing.M) { harness.Main(m) }

// Every check for a leaked process rests on these answers being true both ways.
func TestFollowsAServerThroughKillAndRestart(t *testing.T) {
	server := harness.New(t).Start("fake-a2a-agent", nil)
	parked := server.A2A().Send("").Want(a2a.TaskStateInputRequired, "echo")
	turn := server.A2A().Send("hello", harness.ReplyTo(parked))
	if got := turn.Course(); got != "WORKING artifact COMPLETED" || turn.TaskID != parked.TaskID {
		t.Fatalf("the reply went %q in task %s", got, turn.TaskID)
	}

	first := server.PID()
	if !harness.Alive(first) || !isDescendant(first) {
		t.Fatalf("the running process %d is not seen", first)
	}
	server.Kill()
	if harness.Alive(first) || isDescendant(first) || server.Wait() != -1 {
		t.Fatalf("the killed process %d is still seen", first)
	}
	server.Restart()
	server.A2A().Send("again").Want(a2a.TaskStateCompleted)
}

func isDescendant(pid int) bool { return slices.Contains(harness.Descendants(os.Getpid()), pid) }

// A server that dies at start must fail the wait at once, with its own words.
func TestFailedStartGivesTheNarration(t *testing.T) {
	err := harness.Run(t.Context(), func(r *harness.Runner) {
		harness.New(r).Start("fake-a2a-agent", nil, "-script", "missing.json")
	})
	if err == nil || !strings.Contains(err.Error(), "exit status 2") || !strings.Contains(err.Error(), "missing.json") {
		t.Fatalf("got %v", err)
	}
}

func TestProgramsGetNothingOfOurEnvironmentButPath(t *testing.T) {
	t.Setenv("A2A_TOKEN", "the developer's own")
	r := harness.New(t)
	agent := r.FakeAgent(acpagent.Script{})
	if outcome := r.Run("fake-acp-agent", harness.Env{"ENV_FILE": ""}, agent.Argv()[1:]...); outcome.Code != 0 {
		t.Fatalf("%+v", outcome)
	}
	start := agent.Record().Starts()[0]
	for name, want := range map[string]string{"HOME": r.Home, "A2A_TOKEN": "", "ENV_FILE": ""} {
		if got, set := start.Getenv(name); got != want || set != (want != "") {
			t.Errorf("%s = %q (set: %v), want %q", name, got, set, want)
		}
	}
}

// A command's exit code and its clearing up rest on this.
func TestARunnerEndsTheWorkAndStillCleansUp(t *testing.T) {
	var done []string
	err := harness.Run(t.Context(), func(r *harness.Runner) {
		r.Cleanup(func() { done = append(done, "older") })
		r.Cleanup(func() { done = append(done, "newer"); r.Fatalf("third") })
		r.Errorf("first")
		r.Fatalf("second")
		done = append(done, "went on")
	})
	if err == nil || err.Error() != "first\nsecond\nthird" || !slices.Equal(done, []string{"newer", "older"}) {
		t.Errorf("got the error %q after %q", err, done)
	}
}

func TestACrashOrABadExitFailsTheTest(t *testing.T) {
	for script, want := range map[string]string{
		"echo 'panic: x' >&2; trap 'exit 0' TERM": "narrated a panic", "trap 'exit 3' TERM": "exit status 3",
	} {
		err := harness.Run(t.Context(), func(r *harness.Runner) {
			harness.New(r).Launch("/bin/sh", nil, "-c", script+"; echo up >&2; for i in $(seq 900); do sleep 0.1; done").AwaitStderr("up")
		})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", script, err, want)
		}
	}
}
