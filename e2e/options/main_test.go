// Package options checks a conversation's options over A2A, with the scripted agent behind the built bridge.
package options

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

func TestMain(m *testing.M) { harness.Main(m) }

const (
	completed = a2a.TaskStateCompleted
	rejected  = a2a.TaskStateRejected
	parked    = a2a.TaskStateInputRequired
)

type given = harness.Options

var confined = harness.Env{"ACP_CONFINE": "require"}

// setup is a bridge whose ACP_REPOS is a folder with the repositories app and lib.
type setup struct {
	*harness.Fixture
	t      *testing.T
	src    string
	bridge *harness.Service
	agent  *harness.Agent
}

func newSetup(t *testing.T, env ...harness.Env) *setup {
	t.Helper()
	harness.Need(t, "git")
	s := &setup{Fixture: harness.New(t), t: t}
	s.src = filepath.Join(s.Dir, "src")
	s.repository("src/app")
	s.repository("src/team/lib")
	s.bridge, s.agent = s.ACPBridge(acpagent.Script{
		Steering: true,
		Models:   []string{"usual", "large", "plain"}, Efforts: map[string][]string{"usual": {"low", "high"}, "large": {"low", "high", "max"}},
	}, harness.Env{"ACP_REPOS": s.src}.With(env...))
	s.bridge.AwaitReady()
	return s
}

// repository makes one whose file "name" says its name: as the tag v1 has it, and then with "edited".
func (s *setup) repository(path string) {
	s.t.Helper()
	harness.Check(s.t, os.MkdirAll(filepath.Join(s.Dir, path, "sub"), 0o700))
	s.shell(path, `git init -q; basename "$PWD" >name; echo x >sub/file; git add .; git -c user.name=t -c user.email=t@localhost -c maintenance.auto=false commit -qm first
		git tag v1; echo edited >>name`)
}

func (s *setup) shell(dir, script string) {
	s.t.Helper()
	cmd := exec.CommandContext(harness.Context(s.t), "sh", "-ec", script)
	cmd.Dir, cmd.Env = filepath.Join(s.Dir, dir), s.Env().List()
	if out, err := cmd.CombinedOutput(); err != nil {
		s.t.Fatalf("%s: %v\n%s", script, err, out)
	}
}

func (s *setup) send(context string, o given, steps ...acpagent.Step) *harness.Turn {
	s.t.Helper()
	return s.bridge.A2A().Send(acpagent.Prompt(append(steps, acpagent.Mark("prompted"))...), harness.InContext(context), harness.WithOptions(o))
}

// run has the agent run a line of sh, and returns the words of its output.
func (s *setup) run(context string, o given, line string) string {
	s.t.Helper()
	return strings.Join(strings.Fields(s.send(context, o, acpagent.Shell(line), acpagent.SayResult()).Want(completed).Answer()), " ")
}

// wantRefused requires that a message is rejected with the phrases, and never reaches the agent.
func (s *setup) wantRefused(context string, o given, phrases ...string) *harness.Turn {
	s.t.Helper()
	before := len(s.agent.Record().Marks("prompted"))
	turn := s.send(context, o).Want(rejected, phrases...)
	if len(s.agent.Record().Marks("prompted")) != before {
		s.t.Errorf("the agent was prompted with %v", o)
	}
	return turn
}

func equal(t *testing.T, what, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %q, want %q", what, got, want)
	}
}
