package git

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Ignorer says which paths the .gitignore files of a clone exclude. Git is asked about a folder that holds only
// folders and copies of those files: in the clone itself it could be held by a FIFO, or led out by a symlink.
type Ignorer struct {
	baseline Baseline
	dir      string

	checker *exec.Cmd // nil until needed
	ask     io.WriteCloser
	answers *bufio.Reader
}

// OpenIgnorer returns an Ignorer with no rules. A baseline has one at a time.
func (b Baseline) OpenIgnorer() (*Ignorer, error) {
	i := &Ignorer{baseline: b, dir: filepath.Join(string(b), "skeleton")}
	if err := os.RemoveAll(i.dir); err != nil {
		return nil, err
	}
	return i, os.Mkdir(i.dir, 0o700)
}

// Close ends the Ignorer's git.
func (i *Ignorer) Close() {
	if i.checker != nil {
		_ = i.ask.Close()
		_ = i.checker.Wait() // its status says only whether anything was ignored
	}
}

// AddRules takes a folder's .gitignore. Call it before asking about what the folder holds.
func (i *Ignorer) AddRules(folder string, rules []byte) error {
	if err := os.MkdirAll(filepath.Join(i.dir, folder), 0o700); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(i.dir, folder, ".gitignore"), rules, 0o600)
}

// Ignored reports whether the rules exclude a path.
func (i *Ignorer) Ignored(ctx context.Context, name string, isDir bool) (bool, error) {
	if i.checker == nil {
		if err := i.start(ctx); err != nil {
			return false, fmt.Errorf("git check-ignore: %w", err)
		}
	}
	if isDir { // for the rules that end in a slash
		if err := os.MkdirAll(filepath.Join(i.dir, name), 0o700); err != nil {
			return false, err
		}
	}
	// The dot keeps a name that starts with a colon from being read as pathspec magic.
	if _, err := io.WriteString(i.ask, "./"+name+"\x00"); err != nil {
		return false, fmt.Errorf("git check-ignore: %w", err)
	}
	var fields [4]string // the rule's file, line and pattern, then the path
	for n := range fields {
		var err error
		if fields[n], err = i.answers.ReadString(0); err != nil {
			return false, fmt.Errorf("git check-ignore: %w", errors.Join(err, context.Cause(ctx)))
		}
	}
	pattern := fields[2]
	return pattern != "\x00" && !strings.HasPrefix(pattern, "!"), nil
}

func (i *Ignorer) start(ctx context.Context) error {
	git := isolated(i.dir, "GIT_DIR="+string(i.baseline), "GIT_WORK_TREE="+i.dir, "GIT_FLUSH=1")
	cmd := git.command(ctx, "check-ignore", "--no-index", "--stdin", "-z", "--verbose", "--non-matching")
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
	i.checker, i.ask, i.answers = cmd, ask, bufio.NewReader(answers)
	return nil
}
