//go:build unix

package sandbox_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/ambassy/ambassy/shared/sandbox"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestContainment(t *testing.T) {
	top := t.TempDir()
	root := filepath.Join(top, "root")
	for _, dir := range []string{"root/a/b", "root-sibling", "elsewhere/deep"} {
		must(t, os.MkdirAll(filepath.Join(top, dir), 0o700))
	}
	must(t, os.WriteFile(filepath.Join(root, "file"), nil, 0o600))
	for link, target := range map[string]string{
		"root/out":          filepath.Join(top, "elsewhere/deep"),
		"root/up":           "..",
		"root/in":           "a/b",
		"root/dangling-in":  "a/new",
		"root/dangling-out": "../elsewhere/new",
		"root/chain":        "dangling-out",
		"root/loop":         "loop",
		"alias":             "root",
	} {
		must(t, os.Symlink(target, filepath.Join(top, link)))
	}

	for path, want := range map[string]string{
		"":                  ".",
		root:                ".",
		"..notes":           "..notes",
		"..cache/file":      "..cache/file",
		"not/yet/there":     "not/yet/there",
		"file/below":        "file/below",
		"in/x":              "a/b/x",
		"in/../x":           "a/x",
		"dangling-in":       "a/new",
		"up/root/a":         "a",
		top + "/alias/a/b/": "a/b",
	} {
		for _, root := range []string{root, filepath.Join(top, "alias")} {
			if got, err := sandbox.Rel(root, path); got != want || err != nil {
				t.Errorf("Rel(%q, %q) = %q, %v; want %q", root, path, got, err, want)
			}
		}
	}

	for _, path := range []string{
		"..", top, root + "-sibling", "/etc", "a/../..", "up", "out", "out/new/file", "dangling-out", "chain",
		"out/../x",         // inside once cleaned, outside for the kernel
		"in/../../x",       // inside for the kernel, outside once cleaned
		"missing/../out/x", // a missing name must not end the search for symlinks
	} {
		if _, err := sandbox.Rel(root, path); !errors.Is(err, sandbox.ErrOutside) {
			t.Errorf("Rel(%q) = %v; want ErrOutside", path, err)
		}
	}
	if sandbox.Contains(root, "loop") || sandbox.Contains(root, "a\x00b") || sandbox.Contains("", "x") {
		t.Error("a path that cannot be resolved counts as contained")
	}
}

func TestContextIDsNeitherLeaveTheParentNorShareAFolder(t *testing.T) {
	parent, err := sandbox.NewParent(filepath.Join(t.TempDir(), "workspaces"))
	must(t, err)
	must(t, os.Symlink(t.TempDir(), filepath.Join(parent.Dir(), "planted")))
	contexts := sandbox.NewMap(parent)

	ids := []string{"..", "../..", "/etc", "a/b", "", strings.Repeat("x", 1<<16), "12345678-a", "12345678-b", "planted"}
	for _, id := range ids {
		dir, err := contexts.Dir(id)
		must(t, err)
		if filepath.Dir(dir) != parent.Dir() || !sandbox.Contains(parent.Dir(), dir) {
			t.Errorf("%.20q got %s, which is not under the parent", id, dir)
		}
		if again, _ := contexts.Dir(id); again != dir {
			t.Errorf("%.20q got %s, then %s", id, dir, again)
		}
	}
	if names, _ := parent.Names(); len(names) != len(ids) {
		t.Errorf("%d ids got the folders %v", len(ids), names)
	}
	for _, id := range ids {
		must(t, contexts.Remove(id))
	}
	if names, _ := parent.Names(); len(names) != 0 {
		t.Errorf("left behind: %v", names)
	}
}

func TestAWorkspaceReplacedByASymlinkIsRefusedAndRemovedWithoutItsTarget(t *testing.T) {
	parent, err := sandbox.NewParent(t.TempDir())
	must(t, err)
	name, dir, err := parent.Create()
	must(t, err)
	_, neighbour, err := parent.Create()
	must(t, err)
	precious := filepath.Join(neighbour, "precious")
	must(t, os.WriteFile(precious, nil, 0o600))
	must(t, os.Remove(dir))
	must(t, os.Symlink(neighbour, dir))

	if _, err := parent.Find(name); !errors.Is(err, sandbox.ErrOutside) {
		t.Errorf("Find = %v; want ErrOutside", err)
	}
	must(t, parent.Remove(name))
	if _, err := parent.Find(name); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("Find after Remove = %v; want ErrNotExist", err)
	}
	_, err = os.Stat(precious)
	must(t, err)
}

func TestAParentReplacedByASymlinkIsRefused(t *testing.T) {
	parent, err := sandbox.NewParent(filepath.Join(t.TempDir(), "parent"))
	must(t, err)
	name, _, err := parent.Create()
	must(t, err)
	must(t, os.Rename(parent.Dir(), parent.Dir()+"-moved"))
	must(t, os.Symlink(parent.Dir()+"-moved", parent.Dir()))

	if _, err := parent.Find(name); !errors.Is(err, sandbox.ErrOutside) {
		t.Errorf("Find = %v; want ErrOutside", err)
	}
	if err := parent.Remove(name); !errors.Is(err, sandbox.ErrOutside) {
		t.Errorf("Remove = %v; want ErrOutside", err)
	}
}

// A name read back from a damaged or edited database must not steer a removal.
func TestForeignNamesAreRefused(t *testing.T) {
	parent, err := sandbox.NewParent(t.TempDir())
	must(t, err)
	for _, name := range []string{"", ".", "..", "other", "ws-", "ws-0123456/../abcde"} {
		if err := parent.Remove(name); !errors.Is(err, sandbox.ErrOutside) {
			t.Errorf("Remove(%q) = %v; want ErrOutside", name, err)
		}
	}
}

// leaveRoot makes the process a plain user until the test ends, since root
// ignores folder modes. No test may run in parallel with it.
func leaveRoot(t *testing.T) {
	t.Helper()
	if os.Geteuid() != 0 {
		return
	}
	for _, name := range []string{"TMPDIR", "GOTMPDIR"} {
		t.Setenv(name, "/tmp") // root's own may be closed to others
	}
	const nobody = 65534
	must(t, syscall.Seteuid(nobody))
	t.Cleanup(func() { must(t, syscall.Seteuid(0)) })
}

func TestRemoveCopesWithReadOnlyFolders(t *testing.T) {
	leaveRoot(t)
	parent, err := sandbox.NewParent(t.TempDir())
	must(t, err)
	name, dir, err := parent.Create()
	must(t, err)
	must(t, os.MkdirAll(filepath.Join(dir, "cache/module/inner"), 0o700))
	must(t, os.Chmod(filepath.Join(dir, "cache/module"), 0o500))
	must(t, os.Chmod(filepath.Join(dir, "cache"), 0))
	if err := os.RemoveAll(dir); !errors.Is(err, fs.ErrPermission) {
		t.Fatalf("a plain removal gave %v, so the modes are no obstacle", err)
	}

	must(t, parent.Remove(name))
	if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the workspace is still there: %v", err)
	}
}
