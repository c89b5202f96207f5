package git

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

const queryTimeout = time.Minute

// ErrNoRepository is what [Find] returns for a plain folder.
var ErrNoRepository = errors.New("not in a git repository")

// Repository is one that a conversation starts from. It is only ever read, and may be another user's, so
// its configuration is not trusted: git reads only its settings and refs with that, and all else through a [View].
type Repository struct {
	Top string // of the checkout, or the bare repository

	bare      bool
	own       bool   // the operator owns it, and no patch can have written it
	gitDir    string // of this work tree
	commonDir string // of all work trees
}

// Find returns the repository that holds a folder, and looks no higher than ceiling. Both are free of symlinks.
//
// Unlike git it prefers any .git above the folder to a bare repository in it. A patch cannot write a .git,
// but it can write files that look like a bare repository.
func Find(folder, ceiling string) (*Repository, error) {
	r := &Repository{Top: folder}
	for !exists(filepath.Join(r.Top, ".git")) {
		if r.Top == ceiling || r.Top == filepath.Dir(r.Top) {
			if !exists(filepath.Join(folder, "HEAD")) || !exists(filepath.Join(folder, "objects")) {
				return nil, ErrNoRepository
			}
			r.Top, r.bare = folder, true
			break
		}
		r.Top = filepath.Dir(r.Top)
	}
	r.gitDir = r.Top
	if !r.bare {
		r.gitDir = filepath.Join(r.Top, ".git")
	}
	var err error
	if r.gitDir, err = follow(r.Top, r.gitDir, "gitdir: ", r.gitDir); err != nil {
		return nil, err
	}
	if r.commonDir, err = follow(r.gitDir, filepath.Join(r.gitDir, "commondir"), "", r.gitDir); err != nil {
		return nil, err
	}
	r.own = !r.bare && owned(r.Top) && owned(r.gitDir) && owned(r.commonDir)
	return r, nil
}

// follow returns the folder that a file such as .git names, or else the fallback, free of symlinks.
func follow(base, file, prefix, fallback string) (string, error) {
	path := fallback
	if text, err := readRegular(os.OpenFile, file); err == nil {
		path = absolute(base, strings.TrimPrefix(strings.TrimRight(string(text), "\r\n"), prefix))
	}
	path, err := filepath.EvalSymlinks(path)
	if err != nil { // its text would quote the file, which may be a link to any other
		return "", fmt.Errorf("%s names a git folder that is not there", file)
	}
	return path, nil
}

// Folders lists all that a clone would take data from: the work tree, the git folders, the object stores and the links in those.
func (r *Repository) Folders() []string {
	var links []string
	stores := []string{filepath.Join(r.commonDir, "objects")}
	for i := 0; i < len(stores); i++ {
		for _, folder := range []string{stores[i], filepath.Join(stores[i], "pack")} {
			entries, _ := os.ReadDir(folder)
			for _, entry := range entries {
				if entry.Type() == fs.ModeSymlink {
					links = append(links, filepath.Join(folder, entry.Name()))
				}
			}
		}
		alternates, _ := readRegular(os.OpenFile, filepath.Join(stores[i], "info", "alternates"))
		for line := range strings.SplitSeq(string(alternates), "\n") {
			if strings.HasPrefix(line, `"`) {
				stores = append(stores, "/") // a quoted name could be anywhere
			} else if store, err := filepath.EvalSymlinks(absolute(stores[i], line)); err == nil && !slices.Contains(stores, store) {
				stores = append(stores, store)
			}
		}
	}
	return slices.Compact(slices.Concat([]string{r.Top, r.gitDir, r.commonDir}, stores, links))
}

// Head is where a clone begins.
type Head struct {
	Commit string // "" before the first commit
	Branch string // as refs/heads/…; "" if detached
}

// Head resolves a branch, tag or commit, or HEAD if ref is "".
func (r *Repository) Head(ctx context.Context, ref string) (Head, error) {
	if ref == "" {
		both, err := r.query(ctx, "rev-parse", "HEAD", "--symbolic-full-name", "HEAD", "--")
		if lines := strings.Split(both, "\n"); err == nil && len(lines) == 3 && strings.HasPrefix(lines[1], "refs/") {
			return Head{lines[0], lines[1]}, nil
		}
		// Either fails alone in good order: before the first commit, or when detached.
		commit, _ := r.query(ctx, "rev-parse", "--quiet", "--verify", "HEAD")
		branch, err := r.query(ctx, "symbolic-ref", "HEAD")
		switch {
		case errors.Is(err, exec.ErrNotFound):
			return Head{}, errors.New("git is not on PATH: install it")
		case commit == "" && err != nil, ctx.Err() != nil:
			return Head{}, fmt.Errorf("%s is not a git repository that the bridge can read: %w", r.Top, errors.Join(err, ctx.Err()))
		}
		return Head{commit, branch}, nil
	}
	unknown := fmt.Errorf("%q is not a branch, a tag or a commit of one in %s", ref, r.Top)
	commit, err := r.query(ctx, "rev-parse", "--verify", "--end-of-options", ref+"^{commit}")
	if err != nil || strings.HasPrefix(commit, "^") {
		return Head{}, unknown
	}
	if name, _ := r.query(ctx, "rev-parse", "--verify", "--symbolic-full-name", "--end-of-options", ref); strings.HasPrefix(name, "refs/heads/") {
		return Head{commit, name}, nil
	}
	// A stash, or a commit that the owner has dropped, is not on offer.
	if stray, err := r.query(ctx, "rev-list", "-1", "--ignore-missing", commit, "--not", "--branches", "--tags", "--remotes", "HEAD", "--"); err != nil || stray != "" {
		return Head{}, unknown
	}
	return Head{Commit: commit}, nil
}

// query is for commands that run no configured program. Naming the git folder lets git read another user's.
func (r *Repository) query(ctx context.Context, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	g := asOperator(r.gitDir)
	// A partial clone would fetch what it lacks, with the programs that its configuration names.
	g.env = append(g.env, "GIT_DIR="+r.gitDir, "GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=", "GIT_NO_REPLACE_OBJECTS=1")
	return g.run(ctx, args...)
}

// opener opens files in one of the repository's folders. In another user's, no link leads out of that folder.
func (r *Repository) opener(dir string) opener {
	return func(name string, flag int, mode fs.FileMode) (*os.File, error) {
		if r.own {
			return os.OpenFile(absolute(dir, name), flag, mode)
		}
		root, err := os.OpenRoot(dir)
		if err != nil {
			return nil, err
		}
		defer root.Close()
		return root.OpenFile(name, flag, mode)
	}
}

type opener func(name string, flag int, mode fs.FileMode) (*os.File, error)

// openRegular does not wait on a FIFO.
func openRegular(open opener, name string) (*os.File, fs.FileInfo, error) {
	file, err := open(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return nil, nil, errors.Join(fmt.Errorf("%s is not a regular file: %w", name, fs.ErrNotExist), file.Close())
	}
	return file, info, nil
}

func readRegular(open opener, name string) ([]byte, error) {
	file, _, err := openRegular(open, name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, 64<<20))
}

// absolute does not clean the path, since that would fold "link/.." away.
func absolute(dir, name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return dir + "/" + name
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func owned(path string) bool {
	info, err := os.Stat(path)
	return err == nil && int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid()
}
