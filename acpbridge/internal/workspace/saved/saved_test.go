package saved

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"
)

func TestARestoreGivesBackWhatWasSaved(t *testing.T) {
	f := folderAt(newMemory(), t.TempDir())
	at := func(name string) string { return filepath.Join(f.Dir, name) }
	outside := folderAt(nil, t.TempDir())
	put(t, outside, "secret", []byte("not the agent's"))
	names := []string{"a/b/c.txt", "line\nbreak", "-rf", `back\slash`, "trailing ", "locked/inside", "script", "read-only"}
	if runtime.GOOS == "linux" {
		names = append(names, "not \xff UTF-8")
	}
	for _, name := range names {
		put(t, f, name, []byte(name))
	}
	put(t, f, "empty", nil)
	put(t, f, "zeros", make([]byte, 3*chunkBytes))
	put(t, f, "large", slices.Concat(noise(1, chunkBytes+5), make([]byte, 2*chunkBytes), noise(2, 7), make([]byte, 9)))
	must(t, errors.Join(
		os.Mkdir(at("bare"), 0o700), os.Chmod(at("bare"), 0o750|fs.ModeSticky), os.Chmod(at("script"), 0o751), os.Chmod(at("read-only"), 0o400),
		os.Chtimes(at("script"), time.Time{}, time.Unix(1e9, 123456000)), os.Link(at("script"), at("same")),
		os.Symlink(outside.Dir, at("out")), os.Symlink("../nowhere", at("a/dangling")), os.Chmod(at("locked"), 0o500),
	))
	restored := wantRestored(t, f, save(t, f).Root)
	must(t, errors.Join(os.Chmod(at("locked"), 0o700), os.Chmod(filepath.Join(restored.Dir, "locked"), 0o700)))

	script, _ := os.Stat(filepath.Join(restored.Dir, "script"))
	if same, _ := os.Stat(filepath.Join(restored.Dir, "same")); !os.SameFile(script, same) {
		t.Error("a hard link became a copy")
	}
	for e := range f.last.entries {
		if strings.HasPrefix(e.Path, "out/") {
			t.Errorf("the save followed a symlink to %s", e.Path)
		}
	}
}

func TestWhatASaveLeavesOut(t *testing.T) {
	f := folderAt(newMemory(), t.TempDir())
	put(t, f, "unsaved/login", []byte("token"))
	put(t, f, "hole", []byte("start"))
	put(t, f, strings.Repeat("d/", maxDepth+1)+"deep", nil)
	must(t, errors.Join(unix.Mkfifo(filepath.Join(f.Dir, "fifo"), 0o600), os.Truncate(filepath.Join(f.Dir, "hole"), 1<<40)))
	result := save(t, f)
	if want := []string{strings.Repeat("d/", maxDepth) + "d"}; !slices.Equal(result.LeftOut, want) || result.Bytes != 5 {
		t.Errorf("%d bytes are saved, without %q", result.Bytes, result.LeftOut)
	}
	restored, err := restore(t, f.Bucket, result.Root)
	must(t, err)
	names, _ := os.ReadDir(restored.Dir)
	if hole, _ := os.Stat(filepath.Join(restored.Dir, "hole")); len(names) != 2 || hole.Size() != 1<<40 {
		t.Errorf("restored %v, and a file of %d bytes", names, hole.Size())
	}
}

func TestASaveCostsWhatChanged(t *testing.T) {
	bucket := newMemory()
	f := folderAt(bucket, t.TempDir())
	for i := range 1500 {
		put(t, f, fmt.Sprintf("d%d/f%d", i%10, i), fmt.Appendf(nil, "file %d", i))
	}
	history := noise(1, 4*chunkBytes+100)
	put(t, f, "history", history)
	f = settle(t, f)
	costs := func(what string, puts, bytes int) string {
		t.Helper()
		root := save(t, f).Root
		if bucket.puts != puts || bucket.sent > bytes {
			t.Errorf("%s: %d blobs of %d bytes, want %d of at most %d", what, bucket.puts, bucket.sent, puts, bytes)
		}
		return root
	}
	if len(bucket.blobs) != 1 {
		t.Errorf("the first save has %d blobs", len(bucket.blobs))
	}
	costs("no change", 0, 0)
	put(t, f, "history", append(history, "one more turn"...))
	costs("a longer history", 1, 50_000)
	must(t, os.Rename(filepath.Join(f.Dir, "history"), filepath.Join(f.Dir, "moved")))
	wantRestored(t, f, costs("a rename", 1, 50_000))
}

