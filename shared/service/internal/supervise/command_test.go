package supervise

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ambassy/ambassy/shared/config"
)

// machine stands in for a manager's command-line tool, and for the service's port.
type machine struct {
	t       *testing.T
	goos    string
	home    string
	program string
	environ []string
	envFile string // --env-file

	commands []string // those that change something
	down     bool     // the manager does not answer
	running  bool
	unready  atomic.Bool
	readyURL string
}

func newMachine(t *testing.T, goos string) *machine {
	m := &machine{t: t, goos: goos, home: filepath.Join(t.TempDir(), "my 100% home"), program: "/opt/demo"}
	m.environ = []string{"HOME=" + m.home, "PATH=/opt/node/bin"}
	// A certificate that nobody trusts, as a bridge's may be for its bound address.
	port := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if m.unready.Load() {
			http.Error(w, "not ready: adapter\x1b[2J", http.StatusServiceUnavailable)
		}
	}))
	t.Cleanup(port.Close)
	m.readyURL = port.URL + "/readyz"
	return m
}

func (m *machine) run(_ context.Context, out io.Writer, argv ...string) error {
	has := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(argv, word) })
	}
	switch {
	case m.down:
		return errors.New("no bus")
	case has("--property=Version") || has("print") && has("gui/501"):
	case has("show") && m.running:
		fmt.Fprint(out, "MainPID=42\nNRestarts=3\nActiveState=active\nSubState=running\n")
	case has("show"):
		fmt.Fprint(out, "MainPID=0\nExecMainCode=1\nExecMainStatus=2\nActiveState=failed\nSubState=failed\n")
	case has("print") && m.running:
		fmt.Fprint(out, "gui/501/x = {\n\tstate = running\n\tpid = 42\n\tresource coalition = {\n\t\tstate = active\n\t}\n}\n")
	case has("print"):
		return errors.New("could not find service")
	default:
		m.commands = append(m.commands, strings.ReplaceAll(strings.Join(argv, " "), m.home, "~"))
		m.running = has("start", "bootstrap", "kickstart") || m.running && !has("stop", "bootout")
	}
	return nil
}

func (m *machine) service(args ...string) (string, error) {
	load := func(env *config.Env) (Settings, error) {
		var cfg struct {
			config.Common
			Token config.Secret `envconfig:"A2A_TOKEN" desc:"Token."`
		}
		all, err := env.Load(&cfg)
		return Settings{Common: &cfg.Common, All: all, ReadyURL: m.readyURL}, err
	}
	cmd := command(Service{Name: "demo", Environ: m.environ, EnvFile: &m.envFile, Load: load},
		host{goos: m.goos, uid: 501, executable: func() (string, error) { return m.program, nil }, run: m.run, readyTimeout: 1})
	var out strings.Builder
	cmd.SetArgs(args)
	cmd.SetOut(&out)
	cmd.SetErr(&out)
	cmd.SilenceErrors, cmd.SilenceUsage = true, true
	err := cmd.ExecuteContext(m.t.Context())
	return out.String(), err
}

func (m *machine) must(args ...string) string {
	m.t.Helper()
	out, err := m.service(args...)
	if err != nil {
		m.t.Fatalf("%v: %v\n%s", args, err, out)
	}
	return out
}

func (m *machine) mustFail(want string, args ...string) string {
	m.t.Helper()
	out, err := m.service(args...)
	if err == nil || !strings.Contains(err.Error(), want) {
		m.t.Fatalf("%v: got %v, want an error with %q", args, err, want)
	}
	return out
}

func (m *machine) read(path string) string {
	data, _ := os.ReadFile(filepath.Join(m.home, path))
	return string(data)
}

func wantAll(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in\n%s", want, text)
		}
	}
}

const (
	usualEnvFile = ".config/ambassy/.env"
	usualUnit    = ".config/systemd/user/ambassy-demo.service"
)

func TestLifeCycle(t *testing.T) {
	const unit, target, plist = " ambassy-demo.service", " gui/501/ambassy-demo", "Library/LaunchAgents/ambassy-demo.plist"
	const ctl, bootstrap = "systemctl --user ", "launchctl bootstrap gui/501 ~/" + plist
	for goos, want := range map[string]struct {
		file     string
		commands []string
	}{
		"linux": {usualUnit, []string{
			ctl + "daemon-reload", ctl + "enable" + unit, ctl + "start" + unit, ctl + "stop" + unit, ctl + "start" + unit,
			"journalctl --no-pager -n 5 --follow --user-unit=ambassy-demo.service", ctl + "stop" + unit,
			ctl + "stop" + unit, ctl + "disable" + unit, ctl + "reset-failed" + unit, ctl + "daemon-reload",
		}},
		"darwin": {plist, []string{
			"launchctl enable" + target, bootstrap, "launchctl bootout" + target, bootstrap,
			"tail -n 5 -F ~/Library/Logs/ambassy-demo.log", "launchctl bootout" + target,
		}},
	} {
		t.Run(goos, func(t *testing.T) {
			m := newMachine(t, goos)
			m.mustFail("demo service install", "start")
			m.must("install")
			if m.read(want.file) != m.must("print") {
				t.Errorf("print differs from the installed\n%s", m.read(want.file))
			}
			wantAll(t, m.must("start"), "running", "pid 42", "ready at "+m.readyURL)
			m.must("restart")
			m.must("logs", "-n", "5", "-f")
			m.must("stop")
			m.must("uninstall")
			wantAll(t, m.must("uninstall"), "not installed")

			if m.read(want.file) != "" || m.read(usualEnvFile) == "" {
				t.Error("uninstall must remove the unit and keep the env file")
			}
			if !slices.Equal(m.commands, want.commands) {
				t.Errorf("ran\n%s", strings.Join(m.commands, "\n"))
			}
		})
	}
}

