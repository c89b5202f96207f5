package realagent

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/ambassy/ambassy/e2e/internal/harness"
)

// Program gives the path of a pinned adapter or MCP client, such as "codex-acp" or "claude".
func Program(t harness.T, name string) string {
	t.Helper()
	harness.Check(t, checkIsolated())
	// No install script is run, so these two are taken from their platforms' packages.
	native := map[string]string{
		Claude:   "@anthropic-ai/claude-code-linux-" + strings.Replace(runtime.GOARCH, "amd64", "x64", 1) + "/claude",
		Opencode: "opencode-linux-" + strings.Replace(runtime.GOARCH, "amd64", "x64-baseline", 1) + "/bin/opencode",
	}
	path := filepath.Join(harness.Root(t), "e2e", "adapters", "node_modules", cmp.Or(native[name], ".bin/"+name))
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("%s is not installed; run `npm ci` in e2e/adapters, or `make test-adapters`", name)
	}
	return path
}
