package git

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

const (
	cloneTimeout = 10 * time.Minute
	queryTimeout = time.Minute
)

// verbatim overrides every attribute that would make a file differ from its blob, or change how it is diffed.
// It goes in info/attributes, which outranks any .gitattributes.
const verbatim = "* -text !eol -ident !filter !working-tree-encoding !diff\n"

// Repository is the path of a repository of the operator's. It is only ever read.
type Repository string

// Check says why the repository cannot be cloned, with advice.
func (r Repository) Check(ctx context.Context) error {
	switch up, err := r.query(ctx, "rev-parse", "--show-cdup"); {
	case errors.Is(err, exec.ErrNotFound):
		return errors.New("git is not on PATH: install it")
	case err != nil:
		return fmt.Errorf("%s is not a git repository that the bridge can read (%w); for a plain folder use ACP_CWD", r, err)
	case up != "" && !r.bare(ctx):
		return fmt.Errorf("%s is inside a repository: name its top folder, %s", r, filepath.Join(string(r), up))
	}
	if _, err := r.Head(ctx); err != nil {
		return fmt.Errorf("%s has no commit at HEAD: commit something first", r)
	}
	return nil
}

// Head returns the commit at which a clone would begin.
func (r Repository) Head(ctx context.Context) (string, error) {
	return r.query(ctx, "rev-parse", "--verify", "HEAD^{commit}")
}

// Dirty reports whether the work tree has uncommitted changes.
func (r Repository) Dirty(ctx context.Context) (bool, error) {
	status, err := r.query(ctx, "status", "--porcelain", "--untracked-files=normal")
	if err != nil && r.bare(ctx) {
		return false, nil
	}
	return status != "", err
}

func (r Repository) bare(ctx context.Context) bool {
	answer, _ := r.query(ctx, "rev-parse", "--is-bare-repository")
	return answer == "true"
}

func (r Repository) query(ctx context.Context, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	return asOperator(string(r)).run(ctx, args...)
}

// Clone makes a clone in work and its [Baseline] in baseline, and returns their commit. This is the last time
// that the bridge runs git in work: from here on its .git belongs to the agent.
func (r Repository) Clone(ctx context.Context, work, baseline string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, cloneTimeout)
	defer cancel()

	// --no-local copies only what HEAD reaches, so no hard links, stashes or other branches come along.
	if _, err := asOperator(string(r)).run(ctx, "clone", "--quiet", "--no-local", "--single-branch", "--no-checkout", "--template=",
		"--origin=origin", "--config=user.name=Agent", "--config=user.email=agent@localhost", "--", string(r), work); err != nil {
		return "", err
	}
	if err := keepVerbatim(filepath.Join(work, ".git")); err != nil {
		return "", err
	}
	inWork := isolated(work)
	for _, args := range [][]string{
		{"remote", "remove", "origin"}, // or a push would write to the operator's repository
		{"reset", "--quiet", "--hard"},
		{"clone", "--quiet", "--no-local", "--bare", "--depth=1", "--template=", "--", work, baseline},
	} {
		if _, err := inWork.run(ctx, args...); err != nil {
			return "", err
		}
	}
	if err := keepVerbatim(baseline); err != nil {
		return "", err
	}
	return inWork.run(ctx, "rev-parse", "--verify", "HEAD^{commit}")
}

func keepVerbatim(gitDir string) error {
	if err := os.MkdirAll(filepath.Join(gitDir, "info"), 0o700); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(gitDir, "info", "attributes"), []byte(verbatim), 0o600)
}