func TestAFileIsReadAgainOnlyIfItMayHaveChanged(t *testing.T) {
	f := folderAt(newMemory(), t.TempDir())
	put(t, f, "a", []byte("first"))
	put(t, f, "b", []byte("other"))
	if save(t, f); len(f.last.Stamps) > 0 && f.last.Stamps["b"].Changed > time.Now().Add(-settleTime).UnixNano() {
		t.Error("the stamp of a file that was just written is trusted")
	}
	f = settle(t, f)
	entries := slices.Collect(f.last.entries)
	entries[1].Size = 3 // only a reading would mend this
	a := filepath.Join(f.Dir, "a")
	must(t, errors.Join(os.WriteFile(a+".new", []byte("again"), 0o644), os.Chtimes(a+".new", time.Time{}, time.Unix(0, entries[0].Modified)), os.Rename(a+".new", a)))
	restored, err := restore(t, f.Bucket, save(t, f).Root)
	must(t, err)
	for name, want := range map[string]string{"a": "again", "b": "oth"} {
		if got, _ := os.ReadFile(filepath.Join(restored.Dir, name)); string(got) != want {
			t.Errorf("%s has %q, want %q", name, got, want)
		}
	}
}

func TestTheBlobsStayWithinTwiceTheFiles(t *testing.T) {
	bucket := newMemory()
	f := folderAt(bucket, t.TempDir())
	for turn := range byte(20) {
		put(t, f, "rewritten", noise(turn, 100_000))
		put(t, f, fmt.Sprint("kept", turn), noise(100+turn, 1000))
		wantRestored(t, f, save(t, f).Root)
	}
	if size := bucket.size(); size > 2*120_000+10_000 {
		t.Errorf("the blobs have %d bytes", size)
	}
}

func TestASaveThatFailsLeavesTheLastOneWhole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		bucket := newMemory()
		f := folderAt(bucket, t.TempDir())
		f.Patience = time.Minute
		put(t, f, "a", []byte("one"))
		bucket.failures = 3
		first := save(t, f)

		put(t, f, "a", []byte("two"))
		bucket.failures = 1000
		if err := f.Save(t.Context(), func(Result) error { t.Error("it was recorded"); return nil }); err == nil || !strings.Contains(err.Error(), "no answer") {
			t.Errorf("the error is %v", err)
		}
		bucket.failures = 0
		if refused := errors.New("refused"); !errors.Is(f.Save(t.Context(), func(Result) error { return refused }), refused) {
			t.Error("a save that was not recorded has no error")
		}
		_, err := restore(t, bucket, first.Root)
		must(t, err)
		if wantRestored(t, f, save(t, f).Root); len(bucket.blobs) != 1 {
			t.Errorf("%d blobs are left", len(bucket.blobs))
		}
	})
}

func TestAFormerHolderDamagesNothing(t *testing.T) {
	bucket := newMemory()
	former := folderAt(bucket, t.TempDir())
	put(t, former, "a", noise(1, 5000))
	present := settle(t, former)
	put(t, present, "b", noise(2, 5000))
	root := save(t, present).Root

	put(t, former, "a", noise(2, 5000))
	_ = former.Save(t.Context(), func(Result) error { return errors.New("it is not the holder") })
	next := wantRestored(t, present, root)
	if result := save(t, next); len(result.Dropped) != 1 {
		t.Errorf("the next holder drops %q, want the former one's blob", result.Dropped)
	}
	wantRestored(t, present, root)
}

