package workspace

import (
	"bytes"
	"path/filepath"
	"testing"
)

func attach(t *testing.T, w *Workspace, files ...File) {
	t.Helper()
	_, err := w.Attach(files)
	must(t, err)
}

// Even inside the workspace, a symlink could put a caller's settings.json among the agent's configuration.
func TestAPlantedSymlinkDoesNotSteerAnAttachment(t *testing.T) {
	w, settings := fresh(t, config{}), File{"settings.json", []byte("{}")}
	shell(t, w.Dir, "mkdir .claude; ln -s .claude .attachments")
	if _, err := w.Attach([]File{settings}); err == nil {
		t.Error("the file was saved through a linked folder")
	}
	shell(t, w.Dir, "rm .attachments; mkdir .attachments; ln -s ../.claude/settings.json .attachments/settings.json")
	attach(t, w, settings)
	if exists(filepath.Join(w.Dir, ".claude/settings.json")) {
		t.Error("the file was saved through a link")
	}
}

func TestAnAttachmentComesBackOnlyIfTheAgentChangesIt(t *testing.T) {
	w := fresh(t, config{})
	write(t, w.Dir, "earlier", "x")
	collect(t, w)
	attach(t, w, File{"read.txt", []byte("a")}, File{"edit.txt", []byte("b")})
	write(t, w.Dir, ".attachments/edit.txt", "c")
	equal(t, "the files", files(collect(t, w)), map[string]string{".attachments/edit.txt": "c"})
}

func TestAnAttachmentStaysOutOfThePatch(t *testing.T) {
	w := fresh(t, config{Repo: repository(t, "a", "a\n")})
	attach(t, w, File{"spec.txt", []byte("attached")})
	shell(t, w.Dir, "echo b >a; git add --all")
	if patch := collect(t, w).Patch.Text; len(patch) == 0 || bytes.Contains(patch, []byte("attach")) {
		t.Errorf("the patch is:\n%s", patch)
	}
}
