package workspace

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

const png = "\x89PNG\r\n\x1a\n\x00\x00"

// files returns each file of an artifact as "media type: content".
func files(artifact *a2a.Artifact) map[string]string {
	found := map[string]string{}
	if artifact != nil {
		for _, part := range artifact.Parts {
			if raw, ok := part.Content.(a2a.Raw); ok {
				found[part.Filename] = part.MediaType + ": " + string(raw)
			}
		}
	}
	return found
}

func TestEachTurnReturnsTheFilesThatItChanged(t *testing.T) {
	w := fresh(t, Config{})
	equal(t, "an idle turn's artifacts", len(collect(t, w)), 0)

	write(t, w.Dir, "a.md", "one", "src/b.ts", "b", "c.png", png, "empty", "", "same", "same")
	equal(t, "the first turn", files(collect(t, w)["files"]), map[string]string{
		"a.md": "text/markdown: one", "src/b.ts": "text/plain: b", "c.png": "image/png: " + png,
		"empty": "text/plain: ", "same": "text/plain: same",
	})

	// The same size, in the same tick of the file clock, and across a restart.
	write(t, w.Dir, "a.md", "two", "same", "same")
	must(t, os.Remove(filepath.Join(w.Dir, "c.png")))
	w = reopen(t, w)
	second := collect(t, w)["files"]
	equal(t, "the second turn", files(second), map[string]string{"a.md": "text/markdown: two"})
	equal(t, "the deleted files", notes(second)["deleted"], []any{"c.png"})
	equal(t, "an idle turn's artifacts", len(collect(t, w)), 0)
}

// Only a settled file is spared a second reading, and then a change must show in its stamp, mtime or not.
func TestAChangeWithItsTimeSetBackIsSeen(t *testing.T) {
	w := fresh(t, Config{})
	past := time.Unix(1e9, 0)
	write(t, w.Dir, "a", "one")
	must(t, os.Chtimes(filepath.Join(w.Dir, "a"), past, past))
	collect(t, w)
	settled := w.reported.Files["a"]
	settled.Settled, settled.Changed = true, settled.Changed-int64(settleTime)
	w.reported.Files["a"] = settled

	write(t, w.Dir, "a", "two")
	must(t, os.Chtimes(filepath.Join(w.Dir, "a"), past, past))
	equal(t, "the files", files(collect(t, w)["files"]), map[string]string{"a": "text/plain: two"})
}

func TestWhatIsLeftOutIsListed(t *testing.T) {
	w, outside := fresh(t, Config{MaxFileBytes: 4}), t.TempDir()
	write(t, outside, "secret", "key")
	write(t, w.Dir, "1", "1111", "2", "2222", "3", "3333", "4", "4444", "5", "5", "big", "12345",
		"app/node_modules/x/index.js", "x", ".git/config", "x", strings.Repeat("d/", maxDepth+1)+"deep", "x")
	must(t, os.Symlink(filepath.Join(outside, "secret"), filepath.Join(w.Dir, "link")))
	must(t, os.Symlink(outside, filepath.Join(w.Dir, "folder-link")))
	must(t, syscall.Mkfifo(filepath.Join(w.Dir, "fifo"), 0o600))

	artifact := collect(t, w)["files"]
	equal(t, "the number of files", len(files(artifact)), 4)
	equal(t, "what was left out", leftOut(artifact), map[string]string{
		"5": overTotal, "big": tooLarge, "app/node_modules": "a dependency folder", ".git": "version control data",
		"link": "a symlink", "folder-link": "a symlink", "fifo": "not a regular file",
		strings.Repeat("d/", maxDepth) + "d": "nested too deeply",
	})
	equal(t, "the next turn's artifacts", len(collect(t, w)), 0)
}

func TestTheNumberOfFilesAndTheListOfTheRestAreBounded(t *testing.T) {
	w := fresh(t, Config{})
	for i := range maxFiles + maxListed + 7 {
		write(t, w.Dir, fmt.Sprint(i), "x")
	}
	artifact := collect(t, w)["files"]
	equal(t, "files, listed and counted", []any{len(files(artifact)), len(leftOut(artifact)), notes(artifact)["leftOutCount"]},
		[]any{maxFiles, maxListed, float64(maxListed + 7)})
}

// An agent's background process can swap things between the scan's look at a path and its open.
func TestOpeningWhatWasSwappedNeitherWaitsNorLeaves(t *testing.T) {
	w, outside := fresh(t, Config{}), t.TempDir()
	write(t, outside, "secret", "key")
	must(t, syscall.Mkfifo(filepath.Join(w.Dir, "fifo"), 0o600))
	must(t, os.Symlink(outside, filepath.Join(w.Dir, "link")))
	root, err := w.openRoot()
	must(t, err)
	defer root.Close()

	for _, name := range []string{"fifo", "link", "link/secret"} {
		if content, reason := read(root, name, modeFile, 100); reason != unreadable {
			t.Errorf("read(%q) = %q, %q", name, content, reason)
		}
		if _, err := openFolder(root, name); err == nil {
			t.Errorf("openFolder(%q) succeeded", name)
		}
	}
}

func BenchmarkCollectAnIdleTurn(b *testing.B) {
	w := fresh(b, Config{})
	b.ReportAllocs()
	for b.Loop() {
		_, err := w.Collect(b.Context(), "task", nothingLost)
		must(b, err)
	}
}
