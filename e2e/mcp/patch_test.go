package mcp

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

// The patches are large enough to cross the wire in several appended parts: as
// text when they are UTF-8, as bytes when they are not.
func TestPatchAppliesByteForByte(t *testing.T) {
	program := harness.Need(t, "git")
	for name, word := range map[string]string{"UTF-8": "naïve 語", "Latin-1": "caf\xe9"} {
		t.Run(name, func(t *testing.T) {
			r, repo := harness.New(t), t.TempDir()
			git := func(stdin string, args ...string) {
				t.Helper()
				cmd := exec.CommandContext(harness.Context(t), program, append([]string{"-c", "user.name=t", "-c", "user.email=t@a.test"}, args...)...)
				cmd.Dir, cmd.Env, cmd.Stdin = repo, r.Env().List(), strings.NewReader(stdin)
				if output, err := cmd.CombinedOutput(); err != nil {
					t.Fatalf("git %v: %v\n%.1000s", args, err, output)
				}
			}
			git("", "init", "-q")
			git("", "commit", "-q", "--allow-empty", "-m", "start")

			var large bytes.Buffer
			for i := 0; large.Len() < 3<<19; i++ {
				fmt.Fprintf(&large, "%d %s \x1b[1m %s\r\n", i, word, strings.Repeat("x", 200))
			}
			files := map[string][]byte{"large.txt": append(large.Bytes(), "no final newline"...), "binary.bin": {0, 1, 0xff, 0}}
			var steps []acpagent.Step
			for name, content := range files {
				steps = append(steps, acpagent.PutBytes(name, content))
			}
			bridge, _ := r.ACPBridge(acpagent.Script{}, harness.Env{"ACP_REPO": repo})
			env := harness.Env{"A2A_URL": bridge.URL}

			ask := r.Command("mcpbridge", env, "ask", "--artifact", "changes.patch", "--request-id", "edit")
			ask.Stdin = strings.NewReader(acpagent.Prompt(steps...))
			streamed, err := ask.Output()
			if err != nil {
				t.Fatal(err)
			}
			var found struct{ TaskID string }
			if err := json.Unmarshal([]byte(r.Run("mcpbridge", env, "task", "--request-id", "edit", "--json").Stdout), &found); err != nil {
				t.Fatal(err)
			}
			read := r.Run("mcpbridge", env, "task", found.TaskID, "--artifact", "changes.patch")
			if read.Code != 0 || read.Stdout != string(streamed) {
				t.Fatalf("exit code %d; %d bytes read and %d streamed\n%s", read.Code, len(read.Stdout), len(streamed), read.Stderr)
			}
			git(read.Stdout, "apply", "--whitespace=nowarn")
			for name, want := range files {
				if got, err := os.ReadFile(filepath.Join(repo, name)); err != nil || !bytes.Equal(got, want) {
					t.Errorf("%s has %d bytes, want %d: %v", name, len(got), len(want), err)
				}
			}
		})
	}
}
