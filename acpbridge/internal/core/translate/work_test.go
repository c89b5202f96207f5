package translate

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/google/go-cmp/cmp"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/workspace"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal(t *testing.T, what string, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func shell(t *testing.T, dir, script string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
}

// newWorkspace has a path that a URL must escape.
func newWorkspace(t *testing.T, source domain.Source, maxFileBytes int64) *workspace.Workspace {
	m, err := workspace.New(workspace.Config{Dir: filepath.Join(t.TempDir(), "a b#c"), Source: source, MaxFileBytes: maxFileBytes})
	must(t, err)
	ws, err := m.Create(t.Context(), source)
	must(t, err)
	return ws
}

func scratch(t *testing.T, maxFileBytes int64) *workspace.Workspace {
	return newWorkspace(t, domain.Source{Kind: domain.Scratch}, maxFileBytes)
}

// clone begins with the files that script makes.
func clone(t *testing.T, script string, maxFileBytes int64) *workspace.Workspace {
	repo := t.TempDir()
	shell(t, repo, script+"; git init -q; git add .; git -c user.name=T -c user.email=t@localhost -c maintenance.auto=false commit -qm first")
	return newWorkspace(t, domain.Source{Kind: domain.Clone, Path: repo}, maxFileBytes)
}

// workOf is a turn that runs script. The artifact named by lost never reached its task.
func workOf(t *testing.T, ws *workspace.Workspace, script string, lost a2a.ArtifactID) ([]*a2a.Artifact, string) {
	t.Helper()
	shell(t, ws.Dir, script)
	artifacts, notice, err := Work(t.Context(), ws, "task", func(_ context.Context, task a2a.TaskID, artifact a2a.ArtifactID) (bool, error) {
		return task == "task" && artifact == lost, nil
	}, "the-lent-token")
	must(t, err)
	return artifacts, notice
}

func dataOf(artifact *a2a.Artifact) map[string]any {
	data, _ := artifact.Parts[len(artifact.Parts)-1].Data().(map[string]any)
	return data
}

func TestFilesComeBackWithTheirTypesAndWhatIsMissing(t *testing.T) {
	ws := scratch(t, 100)
	workOf(t, ws, "touch old", "")
	artifacts, notice := workOf(t, ws, `rm old; printf one >a.md; printf b >b.ts; printf '\211PNG\r\n\032\n\0\0' >c; ln -s a.md link`, "")
	equal(t, "the work", []any{artifacts, notice}, []any{[]*a2a.Artifact{{
		ID: artifacts[0].ID, Name: "files", Description: "3 files made or changed, 1 path left out, 1 path deleted",
		Parts: a2a.ContentParts{
			rawPart("a.md", "text/markdown", "one"), rawPart("b.ts", "text/plain", "b"), rawPart("c", "image/png", png),
			{MediaType: "application/json", Content: a2a.Data{Value: map[string]any{
				"deleted": []any{"old"}, "deletedCount": 1.0,
				"leftOut": []any{map[string]any{"path": "link", "reason": "a symlink"}}, "leftOutCount": 1.0,
			}}},
		},
	}}, ""})
	artifacts, _ = workOf(t, ws, "", "")
	equal(t, "an idle turn's artifacts", len(artifacts), 0)
}

func TestTheNumberOfFilesAndTheListOfTheRestAreBounded(t *testing.T) {
	artifacts, _ := workOf(t, scratch(t, 100), fmt.Sprintf("touch $(seq %d)", workspace.MaxFiles+maxListedPaths+7), "")
	data := dataOf(artifacts[0])
	equal(t, "files, listed and counted", []any{len(artifacts[0].Parts) - 1, len(data["leftOut"].([]any)), data["leftOutCount"]},
		[]any{workspace.MaxFiles, maxListedPaths, float64(maxListedPaths + 7)})
}

func TestAPatchIsTextUnlessJSONWouldChangeIt(t *testing.T) {
	ws := clone(t, "echo a >a", 100)
	artifacts, notice := workOf(t, ws, "echo b >>a", "")
	equal(t, "the first turn", []any{len(artifacts), artifacts[0].Name, strings.HasSuffix(artifacts[0].Parts[0].Text(), " a\n+b\n"), notice}, []any{1, "changes.patch", true, ""})
	equal(t, "its data", dataOf(artifacts[0]), map[string]any{
		"summary": "1 file changed, 1 insertion(+)", "baseCommit": ws.Source.Commit, "headCommit": ws.Source.Commit, "resultCommit": dataOf(artifacts[0])["resultCommit"],
		"fileCount": 1.0, "files": []any{map[string]any{"path": "a", "status": "modified", "added": 1.0, "deleted": 0.0}},
	})

	artifacts, _ = workOf(t, ws, `printf 'caf\351\n' >>a`, "")
	part := artifacts[1].Parts[0]
	equal(t, "the second turn", []any{part.Filename, part.MediaType, strings.HasSuffix(string(part.Raw()), " b\n+caf\xe9\n")}, []any{"turn.patch", patchType, true})

	artifacts, _ = workOf(t, ws, "echo a >a", "")
	equal(t, "once all is undone", []any{artifacts[0].Description, len(artifacts[0].Parts)}, []any{"no changes", 1})
}

func TestWhatAPatchLacksIsTold(t *testing.T) {
	artifacts, notice := workOf(t, clone(t, "seq 1000 >long", 100), "rm long; seq 100 >large", "")
	equal(t, "the notice", notice, "The patch is incomplete: it leaves out 1 path, listed in its data part. "+
		"changes.patch is withheld: it is over 800 bytes. The operator can raise ACP_MAX_FILE_BYTES, or take the work from the workspace.")
	equal(t, "the parts, and the paths left out", []any{len(artifacts[0].Parts), dataOf(artifacts[0])["leftOutCount"]}, []any{1, 1.0})
}

// Without the lost changes, the next turn.patch would apply to nothing that the caller has.
func TestWorkThatItsTaskNeverStoredComesBackAgain(t *testing.T) {
	ws := clone(t, "echo a >a", 100)
	workOf(t, ws, "echo one >>a", "")
	dropped, _ := workOf(t, ws, "echo two >>a", "")
	artifacts, _ := workOf(t, ws, "echo three >>a", dropped[len(dropped)-1].ID)
	if patch := artifacts[1].Parts[0].Text(); !strings.HasSuffix(patch, " one\n+two\n+three\n") {
		t.Errorf("turn.patch is:\n%s", patch)
	}
}
