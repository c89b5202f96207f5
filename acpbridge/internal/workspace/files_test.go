package workspace

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

const png = "\x89PNG\r\n\x1a\n\x00\x00"

func files(changes *Changes) map[string]string {
	found := map[string]string{}
	for _, file := range changes.Files {
		found[file.Name] = string(file.Content)
	}
	return found
}

func TestEachTurnReturnsTheFilesThatItChanged(t *testing.T) {
	w := fresh(t, config{})
	unchanged(t, w)

	write(t, w.Dir, "a.md", "one", "src/b.ts", "b", "c.png", png, "empty", "", "same", "same")
	equal(t, "the first turn", files(collect(t, w)), map[string]string{
		"a.md": "one", "src/b.ts": "b", "c.png": png,
		"empty": "", "same": "same",
	})

	// The same size, in the same tick of the file clock, and across a restart.
	write(t, w.Dir, "a.md", "two", "same", "same")
	must(t, os.Remove(filepath.Join(w.Dir, "c.png")))
	w = reopen(t, w)
	second := collect(t, w)
	equal(t, "the second turn", files(second), map[string]string{"a.md": "two"})
	equal(t, "the deleted files", second.Deleted, []string{"c.png"})
	unchanged(t, w)
}

// Only a settled file is spared a second reading, and then a change must show in its stamp, mtime or not.
func TestAChangeWithItsTimeSetBackIsSeen(t *testing.T) {
	w := fresh(t, config{})
	past := time.Unix(1e9, 0)
	write(t, w.Dir, "a", "one")
	must(t, os.Chtimes(filepath.Join(w.Dir, "a"), past, past))
	collect(t, w)
	settled := w.reported.Files["a"]
	settled.Settled, settled.Changed = true, settled.Changed-int64(settleTime)
	w.reported.Files["a"] = settled

	write(t, w.Dir, "a", "two")
	must(t, os.Chtimes(filepath.Join(w.Dir, "a"), past, past))
	equal(t, "the files", files(collect(t, w)), map[string]string{"a": "two"})
}

func TestWhatIsLeftOutIsListed(t *testing.T) {
	w, outside := fresh(t, config{MaxFileBytes: 4}), t.TempDir()
	write(t, outside, "secret", "key")
	write(t, w.Dir, "1", "1111", "2", "2222", "3", "3333", "4", "4444", "5", "5", "big", "12345",
		"app/node_modules/x/index.js", "x", ".git/config", "x", strings.Repeat("d/", maxDepth+1)+"deep", "x")
	must(t, os.Symlink(filepath.Join(outside, "secret"), filepath.Join(w.Dir, "link")))
	must(t, os.Symlink(outside, filepath.Join(w.Dir, "folder-link")))
	must(t, syscall.Mkfifo(filepath.Join(w.Dir, "fifo"), 0o600))

	changes := collect(t, w)
	equal(t, "the number of files", len(files(changes)), 4)
	equal(t, "what was left out", leftOut(changes), map[string]string{
		"5": overTotal, "big": tooLarge, "app/node_modules": "a dependency folder", ".git": "version control data",
		"link": "a symlink", "folder-link": "a symlink", "fifo": "not a regular file",
		strings.Repeat("d/", maxDepth) + "d": "nested too deeply",
	})
	unchanged(t, w)
}

// An agent's background process can swap things between the scan's look at a path and its open.
func TestOpeningWhatWasSwappedNeitherWaitsNorLeaves(t *testing.T) {
	w, outside := fresh(t, config{}), t.TempDir()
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
	w := fresh(b, config{})
	b.ReportAllocs()
	for b.Loop() {
		_, err := w.Collect(b.Context(), Receipt{}, nothingLost)
		must(b, err)
	}
}

func TestAFolderWithAnEverydayNameIsLeftOutOnlyIfAToolFilledIt(t *testing.T) {
	w := fresh(t, config{})
	write(t, w.Dir, "vendor/acme/client.go", "x", "lib/venv/__init__.py", "x", "rails/vendor/app.js", "x", "rails/vendor/bundle/ruby/3.3/gem.rb", "x",
		"go/vendor/modules.txt", "x", "php/vendor/composer/installed.json", "x", "rust/vendor/libc/.cargo-checksum.json", "x",
		"pip/vendor/six-1.0.dist-info/RECORD", "x", "venv/pyvenv.cfg", "x")
	changes := collect(t, w)
	equal(t, "the files", files(changes), map[string]string{"vendor/acme/client.go": "x", "lib/venv/__init__.py": "x", "rails/vendor/app.js": "x"})
	equal(t, "what was left out", leftOut(changes), map[string]string{
		"rails/vendor/bundle": dependencyFolder, "go/vendor": dependencyFolder, "php/vendor": dependencyFolder,
		"rust/vendor": dependencyFolder, "pip/vendor": dependencyFolder, "venv": dependencyFolder,
	})
}

func TestCopiedCodeLeavesRoomForTheAgentsOwn(t *testing.T) {
	w := fresh(t, config{MaxFileBytes: 1})
	write(t, w.Dir, "vendor/1", "x", "vendor/2", "x", "vendor/3", "x", "vendor/4", "x", "web", "x")
	equal(t, "what was left out", leftOut(collect(t, w)), map[string]string{"vendor/4": overTotal})
}

// The first release recorded every folder of that name as left out.
func TestAFolderThatIsNoLongerLeftOutIsNotCalledDeleted(t *testing.T) {
	w := fresh(t, config{})
	write(t, w.Dir, "vendor/own.go", "x")
	w.report(&reported{Files: snapshot{"vendor": {LeftOut: dependencyFolder}}})
	changes := collect(t, w)
	equal(t, "the numbers of files and deletions", []int{len(changes.Files), len(changes.Deleted)}, []int{1, 0})

	write(t, w.Dir, "vendor/modules.txt", "x")
	changes = collect(t, w)
	equal(t, "the numbers of omissions and deletions", []int{len(changes.LeftOut), len(changes.Deleted)}, []int{1, 0})
}
