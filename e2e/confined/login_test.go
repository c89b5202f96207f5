package confined

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/ambassy/ambassy/e2e/internal/harness"
)

// The script stands in for Codex's login command, and leaves what that leaves.
func TestLoginCommand(t *testing.T) {
	r := harness.New(t)
	script := filepath.Join(r.Dir, "adapter")
	put(t, script, "#!/bin/sh\n[ \"$*\" = 'cli login --device-auth' ] && echo '{\"tokens\":{}}' > \"$CODEX_HOME/auth.json\"\n")
	for _, step := range []struct {
		agent, args string
		code        int
		says        string
	}{
		{"codex", "login stray", 2, "go after --"},
		{"codex", "login", 1, "did not finish"},
		{"codex", "login -- --device-auth", 0, "a subscription (from `acpbridge login`)"},
		{"codex", "login --forget", 0, "none found"},
		{"custom", "login", 1, "ACP_CONFINE_WRITE"},
	} {
		env := harness.Env{"ACP_AGENT": step.agent, "ACP_COMMAND": script, "ACP_CONFINE": "off"}
		if step.agent == "custom" {
			env["ACP_MODE"] = "none"
		}
		if out := r.Run("acpbridge", env, strings.Fields(step.args)...); out.Code != step.code || !strings.Contains(out.Stderr, step.says) {
			t.Errorf("%s: got %+v, want exit %d and %q", step.args, out, step.code, step.says)
		}
	}
}
