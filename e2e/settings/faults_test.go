package settings_test

import (
	"maps"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

const secret = "s3cr3t-0123456789"

// takenPort holds a loopback port until the test ends.
func takenPort(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

// wantRefused starts a service with bad settings, and requires a line for each
// of them and no sign that it went any further. Its port is taken, so one that
// tried to bind would say so and end.
func wantRefused(t *testing.T, s service, bad env, mentions ...string) {
	t.Helper()
	r := harness.New(t)
	agent := r.FakeAgent(acpagent.Script{})
	out := r.Run(s.name, agent.Env().With(env{s.port: takenPort(t)}, bad))

	if out.Code != 2 || out.Stdout != "" || strings.Contains(out.Stderr, "cannot listen") || strings.Contains(out.Stderr, secret) {
		t.Errorf("%v: exit code %d\n%s%s", bad, out.Code, out.Stdout, out.Stderr)
	}
	for name := range bad {
		if mentions == nil && !regexp.MustCompile(`(?m)^(`+s.name+`:| ) `+name+`\b`).MatchString(out.Stderr) {
			t.Errorf("no line starts with %s=%s:\n%s", name, bad[name], out.Stderr)
		}
	}
	for _, name := range mentions {
		if !regexp.MustCompile(`\b` + name + `\b`).MatchString(out.Stderr) {
			t.Errorf("%v: %s is not named:\n%s", bad, name, out.Stderr)
		}
	}
	if _, err := os.Stat(r.StateDir); err == nil || len(agent.Record().Starts()) > 0 {
		t.Errorf("%v: it made STATE_DIR or started the agent", bad)
	}
}

// The settings are found by their names, so a new one is covered at once.
func TestBadNumbersAreAllReportedTogether(t *testing.T) {
	numeric := regexp.MustCompile(`PORT$|_MS$|_BYTES$|_MAX_|^ACP_WARM$`)
	zeroMeansSomething := regexp.MustCompile(`PORT$|^ACP_WARM$|^REVISOR_STEP_DELAY_MS$|^MCP_QUESTION_TIMEOUT_MS$|^ACP_LATE_TEXT_MS$`)
	forEachService(t, func(t *testing.T, s service, r *harness.Fixture) {
		names := slices.Collect(maps.Keys(inEffect(t, r, s.name, nil)))
		for _, value := range []string{"-1", "1.5", "NaN", "99999999999999999999", "0", "65536"} {
			bad := env{}
			for _, name := range names {
				allowed := value == "0" && zeroMeansSomething.MatchString(name) || value == "65536" && !strings.HasSuffix(name, "PORT") ||
					value == "1.5" && strings.HasSuffix(name, "_USD")
				if numeric.MatchString(name) && !allowed {
					bad[name] = value
				}
			}
			wantRefused(t, s, bad)
		}
	})
}

func TestBadValuesAreNamedAndSecretsKept(t *testing.T) {
	revisor, acpbridge, mcpbridge, wiretap := services[0], services[1], services[2], services[3]
	file := write(t, filepath.Join(t.TempDir(), "file"), "")

	for _, agents := range []string{
		"null", "[]", "{}", `{"a":"ftp://127.0.0.1/"}`, `{"a":"127.0.0.1:1"}`, `{"a":null}`, `{"a":7}`,
		`{"a":{"url":"nowhere","token":"` + secret + `"}}`, `{"a":{"token":"` + secret, `{"a":"http://me:` + secret + `@127.0.0.1/"}`,
	} {
		wantRefused(t, mcpbridge, env{"A2A_AGENTS": agents})
	}
	wantRefused(t, mcpbridge, env{"MCP_TOKEN": secret + " x", "A2A_URL": "http://me:" + secret + "@127.0.0.1/", "LOG_LEVEL": "loud"})
	wantRefused(t, wiretap, env{"TARGET_URL": "/agent", "TAP_HOST": "127.0.0.1:80"})
	for _, agent := range []service{revisor, acpbridge} {
		wantRefused(t, agent, env{"PUBLIC_URL": "/agent", "A2A_TOKENS": `{"me":"` + secret, "TLS_CERT_FILE": file})
	}
	wantRefused(t, acpbridge, env{"ACP_AGENT": "clod", "ACP_CWD": file, "ACP_CONFINE": "maybe", "ACP_APPROVAL": "always"})
	wantRefused(t, acpbridge, env{"ACP_CWD": file + "-missing", "ACP_COMMAND": `agent "unclosed`})
}

func TestWideBindWithoutItsGuardsIsRefused(t *testing.T) {
	forEachService(t, func(t *testing.T, s service, r *harness.Fixture) {
		guards := env{"A2A_TOKEN": secret}
		if s.name == "mcpbridge" {
			guards = env{"MCP_TOKEN": secret, "MCP_ALLOWED_HOSTS": "bridge.example"}
		}
		for _, host := range []string{"0.0.0.0", "[::]"} {
			wide := guards.With(env{s.host: host})
			inEffect(t, r, s.name, wide) // accepted, though nothing is bound
			for guard := range guards {
				wantRefused(t, s, wide.With(env{guard: ""}), s.host, guard)
			}
		}
		if s.isAgent() {
			wantRefused(t, s, env{"PUBLIC_URL": "https://agent.example/"}, "PUBLIC_URL", "A2A_TOKEN")
		}
	})
}

func wantOneLine(t *testing.T, out harness.Outcome, code int, phrases ...string) {
	t.Helper()
	missing := slices.ContainsFunc(phrases, func(phrase string) bool { return !strings.Contains(out.Stderr, phrase) })
	if out.Code != code || strings.Count(out.Stderr, "\n") != 1 || missing {
		t.Errorf("want exit code %d and one line with %q; got %d and\n%s", code, phrases, out.Code, out.Stderr)
	}
}

// Exit code 1 lets a supervisor try again, when the port may be free.
func TestPortInUseGetsOneLine(t *testing.T) {
	forEachService(t, func(t *testing.T, s service, r *harness.Fixture) {
		port := takenPort(t)
		wantOneLine(t, r.Run(s.name, s.needs(r).With(env{s.port: port})), 1, "127.0.0.1:"+port, "set "+s.port)
	})
}

// PATH is an empty folder, so that no adapter on this machine can be found.
func TestMissingAdapterGetsOneLine(t *testing.T) {
	r := harness.New(t)
	bare := env{"PATH": t.TempDir(), "PORT": "0"}
	wantOneLine(t, r.Run("acpbridge", bare), 2, "claude-agent-acp", "install-adapter")
	wantOneLine(t, r.Run("acpbridge", bare.With(env{"ACP_AGENT": "codex"})), 2, "codex-acp", "install-adapter")
	wantOneLine(t, r.Run("acpbridge", bare.With(env{"ACP_COMMAND": "no-such-agent"})), 2, "ACP_COMMAND", "no-such-agent")
}
