// Package realagent runs the real ACP adapters with no account: from the pinned
// packages in e2e/adapters, with a temporary home and a dummy key, against the fake
// model, in a network namespace that has only loopback.
package realagent

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/ambassy/ambassy/e2e/internal/harness"
)

// The values of ACP_AGENT.
const (
	Claude   = "claude"
	Codex    = "codex"
	Gemini   = "gemini"
	Opencode = "opencode"
)

// Key is the dummy API key that every agent is given.
const Key = "dummy-key-for-the-fake-model"

// What [Isolate] sets up in place of the internet. A server that listens on every address is all of them.
const (
	HostAddress   = "198.51.100.7"
	HostName      = "host.test"     // at HostAddress
	OtherHostName = "other.test"    // there too
	LoopbackName  = "loopback.test" // at 127.0.0.1
)

// Env returns the settings with which acpbridge starts the real agent against
// the fake model at modelURL, with no warm spare. It fails unless [Isolate] has been
// called, so that no adapter can reach a real service.
func Env(t harness.T, agent, modelURL string) harness.Env {
	t.Helper()
	harness.Check(t, checkIsolated())
	own, ok := map[string]harness.Env{
		Claude: {"ANTHROPIC_BASE_URL": modelURL, "ANTHROPIC_API_KEY": Key, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"},
		Codex:  {"OPENAI_BASE_URL": modelURL + "/v1", "OPENAI_API_KEY": Key},
		// With no model named, Gemini first asks one which to use.
		Gemini: {"GOOGLE_GEMINI_BASE_URL": modelURL, "GEMINI_API_KEY": Key, "GEMINI_MODEL": "gemini-2.5-flash"},
		Opencode: {"ANTHROPIC_API_KEY": Key, "OPENCODE_DISABLE_MODELS_FETCH": "1", "OPENCODE_CONFIG_CONTENT": fmt.Sprintf(
			`{"model":"anthropic/claude-sonnet-4-5","provider":{"anthropic":{"options":{"baseURL":%q}}}}`, modelURL+"/v1")},
	}[agent]
	if !ok {
		t.Fatalf("there is no real adapter named %q", agent)
	}
	return own.With(harness.Env{"ACP_AGENT": agent, "PATH": searchPath(t), "ACP_CONFINE": "", "ACP_WARM": "0"})
}

func checkIsolated() error {
	interfaces, err := net.Interfaces()
	if err != nil {
		return err
	}
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 {
			return fmt.Errorf("the network interface %s is up; call realagent.Isolate before starting a real adapter", i.Name)
		}
	}
	return nil
}

func searchPath(t harness.T) string {
	t.Helper()
	modules := filepath.Join(harness.Root(t), "e2e", "adapters", "node_modules")
	if _, err := os.Stat(filepath.Join(modules, ".bin")); err != nil {
		t.Fatalf("the adapters are not installed; run `npm ci` in e2e/adapters, or `make test-adapters`")
	}
	// No install script is run, so opencode's program is taken from its platform's package.
	arch := strings.Replace(runtime.GOARCH, "amd64", "x64-baseline", 1)
	dirs := []string{filepath.Join(modules, "opencode-linux-"+arch, "bin"), filepath.Join(modules, ".bin")}
	for _, tool := range []string{"node", "bwrap", "git"} {
		program, err := exec.LookPath(tool)
		if err != nil {
			t.Fatalf("the real adapters need %s on PATH", tool)
		}
		dirs = append(dirs, filepath.Dir(program))
	}
	return strings.Join(append(dirs, "/usr/bin", "/bin"), ":")
}
