package workspaces_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

// The agent is unconfined, so nothing but the bridge's own check stands in the way.
func TestAReadIsServedInsideTheWorkspaceOnly(t *testing.T) {
	outside := t.TempDir()
	must(t, os.WriteFile(filepath.Join(outside, "a"), []byte("secret"), 0o600))
	bridge, _ := harness.New(t).ACPBridge(acpagent.Script{}, harness.Env{"ACP_CONFINE": "off"})
	for path, want := range map[string]string{
		".mcp.json":                 "readable", // protected against writes only
		"in":                        "readable",
		"out/a":                     "outside the workspace",
		filepath.Join(outside, "a"): "outside the workspace",
	} {
		answer := bridge.A2A().Send(acpagent.Prompt(
			acpagent.Shell("echo readable >.mcp.json && ln -s .mcp.json in && ln -s '"+outside+"' out"),
			acpagent.ReadFile(path), acpagent.SayResult(),
		)).Want(completed).Answer()
		if !strings.Contains(answer, want) || strings.Contains(answer, "secret") {
			t.Errorf("reading %s gave %s, want %q", path, answer, want)
		}
	}
}
