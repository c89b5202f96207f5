package workspace

import (
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	maxEntries    = 200_000 // in a scratch workspace, or changed in a clone
	maxDepth      = 100
	maxFolderPath = 800 // with the state folder before it, within the 1,024 bytes of macOS

	// settleTime exceeds the coarsest file clock. A file younger than this could be written again without
	// its stamp changing, so the next scan reads it again.
	settleTime = 2 * time.Second
)

// Modes, as git writes them.
const (
	modeFile       = "100644"
	modeExecutable = "100755"
	modeSymlink    = "120000"
	modeSubmodule  = "160000"
)

// entry is one path of a workspace. Its fields are exported for encoding/gob.
type entry struct {
	Mode    string
	Size    int64
	Sum     string // the content's git object id; "" if it was not read
	LeftOut string // why it was not read
	Changed int64  // ctime, which unlike mtime an agent cannot set back
	Settled bool
}

func (e entry) same(other entry) bool {
	return e.Mode == other.Mode && e.Sum == other.Sum && e.LeftOut == other.LeftOut &&
		(e.Sum != "" || e.Changed == other.Changed)
}

// snapshot holds a workspace's entries by slash-separated path. A folder appears only if it was left out.
type snapshot map[string]entry

// since returns the sorted paths that are new or different, and those that are gone.
func (s snapshot) since(before snapshot) (changed, deleted []string) {
	for name, now := range s {
		if was, ok := before[name]; !ok || !was.same(now) {
			changed = append(changed, name)
		}
	}
	for name := range before {
		if _, ok := s[name]; !ok {
			deleted = append(deleted, name)
		}
	}
	slices.Sort(changed)
	slices.Sort(deleted)
	return changed, deleted
}

// scanner takes a snapshot of a scratch workspace while the agent may still be changing things. It reaches files
// only through os.Root, and never opens one in a way that could wait.
type scanner struct {
	*Workspace
	before  snapshot // saves reading what has not changed
	found   snapshot
	visited int
}

func (s *scanner) folder(ctx context.Context, dir *os.Root, prefix string, depth int) error {
	listing, err := dir.Open(".")
	if err != nil {
		return s.unreadable(prefix, err)
	}
	defer listing.Close()
	for {
		names, err := listing.Readdirnames(1024)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return s.unreadable(prefix, err)
		}
		for _, name := range names {
			if err := s.visit(ctx, dir, name, path.Join(prefix, name), depth); err != nil {
				return err
			}
		}
	}
}

func (s *scanner) visit(ctx context.Context, dir *os.Root, base, name string, depth int) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if s.visited++; s.visited > maxEntries {
		return errTooMany
	}
	info, err := dir.Lstat(base)
	if err != nil {
		return s.unreadable(name, err)
	}
	if info.IsDir() && (depth >= maxDepth || len(name) > maxFolderPath) {
		s.found[name] = entry{LeftOut: tooDeep}
		return nil
	}

	e := describe(info)
	switch was := s.before[name]; {
	case info.IsDir():
		if e.LeftOut = toolFolder(dir, name); e.LeftOut != "" {
			break
		}
		sub, err := openFolder(dir, base)
		if err != nil {
			return s.unreadable(name, err)
		}
		defer sub.Close()
		return s.folder(ctx, sub, name, depth+1)
	case e.Mode == "":
		e.LeftOut = notRegular
	case e.Mode != modeSymlink && e.Size > s.MaxFileBytes:
		e.LeftOut = tooLarge
	case was.Settled && was.Sum != "" && was.Changed == e.Changed && was.Size == e.Size:
		e.Sum = was.Sum
	default:
		if e.Sum, err = s.sum(dir, base, e); err != nil {
			return s.unreadable(name, err)
		}
	}
	s.found[name] = e
	return nil
}

// unreadable lists a path as left out, so that it is not mistaken for a deleted one.
func (s *scanner) unreadable(name string, err error) error {
	if name == "" {
		return err
	}
	if !errors.Is(err, fs.ErrNotExist) {
		s.found[name] = entry{LeftOut: unreadable}
	}
	return nil
}

func (s *scanner) sum(dir *os.Root, name string, e entry) (string, error) {
	content, err := open(dir, name, e.Mode)
	if err != nil {
		return "", err
	}
	defer content.Close()
	h := formatOf("").blobHash(e.Size)
	if _, err := io.Copy(h, io.LimitReader(content, e.Size)); err != nil {
		return "", err
	}
	return hex.EncodeToString(h.Sum(nil)), nil
}

func isEmpty(dir *os.Root, name string) bool {
	listing, err := dir.OpenFile(name, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return false
	}
	defer listing.Close()
	_, err = listing.Readdirnames(1)
	return errors.Is(err, io.EOF)
}

func describe(info fs.FileInfo) entry {
	e := entry{Size: info.Size()}
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		e.Changed = changeTime(stat)
		e.Settled = time.Since(time.Unix(0, e.Changed)) > settleTime
	}
	switch mode := info.Mode(); {
	case mode.IsRegular() && mode&0o100 != 0:
		e.Mode = modeExecutable
	case mode.IsRegular():
		e.Mode = modeFile
	case mode&fs.ModeSymlink != 0:
		e.Mode = modeSymlink
	}
	return e
}

// openFolder is dir.OpenRoot, which as it stands would wait for ever on a FIFO put where the folder was.
// It opens every name but the last with O_DIRECTORY, hence the dot.
func openFolder(dir *os.Root, name string) (*os.Root, error) {
	return dir.OpenRoot(name + "/.")
}

// open returns a regular file's content, or a symlink's target.
func open(dir *os.Root, name, mode string) (io.ReadCloser, error) {
	if mode == modeSymlink {
		target, err := dir.Readlink(name)
		return io.NopCloser(strings.NewReader(target)), err
	}
	// Without O_NONBLOCK, a FIFO put where the file was would hold the open for ever.
	file, err := dir.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, errors.Join(errors.New("not a regular file"), err, file.Close())
	}
	return file, nil
}

// read returns what open would, or the reason to leave the path out.
func read(dir *os.Root, name, mode string, limit int64) (content []byte, leftOut string) {
	file, err := open(dir, name, mode)
	if err != nil {
		return nil, unreadable
	}
	defer file.Close()
	switch content, err = io.ReadAll(io.LimitReader(file, limit+1)); {
	case err != nil:
		return nil, unreadable
	case int64(len(content)) > limit:
		return nil, tooLarge
	}
	return content, ""
}

// objectFormat is the hash with which a repository names its objects.
type objectFormat func() hash.Hash

// formatOf tells the format from an object id. With none, it is SHA-256.
func formatOf(id string) objectFormat {
	if len(id) == 2*sha1.Size {
		return sha1.New
	}
	return sha256.New
}

func (f objectFormat) blobHash(size int64) hash.Hash {
	h := f()
	fmt.Fprintf(h, "blob %d\x00", size)
	return h
}

func (f objectFormat) sum(content []byte) string {
	h := f.blobHash(int64(len(content)))
	h.Write(content)
	return hex.EncodeToString(h.Sum(nil))
}
