package saved

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// memory is a bucket with one folder.
type memory struct {
	mu               sync.Mutex
	blobs            map[string][]byte
	puts, gets, sent int
	failures         int // of the next puts, after each has stored its blob
}

func newMemory() *memory { return &memory{blobs: map[string][]byte{}} }

func (m *memory) Put(_ context.Context, _, name string, content []byte) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.blobs[name], m.puts, m.sent = content, m.puts+1, m.sent+len(content)
	if m.failures > 0 {
		m.failures--
		return errors.New("no answer")
	}
	return nil
}

func (m *memory) Get(_ context.Context, _, name string) ([]byte, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.gets++; m.blobs[name] == nil {
		return nil, fs.ErrNotExist
	}
	return m.blobs[name], nil
}

func (m *memory) List(context.Context, string) ([]string, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Collect(maps.Keys(m.blobs)), nil
}

func (m *memory) Delete(_ context.Context, _, name string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.blobs, name)
	return nil
}

func (m *memory) size() (total int) {
	for _, blob := range m.blobs {
		total += len(blob)
	}
	return total
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func folderAt(bucket Bucket, dir string) *Folder {
	return &Folder{Bucket: bucket, Name: "ws", Dir: dir, Keep: func(path string) bool { return path != indexName && path != "unsaved" }}
}

func put(t testing.TB, f *Folder, name string, content []byte) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(filepath.Join(f.Dir, name)), 0o755))
	must(t, os.WriteFile(filepath.Join(f.Dir, name), content, 0o644))
}

// noise does not compress.
func noise(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

// save deletes at once what the save drops, and leaves the bucket's counts as those of this save.
func save(t testing.TB, f *Folder) (result Result) {
	t.Helper()
	bucket := f.Bucket.(*memory)
	bucket.puts, bucket.sent = 0, 0
	must(t, f.Save(t.Context(), func(r Result) error { result = r; return nil }))
	for _, name := range result.Dropped {
		delete(bucket.blobs, name)
	}
	return result
}

func restore(t testing.TB, bucket Bucket, root string) (*Folder, error) {
	t.Helper()
	f := folderAt(bucket, filepath.Join(t.TempDir(), "restored"))
	return f, f.Restore(t.Context(), root, t.TempDir())
}

// wantRestored checks that a save gives back the folder as it is.
func wantRestored(t *testing.T, f *Folder, root string) *Folder {
	t.Helper()
	restored, err := restore(t, f.Bucket, root)
	must(t, err)
	if diff := cmp.Diff(describe(t, f.Dir), describe(t, restored.Dir)); diff != "" {
		t.Fatalf("the folder (-saved +restored):\n%.3000s", diff)
	}
	return restored
}

func describe(t *testing.T, dir string) map[string]string {
	found := map[string]string{}
	must(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil || path == dir {
			return err
		}
		about := fmt.Sprint(info.Mode(), " ", info.ModTime().UnixNano())
		if info.Mode().IsRegular() {
			var content []byte
			content, err = os.ReadFile(path)
			about += fmt.Sprintf(" %d bytes %s", len(content), bytes.TrimRight(content, "\x00"))
		} else if !info.IsDir() {
			about, err = os.Readlink(path)
		}
		found[path[len(dir):]] = about
		return err
	}))
	return found
}

// settle stands for the time after which a save trusts the stamps of the files.
func settle(t testing.TB, f *Folder) *Folder {
	t.Helper()
	settled, err := restore(t, f.Bucket, save(t, f).Root)
	must(t, err)
	return settled
}
