package acpagent

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/renameio/v2/maybe"
)

const (
	reexecArg  = "__fake-acp-agent"
	gatePrefix = "gate-"
)

// RunIfAsked makes this process the agent, if an [Agent] from [New] started it.
// Otherwise it returns. Call it first in TestMain.
func RunIfAsked() {
	if len(os.Args) > 1 && os.Args[1] == reexecArg {
		Main(os.Args[2:])
	}
}

// Agent is a script on disk, ready to be started any number of times by the
// code under test, and the test's view of what those processes do.
type Agent struct {
	// Dir holds the script and the record.
	Dir     string
	program []string
	script  Script
}

// New prepares an agent in a temporary folder. Its program is the test binary,
// whose TestMain must call [RunIfAsked].
func New(t testing.TB, script Script) *Agent {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatalf("find the test binary: %v", err)
	}
	agent, err := Prepare(t.TempDir(), script, self, reexecArg)
	if err != nil {
		t.Fatalf("prepare the scripted ACP agent: %v", err)
	}
	return agent
}

// Prepare prepares an agent in a folder. The program is the path of
// fake-acp-agent, or the words of another command that calls [Main].
func Prepare(dir string, script Script, program ...string) (*Agent, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	agent := &Agent{Dir: dir, program: program}
	return agent, agent.Rewrite(script)
}

// Rewrite replaces the script for the processes that start from now on.
func (a *Agent) Rewrite(script Script) error {
	script.Dir = a.Dir
	a.script = script
	return maybe.WriteFile(a.scriptPath(), mustJSON(script), 0o600)
}

func (a *Agent) scriptPath() string { return filepath.Join(a.Dir, "script.json") }

// Argv is the command that starts the agent.
func (a *Agent) Argv() []string {
	return append(append([]string{}, a.program...), "-script", a.scriptPath())
}

// Command is [Agent.Argv] as one line of shell-style words.
func (a *Agent) Command() string { return shellWords(a.Argv()) }

// InlineCommand is like [Agent.Command] with the script in the line itself, for
// an agent that will be confined and cannot see Dir.
func (a *Agent) InlineCommand() string {
	return shellWords(append(append([]string{}, a.program...), "-json", string(mustJSON(a.script))))
}

func shellWords(argv []string) string {
	var words []string
	for _, arg := range argv {
		words = append(words, "'"+strings.ReplaceAll(arg, "'", `'\''`)+"'")
	}
	return strings.Join(words, " ")
}

// Open opens a gate, releasing the [Wait] steps that name it, now or later.
func (a *Agent) Open(gate string) error {
	return os.WriteFile(filepath.Join(a.Dir, gatePrefix+gate), nil, 0o600)
}

// Record reads the record so far.
func (a *Agent) Record() (Record, error) { return ReadRecord(a.Dir) }

// Await waits until the record satisfies done, and gives it.
func (a *Agent) Await(ctx context.Context, done func(Record) bool) (Record, error) {
	for {
		record, err := a.Record()
		if err != nil || done(record) {
			return record, err
		}
		if ctx.Err() != nil {
			return record, fmt.Errorf("waiting on the agent's record of %d entries: %w", len(record), context.Cause(ctx))
		}
		pause(ctx.Done(), pollInterval)
	}
}

// AwaitMark waits until a [Mark] step with this text has run.
func (a *Agent) AwaitMark(ctx context.Context, text string) (Record, error) {
	return a.Await(ctx, func(r Record) bool { return len(r.Marks(text)) > 0 })
}
