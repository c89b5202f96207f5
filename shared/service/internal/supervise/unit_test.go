package supervise

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// awkward holds what one manager or another gives a meaning to.
const awkward = `100% %h $HOME <a&b> é`

func need(t *testing.T, tool string) string {
	t.Helper()
	path, err := exec.LookPath(tool)
	if err != nil {
		if os.Getenv("CI") == "true" {
			t.Fatalf("%s is missing", tool)
		}
		t.Skipf("%s is missing", tool)
	}
	return path
}

func write(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func awkwardUnit(t *testing.T) unit {
	home := filepath.Join(t.TempDir(), awkward)
	program := write(t, filepath.Join(home, "demo"), "#!/bin/sh\n")
	if err := os.Chmod(program, 0o700); err != nil {
		t.Fatal(err)
	}
	return unit{
		ID: "ambassy-demo", StopSeconds: 15,
		Program:     program,
		EnvFile:     filepath.Join(home, `"it's" \ ; #.env`),
		Environment: map[string]string{"HOME": home, "PATH": home + ":/bin"},
	}
}

func rendered(t *testing.T, u unit, f string) string {
	t.Helper()
	text, err := u.render(f)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func TestSystemdVerifiesTheUnit(t *testing.T) {
	analyze, u, dir := need(t, "systemd-analyze"), awkwardUnit(t), t.TempDir()
	verify := func(text, logLevel string) (string, error) {
		cmd := exec.Command(analyze, "--user", "verify", write(t, filepath.Join(dir, u.ID+".service"), text))
		cmd.Env = []string{"HOME=" + dir, "XDG_RUNTIME_DIR=" + dir, "SYSTEMD_LOG_LEVEL=" + logLevel}
		// Apart, since a log line could land in the middle of a line of the dump.
		var log strings.Builder
		cmd.Stderr = &log
		dump, err := cmd.Output()
		return string(dump) + log.String(), err
	}
	if strings.Contains(rendered(t, u, "systemd"), "Delegate") {
		t.Error("a service that makes no sandboxes is given a cgroup")
	}
	u.Service = "acpbridge"
	text := rendered(t, u, "systemd")
	// A line that systemd cannot read is only a warning, so none may name the unit.
	if out, err := verify(text, "info"); err != nil || strings.Contains(out, u.ID) {
		t.Errorf("%v\n%s\n%s", err, out, text)
	}
	if _, err := verify(strings.ReplaceAll(text, "%%", "%"), "info"); err == nil {
		t.Error("verify also passes a unit with no escaping")
	}
	// At this level systemd says what it understood.
	dump, _ := verify(text, "debug")
	for _, want := range []string{"Environment: HOME=" + u.Environment["HOME"] + "\n", "TimeoutStopSec: 15s", "Restart: on-failure", "Type: notify", "KillMode: mixed", "Delegate: yes"} {
		if !strings.Contains(dump, want) {
			t.Errorf("systemd did not understand %q", want)
		}
	}
	if !strings.Contains(text, "\nRestartPreventExitStatus=2\n") || !strings.Contains(text, `$$HOME <a&b> é/\"it's\" \\ ; #.env"`) {
		t.Errorf("unit:\n%s", text)
	}
}

func TestPlistParses(t *testing.T) {
	u := awkwardUnit(t)
	cmd := exec.Command(need(t, "python3"), "-c", "import json,plistlib,sys; json.dump(plistlib.loads(sys.stdin.buffer.read()), sys.stdout)")
	cmd.Stdin = strings.NewReader(rendered(t, u, "launchd"))
	out, err := cmd.CombinedOutput()
	var plist struct {
		Label, StandardErrorPath string
		ProgramArguments         []string
		EnvironmentVariables     map[string]string
		KeepAlive                map[string]bool
		ExitTimeOut              int
	}
	if err != nil || json.Unmarshal(out, &plist) != nil {
		t.Fatalf("%v: %s", err, out)
	}
	restartsOnSuccess, says := plist.KeepAlive["SuccessfulExit"]
	if plist.Label != u.ID || plist.ExitTimeOut != 15 || restartsOnSuccess || !says ||
		!slices.Equal(plist.ProgramArguments, []string{u.Program, "--env-file", u.EnvFile, "--launchd"}) ||
		plist.EnvironmentVariables["PATH"] != u.Environment["HOME"]+":/bin" || !strings.HasPrefix(plist.StandardErrorPath, u.Environment["HOME"]) {
		t.Errorf("plist: %+v", plist)
	}
}

func TestWhatAManagerCannotReadIsRefused(t *testing.T) {
	for _, tt := range []struct {
		f string
		u unit
	}{
		{"systemd", unit{EnvFile: "/a\nExecStartPre=/bin/false"}},
		{"launchd", unit{Environment: map[string]string{"PATH": "/\xff"}}},
		{"systemd", unit{Program: `/it's/demo`}},
		{"supervisord", unit{Environment: map[string]string{"PATH": `/a"b`}}},
		{"supervisord", unit{Environment: map[string]string{"HOME": `/a #b`}}},
	} {
		if text, err := tt.u.render(tt.f); err == nil || strings.Contains(err.Error(), "template") {
			t.Errorf("%s: %v, and it wrote\n%s", tt.f, err, text)
		}
	}
}

func TestSearchPathOutlastsTheShell(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	write(t, dir+"/v24/node", "")
	if err := os.Symlink(dir+"/v24", dir+"/shell"); err != nil {
		t.Fatal(err)
	}
	got := searchPath(".::node_modules/.bin:" + dir + "/shell:/opt/x/:/opt/x")
	if want := dir + "/shell:" + dir + "/v24:/opt/x:/usr/local/bin:/usr/bin:/bin"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