func TestInstallMakesATokenOnceAndKeepsItOutOfTheUnit(t *testing.T) {
	m := newMachine(t, "linux")
	m.environ = append(m.environ, "A2A_TOKEN=secret-of-the-shell", "SOME_API_KEY=secret-too", "SHUTDOWN_TIMEOUT_MS=1")
	out := m.must("install")
	wantAll(t, out, "new A2A_TOKEN", "will not see what this shell sets (SHUTDOWN_TIMEOUT_MS, A2A_TOKEN)")
	token := config.ReadEnv(nil, filepath.Join(m.home, usualEnvFile)).Get("A2A_TOKEN")
	if len(token) < 20 {
		t.Fatalf("token = %q", token)
	}
	for _, f := range formats {
		if text := out + m.must("print", "--format", f); strings.Contains(text, token) || strings.Contains(text, "secret-") {
			t.Errorf("a secret in\n%s", text)
		}
	}
	wantAll(t, m.read(usualUnit), "PATH=/opt/node/bin:", "TimeoutStopSec=15\n")

	write(t, filepath.Join(m.home, usualEnvFile), "SHUTDOWN_TIMEOUT_MS=1m\n")
	m.must("install")
	wantAll(t, m.read(usualUnit), "TimeoutStopSec=65\n")
	if got := m.read(usualEnvFile); got != "SHUTDOWN_TIMEOUT_MS=1m\n" {
		t.Errorf("the env file became %q", got)
	}
}

func TestNamedInstancesSitSideBySide(t *testing.T) {
	m := newMachine(t, "linux")
	m.must("install")
	wantAll(t, m.must("install", "--name", "codex"), "demo service restart --name codex")
	m.envFile = filepath.Join(m.home, "elsewhere", "gemini.env")
	m.must("install", "--name", "gemini")
	m.envFile = ""

	if named := m.read(usualEnvFile + ".codex"); named == "" || named == m.read(usualEnvFile) {
		t.Errorf("the named instance's env file: %q", named)
	}
	// Later commands find the env file that install was given.
	wantAll(t, m.must("start", "--name", "gemini"), "ambassy-demo-gemini", "elsewhere/gemini.env")
	m.must("uninstall", "--name", "codex")
	if m.read(usualUnit) == "" {
		t.Error("uninstalling one removed another")
	}
	for _, bad := range []string{"../x", "a b", "-x", "A", strings.Repeat("a", 41)} {
		m.mustFail("lower-case", "install", "--name="+bad)
	}
}

func TestEnvFileIsReadBackFromAUnit(t *testing.T) {
	for _, goos := range []string{"linux", "darwin"} {
		m := newMachine(t, goos)
		file := filepath.Join(m.home, awkward+`"it's" \ ; #.env`)
		m.envFile = file
		m.must("install")
		m.envFile = ""
		wantAll(t, m.must("start"), "env file  "+file+"\n")
	}
}

func TestStatusSetsTheManagerBesideThePort(t *testing.T) {
	m := newMachine(t, "linux")
	wantAll(t, m.mustFail("started by hand", "status"), "not installed", "ready at")
	m.must("install")
	m.unready.Store(true)
	wantAll(t, m.mustFail("not running", "status"), "failed (failed), last exit code 2")
	wantAll(t, m.mustFail("running but not ready", "start"), "active (running), pid 42, restarts 3", "503", `adapter\x1b[2J`)
	m.unready.Store(false)
	m.must("status")

	m.down = true
	wantAll(t, m.mustFail("", "status"), "unknown: no bus", "ready at")
	m.down, m.readyURL = false, "http://127.0.0.1:0/readyz"
	wantAll(t, m.must("status"), "not asked")
}

func TestBadSettingsDoNotCostARunningService(t *testing.T) {
	m := newMachine(t, "linux")
	m.must("install")
	m.must("start")
	write(t, filepath.Join(m.home, usualEnvFile), "LOG_MAX_FILES=many\n")
	for _, subcommand := range []string{"restart", "install", "status", "print"} {
		m.mustFail("LOG_MAX_FILES", subcommand)
	}
	if !m.running {
		t.Error("restart stopped it")
	}
	if m.must("stop"); m.running {
		t.Error("stop did not stop it")
	}
}

func TestFailedInstallAndPrintLeaveNothing(t *testing.T) {
	m := newMachine(t, "linux")
	m.down = true
	m.mustFail("no systemd user manager answers", "install")
	m.mustFail("--format supervisord", "install")
	wantAll(t, m.must("print", "--format", "supervisord"), "does not exist", "[program:ambassy-demo]", "user=501\n")
	m.mustFail("systemd, launchd, supervisord", "print", "--format", "runit")
	m.down, m.program = false, "/tmp/go-build123/b001/exe/demo"
	m.mustFail("make install", "install")
	if _, err := os.Stat(m.home); err == nil {
		t.Error("something was written")
	}
}

func TestRunnerQuotesTheManagersComplaint(t *testing.T) {
	run := programRunner([]string{})
	if err := run(t.Context(), io.Discard, "sh", "-c", "printf 'no\\nbus' >&2; exit 1"); err == nil || !strings.Contains(err.Error(), "no bus (exit status 1)") {
		t.Errorf("err = %v", err)
	}
	if err := run(t.Context(), io.Discard, "no-such-manager"); err == nil || !strings.Contains(err.Error(), "not found") {
		t.Errorf("err = %v", err)
	}
}
