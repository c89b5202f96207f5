package bwrap_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/ambassy/ambassy/acpbridge/internal/confine/bwrap"
)

func bubblewrap(t *testing.T) string {
	t.Helper()
	program, _ := exec.LookPath("bwrap")
	err := exec.CommandContext(t.Context(), program, "--unshare-all", "--ro-bind", "/", "/", "true").Run()
	if err != nil && os.Getenv("CI") == "true" && runtime.GOOS == "linux" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(err)
	}
	return program
}

// tree makes files, each holding its own name, and returns a way to name them.
func tree(t *testing.T, files ...string) func(...string) []string {
	t.Helper()
	top, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	for _, file := range files {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(top, file)), 0o700))
		must(t, os.WriteFile(filepath.Join(top, file), []byte(file), 0o600))
	}
	return func(names ...string) (paths []string) {
		for _, name := range names {
			paths = append(paths, filepath.Join(top, name))
		}
		return paths
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// arrange adds what a shell needs.
func arrange(t *testing.T, p bwrap.Plan) *bwrap.Layout {
	t.Helper()
	p.Read = append(p.Read, "/usr", "/bin", "/lib", "/lib64")
	layout, err := bwrap.Arrange(p)
	must(t, err)
	return layout
}

func shell(t *testing.T, b string, l *bwrap.Layout, dir, script string) (string, bool) {
	t.Helper()
	argv, files := l.Wrapper(b, true, 3)
	for _, file := range files {
		defer file.Close()
	}
	cmd := exec.CommandContext(t.Context(), argv[0], append(argv[1:], "/bin/sh", "-c", `echo started; cd "$0" && `+script, dir)...)
	cmd.ExtraFiles = files
	out, err := cmd.CombinedOutput()
	rest, started := strings.CutPrefix(string(out), "started\n")
	if !started {
		t.Fatalf("the sandbox did not start: %s", out)
	}
	return rest, err == nil
}

// The kernel and the layout's own answers, on which fs/* relies, must agree.
func TestTheDeeperRuleWins(t *testing.T) {
	b := bubblewrap(t)
	cases := []struct {
		file        string
		read, write bool
	}{
		{"plain", true, false},
		{"unlisted", false, false},
		{"read/file", true, false},
		{"read/hidden/file", false, false},
		{"state/db", false, false},
		{"state/other/file", false, false},
		{"state/work/file", true, true},
		{"state/work-2/file", false, false},
		{"state/work/.env", false, false},
		{"state/work/.git/index", true, true},
		{"state/work/.git/config", true, false},
		{"state/tool/run", true, false},
		{"state/tool/key", false, false},
		{"both/file", false, false},
	}
	var files []string
	for _, c := range cases {
		files = append(files, c.file)
	}
	at := tree(t, files...)
	layout := arrange(t, bwrap.Plan{
		Write:   at("state/work", "both", "missing"),
		Protect: at("state/work/.git/config", "state/work/missing"),
		Hide:    at("state", "read/hidden", "state/work/.env", "state/tool/key", "both", "missing"),
		Read:    at("plain", "read", "state", "state/tool", "state/work/file", "missing"),
	})
	for _, c := range cases {
		_, read := shell(t, b, layout, at(".")[0], "grep -q . "+c.file)
		_, write := shell(t, b, layout, at(".")[0], "echo x >> "+c.file)
		path := at(c.file)[0]
		if read != c.read || write != c.write || layout.Readable(path) != c.read || layout.Writable(path) != c.write {
			t.Errorf("%s: read %v (said %v), write %v (said %v); want %v, %v",
				c.file, read, layout.Readable(path), write, layout.Writable(path), c.read, c.write)
		}
	}
}

// Renaming a parent would free the name of a protected file.
func TestNothingAboveAGuardedPathCanBeRenamed(t *testing.T) {
	b := bubblewrap(t)
	at := tree(t, "w/.git/config", "w/a/b/state/db", "w/free/file")
	layout := arrange(t, bwrap.Plan{Write: at("w"), Protect: at("w/.git/config"), Hide: at("w/a/b/state")})
	for name, want := range map[string]bool{".git": false, ".git/config": false, "a": false, "a/b": false, "free": true} {
		if out, moved := shell(t, b, layout, at("w")[0], "mv "+name+" "+name+".old"); moved != want {
			t.Errorf("moving %s: %v, want %v: %s", name, moved, want, out)
		}
	}
}

// As with /tmp, in which tests and some operators keep workspaces.
func TestAReplacedFolderCanHoldOtherMounts(t *testing.T) {
	b := bubblewrap(t)
	at := tree(t, "tmp/host", "tmp/deep/work/file", "tmp/deep/beside", "private/own", "victim/file", "tools/run")
	must(t, os.Symlink(at("victim")[0], at("private/deep")[0])) // left by an earlier process
	must(t, os.Symlink(at("tools")[0], at("tmp/bin")[0]))
	layout := arrange(t, bwrap.Plan{
		Write:   at("tmp/deep/work"),
		Read:    at("tmp/bin"),
		Replace: []bwrap.Replacement{{Path: at("tmp")[0], Source: at("private")[0], Writable: true}},
	})
	for script, want := range map[string]bool{
		"cat own": true, "touch new": true, "touch deep/work/new": true, "cat bin/run": true,
		"cat host": false, "cat deep/beside": false, "touch deep/new": false,
	} {
		if out, ok := shell(t, b, layout, at("tmp")[0], script); ok != want {
			t.Errorf("%s: %v, want %v: %s", script, ok, want, out)
		}
	}
	if entries, _ := os.ReadDir(at("victim")[0]); len(entries) != 1 {
		t.Errorf("a mount point was made through the link that was left: %v", entries)
	}
}

func TestTheProcessIsAloneAndPowerless(t *testing.T) {
	b := bubblewrap(t)
	layout := arrange(t, bwrap.Plan{})
	out, _ := shell(t, b, layout, "/", `echo /proc/[0-9]*; grep CapEff /proc/self/status`)
	if want := "/proc/1\nCapEff:\t0000000000000000\n"; out != want {
		t.Errorf("got %q, want %q", out, want)
	}
}

// As with /bin, Nix's profiles and fnm's folders.
func TestAListedPathIsReachedThroughItsLinks(t *testing.T) {
	b := bubblewrap(t)
	at := tree(t, "store/v1/bin/tool", "store/v1/beside", "work/file", "secret/file")
	must(t, os.Symlink("store/v1", at("current")[0]))
	must(t, os.Symlink(at("current")[0], at("profile")[0]))
	must(t, os.Symlink("../secret", at("work/data")[0])) // left by an earlier process
	layout := arrange(t, bwrap.Plan{Read: at("profile/bin", "work/data"), Write: at("work")})
	for script, want := range map[string]bool{
		"cat profile/bin/tool": true, "cat profile/beside": false, "cat work/data/file": false, "touch new": false,
	} {
		if out, ok := shell(t, b, layout, at(".")[0], script); ok != want {
			t.Errorf("%s: %v, want %v: %s", script, ok, want, out)
		}
	}
}

func TestReplacingAHiddenFileMakesALayoutStale(t *testing.T) {
	at := tree(t, "read/key", "read/new", "read/state/db")
	layout := arrange(t, bwrap.Plan{Read: at("read"), Hide: at("read/key", "read/state")})
	must(t, os.Remove(at("read/state/db")[0]))
	if layout.Stale() {
		t.Error("stale after a change within a hidden folder")
	}
	must(t, os.Rename(at("read/new")[0], at("read/key")[0]))
	if !layout.Stale() {
		t.Error("not stale")
	}
}

func TestACopyIsAsReadOnlyAsAMount(t *testing.T) {
	b := bubblewrap(t)
	at := tree(t, "copied", "mounted", "unlisted", "hidden", "folder/file", "work/protected")
	layout := arrange(t, bwrap.Plan{
		Read: at("copied", "mounted", "hidden", "folder"), Write: at("work"), Protect: at("work/protected"), Hide: at("hidden"),
		Copy: at("copied", "unlisted", "hidden", "folder", "work/protected"),
	})
	for script, want := range map[string]bool{
		"grep copied copied && grep . folder/file": true, "grep /mounted /proc/self/mountinfo": true, "grep /copied /proc/self/mountinfo": false,
		"chmod u+w copied": false, "echo >> copied": false, "rm -f copied": false, "test -e /proc/self/fd/3": false,
		"cat unlisted": false, "cat hidden": false, "echo >> work/protected": false,
	} {
		if out, ok := shell(t, b, layout, at(".")[0], script); ok != want {
			t.Errorf("%s: want success to be %v: %s", script, want, out)
		}
	}
}
