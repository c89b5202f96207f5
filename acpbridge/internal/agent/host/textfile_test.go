package host

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestReadSelectsLines(t *testing.T) {
	f := folder{dir: t.TempDir(), maxBytes: 100}
	must(t, f.write("new/folder/a.txt", "a much longer text that is replaced"))
	must(t, f.write("new/folder/a.txt", "one\r\ntwo\nthree"))
	n := func(n int64) *int64 { return &n }
	for _, c := range []struct {
		line, limit *int64
		want        string
	}{
		{nil, nil, "one\r\ntwo\nthree"},
		{n(2), nil, "two\nthree"},
		{n(2), n(1), "two\n"},
		{n(0), n(1), "one\r\n"},
		{nil, n(0), ""},
		{n(9), n(9), ""},
	} {
		if got, err := f.read("new/folder/a.txt", c.line, c.limit); got != c.want || err != nil {
			t.Errorf("got %q, %v; want %q", got, err, c.want)
		}
	}
	if _, err := f.read("new/missing/a.txt", nil, nil); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}
}

// Paths arrive resolved, so any symlink in one was swapped in after the check.
func TestASwappedSymlinkLeadsNowhere(t *testing.T) {
	f, outside := folder{dir: t.TempDir(), maxBytes: 100}, t.TempDir()
	must(t, f.write(".git/config", "kept"))
	must(t, os.WriteFile(filepath.Join(outside, "config"), []byte("kept"), 0o600))
	for link, target := range map[string]string{
		"out": outside, "out-file": filepath.Join(outside, "config"),
		"in": ".git", "in-file": ".git/config", "dangling": ".git/hook",
	} {
		must(t, os.Symlink(target, filepath.Join(f.dir, link)))
	}
	for _, path := range []string{"out/config", "out-file", "in/config", "in-file", "dangling", "../" + filepath.Base(outside) + "/config"} {
		if text, err := f.read(path, nil, nil); err == nil {
			t.Errorf("read %q through %s", text, path)
		}
		if f.write(path, "changed") == nil {
			t.Errorf("wrote through %s", path)
		}
	}
}

func TestWhatIsNoSmallTextFileIsRefused(t *testing.T) {
	f := folder{dir: t.TempDir(), maxBytes: 4}
	must(t, syscall.Mkfifo(filepath.Join(f.dir, "fifo"), 0o600))
	must(t, os.WriteFile(filepath.Join(f.dir, "large"), []byte("12345"), 0o600))
	must(t, os.WriteFile(filepath.Join(f.dir, "binary"), []byte{0xff}, 0o600))
	read := func(name string) error { _, err := f.read(name, nil, nil); return err }
	for _, c := range []struct {
		err  error
		want string
	}{
		{read("fifo"), "not a regular file"},
		{f.write("fifo", "x"), "not a regular file"},
		{read("fifo/x"), "not a folder"},
		{read("large"), "ACP_MAX_FILE_BYTES"},
		{f.write("large", "abcde"), "ACP_MAX_FILE_BYTES"},
		{read("binary"), "not UTF-8"},
	} {
		if c.err == nil || !strings.Contains(c.err.Error(), c.want) {
			t.Errorf("got %v, want %q", c.err, c.want)
		}
	}
}