func TestARestoreIsWholeOrAbsent(t *testing.T) {
	for name, damage := range map[string]func([]byte) []byte{
		"missing":   func([]byte) []byte { return nil },
		"cut short": func(blob []byte) []byte { return blob[:len(blob)/2] },
		"changed": func(blob []byte) []byte {
			content, _ := decompressor().DecodeAll(blob, nil)
			content[0]++
			return compressor().EncodeAll(content, nil)
		},
	} {
		bucket := newMemory()
		f := folderAt(bucket, t.TempDir())
		put(t, f, "a", []byte("content"))
		root := save(t, f).Root
		for name, blob := range bucket.blobs {
			bucket.blobs[name] = damage(blob)
		}
		restored, err := restore(t, bucket, root)
		if _, absent := os.Lstat(restored.Dir); !errors.Is(err, ErrDamaged) || absent == nil {
			t.Errorf("%s: the error is %v, and that of the folder %v", name, err, absent)
		}
	}
}

func TestARestoreWritesNothingOutside(t *testing.T) {
	outside := t.TempDir()
	for _, entries := range [][]entry{
		{{Path: "../" + filepath.Base(outside) + "/a"}},
		{{Path: outside + "/a"}},
		{{Path: "link", Mode: fs.ModeSymlink, Target: outside}, {Path: "link/a"}},
		{{Path: "link", Mode: fs.ModeSymlink, Target: outside}, {Path: "link/a", Mode: fs.ModeSymlink, Target: "b"}},
		{{Path: "a", Target: os.Args[0]}},
	} {
		f := folderAt(newMemory(), "")
		p := f.last.packer(nil)
		p.send = func(name string, content []byte) { must(t, f.putPack(t.Context(), name, content)) }
		listing, _ := p.add(encode(entries))
		top, _ := p.add(encode(root{Version: version, Pages: []chunk{listing}}))
		p.flush()
		_, err := restore(t, f.Bucket, top.String())
		if written, _ := os.ReadDir(outside); err == nil || len(written) > 0 {
			t.Errorf("%v: the error is %v, and outside are %v", entries, err, written)
		}
	}
}

func TestOnlyAFolderThatEqualsTheSaveIsCurrent(t *testing.T) {
	for name, change := range map[string]func(*Folder) error{
		"":          func(*Folder) error { return nil },
		"a write":   func(f *Folder) error { return os.WriteFile(f.Dir+"/a", []byte("two"), 0) },
		"a chmod":   func(f *Folder) error { return os.Chmod(f.Dir+"/a", 0o700) },
		"a loss":    func(f *Folder) error { return os.Remove(f.Dir + "/a") },
		"a folder":  func(f *Folder) error { return os.Mkdir(f.Dir+"/new", 0o700) },
		"bad index": func(f *Folder) error { return os.Truncate(f.Dir+"/"+indexName, 100) },
	} {
		bucket := newMemory()
		f := folderAt(bucket, t.TempDir())
		put(t, f, "a", []byte("one"))
		root := save(t, f).Root
		must(t, errors.Join(f.Remember(), change(f)))
		again := folderAt(bucket, f.Dir)
		if again.Current(t.Context(), "another save") || again.Current(t.Context(), root) != (name == "") || bucket.gets > 0 {
			t.Errorf("wrong after %q, with %d requests", name, bucket.gets)
		}
	}
}

func TestASaveOutlastsAnAgentThatSwapsItsFiles(t *testing.T) {
	f := folderAt(newMemory(), t.TempDir())
	outside := folderAt(nil, t.TempDir())
	put(t, outside, "secret", []byte("not the agent's"))
	var agent sync.WaitGroup
	defer agent.Wait()
	agent.Go(func() {
		name := filepath.Join(f.Dir, "x")
		for range 300 {
			for _, err := range []error{
				os.Mkdir(name, 0o700), os.Remove(name), os.Symlink(outside.Dir, name), os.Remove(name), os.WriteFile(name, nil, 0o600), os.Remove(name),
				os.Symlink(outside.Dir+"/secret", name), os.Remove(name), unix.Mkfifo(name, 0o600), os.Remove(name),
			} {
				if err != nil {
					t.Error(err)
				}
			}
		}
	})
	for range 300 {
		if save(t, f).Bytes > 0 {
			t.Fatal("the save has a file from outside")
		}
	}
}
