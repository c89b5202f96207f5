// Package setup_test follows a user from a fresh install to a first patch, with no server started by hand.
package setup_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/e2e/internal/machine"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

func TestMain(m *testing.M) { harness.Main(m) }

var (
	claudeKey = harness.Env{"ANTHROPIC_API_KEY": "dummy-key-for-claude"}
	codexKey  = harness.Env{"OPENAI_API_KEY": "dummy-key-for-codex"}
)

func newMachine(t *testing.T) *machine.Machine {
	t.Helper()
	harness.Need(t, "git")
	t.Parallel()
	return machine.New(t, "my go's bin", acpagent.Script{}, acpagent.Script{})
}

func stateDir(m *machine.Machine) string { return filepath.Join(m.Home, ".local", "state", "ambassy") }

// bridgePID gives the process that serves the port, or 0.
func bridgePID(m *machine.Machine) int {
	pid, _ := strconv.Atoi(strings.TrimSpace(m.Read(filepath.Join(stateDir(m), "listeners", "127.0.0.1-"+m.Shell["PORT"]))))
	return pid
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func mentions(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("no %q in:\n%s", phrase, text)
		}
	}
}

func lacks(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if strings.Contains(text, phrase) {
			t.Errorf("%q is in:\n%s", phrase, text)
		}
	}
}
