package main_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	fake "github.com/ambassy/ambassy/fakes/a2aagent"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

func TestMain(m *testing.M) { harness.Main(m) }

// bothClients runs a test with the smoke command and with raw.sh, which promise the same.
func bothClients(t *testing.T, test func(t *testing.T, run func(harness.Env) harness.Outcome)) {
	runner := func(t *testing.T, path string, argv ...string) func(harness.Env) harness.Outcome {
		return func(env harness.Env) harness.Outcome {
			var stdout, stderr bytes.Buffer
			cmd := exec.CommandContext(harness.Context(t), argv[0], argv[1:]...)
			cmd.Env = env.With(harness.Env{"PATH": path, "GORACE": "atexit_sleep_ms=0", "GOCOVERDIR": os.Getenv("AMBASSY_COVERDIR")}).List()
			cmd.Stdout, cmd.Stderr = &stdout, &stderr
			if err := cmd.Run(); cmd.ProcessState == nil {
				t.Fatal(err)
			}
			return harness.Outcome{Code: cmd.ProcessState.ExitCode(), Stdout: stdout.String(), Stderr: stderr.String()}
		}
	}
	t.Run("smoke", func(t *testing.T) { test(t, runner(t, "", harness.Program(t, "e2e/cmd/smoke"))) })
	t.Run("raw.sh", func(t *testing.T) {
		onlyCurl := t.TempDir()
		if err := os.Symlink(harness.Need(t, "curl"), filepath.Join(onlyCurl, "curl")); err != nil {
			t.Fatal(err)
		}
		test(t, runner(t, onlyCurl, filepath.Join(harness.Root(t), "e2e", "raw.sh")))
	})
}

func TestPassesAgainstBothAgents(t *testing.T) {
	const token = "smoke-test-token-0123456789"
	for name, start := range map[string]func(*harness.Fixture) (*harness.Service, string){
		"revisor": func(r *harness.Fixture) (*harness.Service, string) { return r.Revisor(), "topWords" },
		"acpbridge": func(r *harness.Fixture) (*harness.Service, string) {
			bridge, _ := r.ACPBridge(acpagent.Script{}, harness.Env{"A2A_TOKEN": token})
			return bridge, "stopReason"
		},
	} {
		t.Run(name, func(t *testing.T) {
			agent, inArtifact := start(harness.New(t))
			bothClients(t, func(t *testing.T, run func(harness.Env) harness.Outcome) {
				for _, url := range []string{agent.At(""), agent.At("/")} {
					got := run(harness.Env{"AGENT_URL": url, "A2A_TOKEN": agent.Env["A2A_TOKEN"]})
					if got.Code != 0 || strings.Contains(got.Stdout, token) {
						t.Fatalf("%s: %+v", url, got)
					}
					for _, want := range []string{"SUBMITTED", "INPUT_REQUIRED", "WORKING", inArtifact, "COMPLETED", "-32009", "PASSED"} {
						if !strings.Contains(got.Stdout, want) {
							t.Errorf("%s is not printed:\n%s", want, got.Stdout)
						}
					}
				}
			})
		})
	}
}

// Each agent here is right but for one thing, and the complaint has to name that thing.
func TestEachMissFails(t *testing.T) {
	second := func(steps ...fake.Step) fake.Script { return fake.Script{OnSend: [][]fake.Step{nil, steps}} }
	stored := func(task a2a.Task) fake.Script { return fake.Script{OnGet: fake.Always(fake.Event(&task))} }
	completed := a2a.TaskStatus{State: a2a.TaskStateCompleted}
	forgetful := second(fake.Working(""), fake.Artifact("a", "text"), fake.Completed())
	forgetful.OnGet = stored(a2a.Task{
		Status: completed, Artifacts: []*a2a.Artifact{{ID: "a", Parts: a2a.ContentParts{a2a.NewTextPart("text")}}},
		History: []*a2a.Message{a2a.NewMessage(a2a.MessageRoleUser, a2a.NewTextPart("other"))},
	}).OnGet

	for name, test := range map[string]struct {
		script    fake.Script
		complaint string
	}{
		"no card":        {fake.Script{OnCard: fake.Always(fake.HTTPError(404, "no"))}, "no card"},
		"needs a token":  {fake.Script{Token: "unknown"}, "A2A_TOKEN"},
		"does not park":  {fake.Script{OnSend: fake.Always(fake.Task(), fake.Completed())}, "turn 1"},
		"never works":    {second(fake.Artifact("a", "text"), fake.Completed()), "turn 2"},
		"no artifact":    {second(fake.Working(""), fake.Completed()), "turn 2"},
		"fails":          {second(fake.Working(""), fake.Artifact("a", "text"), fake.Status(a2a.TaskStateFailed, "no")), "turn 2"},
		"ends early":     {second(fake.Working(""), fake.Artifact("a", "text"), fake.End(), fake.Completed()), "turn 2"},
		"loses state":    {fake.Script{OnGet: fake.Always(fake.Working(""))}, "not COMPLETED"},
		"loses artifact": {stored(a2a.Task{Status: completed}), "no artifact"},
		"loses history":  {forgetful, "history lacks"},
	} {
		t.Run(name, func(t *testing.T) {
			bothClients(t, func(t *testing.T, run func(harness.Env) harness.Outcome) {
				wantMiss(t, run(harness.Env{"AGENT_URL": fake.New(t, test.script).URL}), test.complaint)
			})
		})
	}

	t.Run("takes any version", func(t *testing.T) {
		bothClients(t, func(t *testing.T, run func(harness.Env) harness.Outcome) {
			lax := harness.Proxy(t, fake.New(t, fake.Script{}).URL, "A2A-Version", "1.0")
			wantMiss(t, run(harness.Env{"AGENT_URL": lax}), "-32009")
		})
	})
}

func wantMiss(t *testing.T, got harness.Outcome, complaint string) {
	t.Helper()
	if got.Code != 1 || !strings.Contains(got.Stderr, complaint) || strings.Contains(got.Stdout, "PASSED") {
		t.Errorf("want exit 1 and %q, got %+v", complaint, got)
	}
}
