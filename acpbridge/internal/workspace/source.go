package workspace

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// verbatim overrides every attribute that would make a file differ from its blob, or change how it is diffed.
// It goes in info/attributes, which outranks any .gitattributes.
const verbatim = "* -text !eol -ident !filter !working-tree-encoding !diff\n"

// source is the operator's repository. It is only ever read.
type source struct {
	dir  string
	bare bool
	git  git
}

func openSource(ctx context.Context, dir string) (*source, error) {
	if _, err := exec.LookPath("git"); err != nil {
		return nil, errors.New("git is not on PATH: install it")
	}
	dir, err := realPath(dir)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()

	s := &source{dir: dir, git: operatorGit(dir)}
	bare, err := s.git.run(ctx, "rev-parse", "--is-bare-repository")
	if err != nil {
		return nil, fmt.Errorf("%s is not a git repository that the bridge can read (%w); for a plain folder use ACP_CWD", dir, err)
	}
	s.bare = bare == "true"
	if up, err := s.git.run(ctx, "rev-parse", "--show-cdup"); err != nil {
		return nil, err
	} else if up != "" && !s.bare {
		return nil, fmt.Errorf("%s is inside a repository: name its top folder, %s", dir, filepath.Join(dir, up))
	}
	if _, err := s.head(ctx); err != nil {
		return nil, fmt.Errorf("%s has no commit at HEAD: commit something first", dir)
	}
	return s, nil
}

func (s *source) head(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	return s.git.run(ctx, "rev-parse", "--verify", "HEAD^{commit}")
}

func (s *source) dirty(ctx context.Context) (bool, error) {
	if s.bare {
		return false, nil
	}
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	status, err := s.git.run(ctx, "status", "--porcelain", "--untracked-files=normal")
	return status != "", err
}

// clone fills home's work and ledger folders, and returns their commit. This is the last time that the
// bridge runs git in work: from here on its .git belongs to the agent.
func (s *source) clone(ctx context.Context, home string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, cloneTimeout)
	defer cancel()
	work, ledger := filepath.Join(home, workName), filepath.Join(home, ledgerName)

	// --no-local copies only what HEAD reaches, so no hard links, stashes or other branches come along.
	if _, err := s.git.run(ctx, "clone", "--quiet", "--no-local", "--single-branch", "--no-checkout", "--template=",
		"--origin=origin", "--config=user.name=Agent", "--config=user.email=agent@localhost", "--", s.dir, work); err != nil {
		return "", err
	}
	if err := keepVerbatim(filepath.Join(work, ".git")); err != nil {
		return "", err
	}
	inWork := isolatedGit(work)
	for _, args := range [][]string{
		{"remote", "remove", "origin"}, // or a push would write to the operator's repository
		{"reset", "--quiet", "--hard"},
		{"clone", "--quiet", "--no-local", "--bare", "--depth=1", "--template=", "--", work, ledger},
	} {
		if _, err := inWork.run(ctx, args...); err != nil {
			return "", err
		}
	}
	if err := keepVerbatim(ledger); err != nil {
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
