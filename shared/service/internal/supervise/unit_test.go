package supervise

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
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
		id: "ambassy-demo", home: home, stopTimeout: 14500 * time.Millisecond,
		program: program,
		envFile: filepath.Join(home, `"it's" \ ; #.env`),
		environ: []string{"HOME=" + home, "PATH=" + home + ":/bin"},
	}
}

func rendered(t *testing.T, u unit, f format) string {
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
		cmd := exec.Command(analyze, "--user", "verify", write(t, filepath.Join(dir, u.id+".service"), text))
		cmd.Env = []string{"HOME=" + dir, "XDG_RUNTIME_DIR=" + dir, "SYSTEMD_LOG_LEVEL=" + logLevel}
		out, err := cmd.CombinedOutput()
		return string(out), err
	}
	text := rendered(t, u, formatSystemd)
	// A line that systemd cannot read is only a warning, so none may name the unit.
	if out, err := verify(text, "info"); err != nil || strings.Contains(out, u.id) {
		t.Errorf("%v\n%s\n%s", err, out, text)
	}
	if _, err := verify(strings.ReplaceAll(text, "%%", "%"), "info"); err == nil {
		t.Error("verify also passes a unit with no escaping")
	}
	// At this level systemd says what it understood.
	dump, _ := verify(text, "debug")
	for _, want := range []string{"Environment: HOME=" + u.home + "\n", "TimeoutStopSec: 15s", "Restart: on-failure", "Type: notify", "KillMode: mixed"} {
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
	cmd.Stdin = strings.NewReader(rendered(t, u, formatLaunchd))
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
	if plist.Label != u.id || plist.ExitTimeOut != 15 || restartsOnSuccess || !says ||
		!slices.Equal(plist.ProgramArguments, []string{u.program, "--env-file", u.envFile, "--launchd"}) ||
		plist.EnvironmentVariables["PATH"] != u.home+":/bin" || !strings.HasPrefix(plist.StandardErrorPath, u.home) {
		t.Errorf("plist: %+v", plist)
	}
}

func TestEnvFileIsReadBackFromAUnit(t *testing.T) {
	u := awkwardUnit(t)
	for _, m := range []manager{systemd{}, launchd{}} {
		if got := m.envFileOf(rendered(t, u, m.format())); got != u.envFile {
			t.Errorf("%s: %q, want %q", m.format(), got, u.envFile)
		}
	}
}

func TestWhatAManagerCannotReadIsRefused(t *testing.T) {
	for _, tt := range []struct {
		f format
		u unit
	}{
		{formatSystemd, unit{envFile: "/a\nExecStartPre=/bin/false"}},
		{formatLaunchd, unit{environ: []string{"PATH=/\xff"}}},
		{formatSystemd, unit{program: `/it's/demo`}},
		{formatSupervisord, unit{environ: []string{`PATH=/a"b`}}},
		{formatSupervisord, unit{environ: []string{`HOME=/a #b`}}},
	} {
		if text, err := tt.u.render(tt.f); err == nil {
			t.Errorf("%s wrote\n%s", tt.f, text)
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
