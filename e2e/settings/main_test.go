// Package settings_test checks how the built programs take their settings.
package settings_test

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

func TestMain(m *testing.M) { harness.Main(m) }

type env = harness.Env

// A service, with what it calls its address settings.
type service struct{ name, host, port string }

var services = []service{
	{"revisor", "HOST", "PORT"},
	{"acpbridge", "HOST", "PORT"},
	{"mcpbridge", "MCP_HOST", "MCP_PORT"},
	{"wiretap", "TAP_HOST", "TAP_PORT"},
}

func (s service) isAgent() bool { return s.port == "PORT" }

// needs gives the least with which the service starts. The other two are pointed
// at an agent of the test's own rather than at whatever has the default port.
func (s service) needs(r *harness.Fixture) env {
	switch s.name {
	case "acpbridge":
		return r.FakeAgent(acpagent.Script{}).Env()
	case "mcpbridge":
		return env{"A2A_URL": r.Revisor().URL}
	case "wiretap":
		return env{"TARGET_URL": r.Revisor().URL}
	}
	return nil
}

func forEachService(t *testing.T, test func(*testing.T, service, *harness.Fixture)) {
	for _, s := range services {
		t.Run(s.name, func(t *testing.T) { test(t, s, harness.New(t)) })
	}
}

func write(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o700); err != nil {
		t.Fatal(err)
	}
	return path
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

var configRow = regexp.MustCompile(`(?m)^([A-Z0-9_]+) +(?:default|env file|environment) +(.*)$`)

// inEffect gives what "<service> config" shows for each setting.
func inEffect(t *testing.T, r *harness.Fixture, name string, env env, args ...string) map[string]string {
	t.Helper()
	out := r.Run(name, env, append([]string{"config"}, args...)...)
	values := map[string]string{}
	for _, row := range configRow.FindAllStringSubmatch(out.Stdout, -1) {
		values[row[1]] = row[2]
	}
	if out.Code != 0 || len(values) == 0 {
		t.Fatalf("%s config: exit code %d\n%s%s", name, out.Code, out.Stdout, out.Stderr)
	}
	return values
}
