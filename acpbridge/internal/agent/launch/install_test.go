package launch_test

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/launch"
	"github.com/ambassy/ambassy/acpbridge/internal/agent/profile"
)

// workingNPM lays out the package that its last argument names, as npm would.
const workingNPM = `for spec; do :; done
echo "fetching $spec"
cd "$3" && mkdir -p node_modules/.bin "node_modules/${spec%@*}"
echo "{\"version\": \"${spec##*@}\"}" >"node_modules/${spec%@*}/package.json"
touch node_modules/.bin/agent && chmod +x node_modules/.bin/agent
`

func putNPMOnPath(t *testing.T, script string) {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "npm"), []byte("#!/bin/sh\n"+script), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir+":/usr/bin:/bin")
}

func pinned(version string) profile.Profile {
	return profile.Profile{Package: "@scope/agent", Version: version, Command: []string{"agent"}}
}

func TestInstallsOnceAndAgainWhenThePinMoves(t *testing.T) {
	putNPMOnPath(t, workingNPM)
	dir := filepath.Join(t.TempDir(), "my state", "agent")
	var out strings.Builder
	for _, version := range []string{"1.0.0", "1.0.0", "2.0.0"} {
		if err := launch.Install(t.Context(), dir, pinned(version), &out); err != nil || !launch.Installed(dir, pinned(version)) {
			t.Fatalf("%s is not installed: %v", version, err)
		}
	}
	if want := "fetching @scope/agent@1.0.0\nfetching @scope/agent@2.0.0\n"; out.String() != want {
		t.Errorf("npm printed %q, want %q", out.String(), want)
	}
}

func TestFailedInstallKeepsTheAdapterThatWasThere(t *testing.T) {
	putNPMOnPath(t, workingNPM)
	dir := filepath.Join(t.TempDir(), "agent")
	if err := launch.Install(t.Context(), dir, pinned("1.0.0"), io.Discard); err != nil {
		t.Fatal(err)
	}
	for script, want := range map[string]string{
		workingNPM + "exit 1":                     "npm could not install @scope/agent@2.0.0",
		workingNPM + "rm node_modules/.bin/agent": "without its program agent",
	} {
		putNPMOnPath(t, script)
		err := launch.Install(t.Context(), dir, pinned("2.0.0"), io.Discard)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		if _, err := os.Stat(dir + ".new"); err == nil || !launch.Installed(dir, pinned("1.0.0")) {
			t.Errorf("after %q the draft is left or the old adapter is gone", want)
		}
	}
}

func TestMissingNPMSaysWhatToInstall(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	p := pinned("1.0.0")
	p.Node = 22
	if err := launch.Install(t.Context(), t.TempDir(), p, io.Discard); err == nil || !strings.Contains(err.Error(), "install Node.js 22") {
		t.Errorf("got %v", err)
	}
}
