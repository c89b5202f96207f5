package chain_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	fake "github.com/ambassy/ambassy/fakes/acpagent"
)

var whereAmI = fake.Prompt(fake.Say("{{cwd}}"))

func workspaceOf(t *testing.T, client *harness.A2A, contextID string) string {
	t.Helper()
	dir, err := filepath.EvalSymlinks(client.Send(whereAmI, harness.InContext(contextID)).Want(a2a.TaskStateCompleted).Answer())
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

// allocated gives the folder that was made for a workspace: the child of parent that holds it.
func allocated(parent, workspace string) string {
	rest, inside := strings.CutPrefix(workspace, parent+"/")
	if !inside {
		return ""
	}
	name, _, _ := strings.Cut(rest, "/")
	return filepath.Join(parent, name)
}

// parentOf finds the folder that holds all workspaces from two of them.
func parentOf(t *testing.T, r *harness.Fixture, client *harness.A2A) string {
	t.Helper()
	parent, other := workspaceOf(t, client, "one"), workspaceOf(t, client, "two")
	for parent != "/" && allocated(parent, other) == "" {
		parent = filepath.Dir(parent)
	}
	if allocated(filepath.Join(r.StateDir, "acpbridge", "custom"), parent) == "" {
		t.Fatalf("the workspaces are under %s, which is not in the bridge's state folder", parent)
	}
	return parent
}

// The caller chooses the context id, so nothing in it may become a path.
func TestContextIDsNeitherLeaveTheParentNorShareAFolder(t *testing.T) {
	t.Parallel()
	r := harness.New(t)
	bridge, _ := r.ACPBridge(fake.Script{})
	client := bridge.A2A()
	parent := parentOf(t, r, client)
	if err := os.Symlink(r.Home, filepath.Join(parent, "planted")); err != nil {
		t.Fatal(err)
	}

	long := strings.Repeat("x", 100_000)
	owners := map[string]string{}
	for _, id := range []string{"..", "../..", "/etc", "a/b", "a_b", "", "", long + "1", long + "2", "12345678-a", "12345678-b", "planted", "PLANTED"} {
		workspace := workspaceOf(t, client, id)
		folder := allocated(parent, workspace)
		if folder == "" {
			t.Fatalf("the context %.20q works in %s, outside %s", id, workspace, parent)
		}
		if owner, taken := owners[folder]; taken {
			t.Fatalf("the contexts %.20q and %.20q share %s", owner, id, folder)
		}
		owners[folder] = id
		if id != "" && workspaceOf(t, client, id) != workspace {
			t.Errorf("the context %.20q did not find its workspace again", id)
		}
	}
}

// The caller has to hear that the files of its earlier turns are gone.
func TestWorkspaceSwappedForASymlinkIsNotFollowed(t *testing.T) {
	t.Parallel()
	r := harness.New(t)
	bridge, _ := r.ACPBridge(fake.Script{})
	workspace := workspaceOf(t, bridge.A2A(), "swapped")
	bridge.Stop()
	elsewhere := t.TempDir()
	if err := os.RemoveAll(workspace); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(elsewhere, workspace); err != nil {
		t.Fatal(err)
	}
	bridge.Restart()

	turn := bridge.A2A().Send(fake.Prompt(fake.PutFile("escaped", "x")), harness.InContext("swapped"))
	if left, err := os.ReadDir(elsewhere); err != nil || len(left) > 0 {
		t.Fatalf("written through the symlink: %v, %v", left, err)
	}
	turn.Want(a2a.TaskStateCompleted, "workspace is gone")
}
