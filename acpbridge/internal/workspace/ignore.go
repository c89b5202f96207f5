package workspace

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
)

const (
	maxIgnoreBytes = 1 << 20
	maxIndexBytes  = 64 << 20
	maxStagedPath  = maxFolderPath + 256 // no scan finds a longer one
)

// ignoreFilter takes in what `git add --all` would. Git is asked about a skeleton that holds only folders and
// copies of the .gitignore files: in the workspace itself it could be held by a FIFO, or led out by a symlink.
type ignoreFilter struct {
	ledger   *ledger
	root     *os.Root
	skeleton string

	staged pathSet // nil until needed

	checker *exec.Cmd // nil until needed
	ask     io.WriteCloser
	answers *bufio.Reader
}

func newIgnoreFilter(l *ledger, root *os.Root) (*ignoreFilter, error) {
	f := &ignoreFilter{ledger: l, root: root, skeleton: filepath.Join(l.dir, "skeleton")}
	if err := os.RemoveAll(f.skeleton); err != nil {
		return nil, err
	}
	return f, os.Mkdir(f.skeleton, 0o700)
}

func (f *ignoreFilter) close() {
	if f.checker != nil {
		_ = f.ask.Close()
		_ = f.checker.Wait() // its status says only whether anything was ignored
	}
}

func (f *ignoreFilter) enter(dir *os.Root, name string) error {
	rules, leftOut := read(dir, ".gitignore", modeFile, maxIgnoreBytes)
	if leftOut != "" {
		return nil
	}
	if err := os.MkdirAll(filepath.Join(f.skeleton, name), 0o700); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(f.skeleton, name, ".gitignore"), rules, 0o600)
}

func (f *ignoreFilter) judge(ctx context.Context, name string, isDir bool) (bool, string, error) {
	// Passing over .git at every depth turns a nested repository into plain files, which a patch can carry.
	if strings.EqualFold(path.Base(name), ".git") {
		return true, "", nil
	}
	if f.ledger.tracked[name] {
		return false, "", nil
	}
	ignored, err := f.ignored(ctx, name, isDir)
	if !ignored || err != nil {
		return false, "", err
	}
	if f.staged == nil {
		f.staged = f.readIndex(ctx)
	}
	return !f.staged[name], "", nil
}

func (f *ignoreFilter) ignored(ctx context.Context, name string, isDir bool) (bool, error) {
	if f.checker == nil {
		if err := f.start(ctx); err != nil {
			return false, fmt.Errorf("git check-ignore: %w", err)
		}
	}
	if isDir { // for the rules that end in a slash
		if err := os.MkdirAll(filepath.Join(f.skeleton, name), 0o700); err != nil {
			return false, err
		}
	}
	// The dot keeps a name that starts with a colon from being read as pathspec magic.
	if _, err := io.WriteString(f.ask, "./"+name+"\x00"); err != nil {
		return false, fmt.Errorf("git check-ignore: %w", err)
	}
	var fields [4]string // the rule's file, line and pattern, then the path
	for i := range fields {
		var err error
		if fields[i], err = f.answers.ReadString(0); err != nil {
			return false, fmt.Errorf("git check-ignore: %w", errors.Join(err, context.Cause(ctx)))
		}
	}
	pattern := fields[2]
	return pattern != "\x00" && !strings.HasPrefix(pattern, "!"), nil
}

func (f *ignoreFilter) start(ctx context.Context) error {
	inSkeleton := isolatedGit(f.skeleton, "GIT_DIR="+f.ledger.dir, "GIT_WORK_TREE="+f.skeleton, "GIT_FLUSH=1")
	cmd := inSkeleton.command(ctx, "check-ignore", "--no-index", "--stdin", "-z", "--verbose", "--non-matching")
	ask, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	answers, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	f.checker, f.ask, f.answers = cmd, ask, bufio.NewReader(answers)
	return nil
}

// readIndex lists a copy of the agent's index, to find ignored files that it added on purpose.
// An index is plain data, and names nothing to run. One that cannot be read counts as empty.
func (f *ignoreFilter) readIndex(ctx context.Context) pathSet {
	staged := pathSet{}
	index, leftOut := read(f.root, ".git/index", modeFile, maxIndexBytes)
	copied := filepath.Join(f.ledger.dir, "agent-index")
	if leftOut != "" || os.WriteFile(copied, index, 0o600) != nil {
		return staged
	}
	listing := &boundedBuffer{limit: maxIndexBytes}
	if _, err := isolatedGit(f.ledger.dir, "GIT_DIR="+f.ledger.dir, "GIT_INDEX_FILE="+copied).pipe(ctx, nil, listing, "ls-files", "-z"); err != nil {
		return staged
	}
	for _, name := range records(string(listing.data)) {
		// The agent chose these names, and each costs an entry for every folder above it.
		if len(name) <= maxStagedPath && len(staged) < maxEntries+2*len(f.ledger.base) {
			staged.add(name)
		}
	}
	return staged
}

// pathSet holds files and the folders above them.
type pathSet map[string]bool

func (s pathSet) add(name string) {
	for ; name != "." && !s[name]; name = path.Dir(name) {
		s[name] = true
	}
}
