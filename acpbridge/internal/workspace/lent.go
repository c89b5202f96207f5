package workspace

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/workspace/git"
)

// maxDependencies bounds a sandbox's mounts.
const maxDependencies = 100

// Dependencies lists, relative to a clone's repository, its ignored folders of third-party
// code. A repository that is bare, fetched or gone has none. The first call after a filling gives what that found.
func (w *Workspace) Dependencies(ctx context.Context) []string {
	if w.Source.Kind != domain.Clone || w.Source.URL != "" {
		return nil
	}
	w.mu.Lock()
	found := w.dependencies
	w.dependencies = nil
	w.mu.Unlock()
	if found != nil {
		return *found
	}
	r, _, err := w.manager.repository(w.Source)
	if err != nil {
		return nil
	}
	view, err := r.View(ctx, w.home, git.Head{Branch: "refs/heads/none"})
	if err != nil {
		return nil
	}
	defer view.Close()
	return dependenciesIn(ctx, view)
}

func dependenciesIn(ctx context.Context, view *git.View) []string {
	folders, _ := view.IgnoredFolders(ctx, "node_modules", ".venv", "venv")
	// The topmost matter most.
	slices.SortStableFunc(folders, func(a, b string) int { return strings.Count(a, "/") - strings.Count(b, "/") })
	return folders[:min(len(folders), maxDependencies)]
}

// copyIncluded gives a new clone the ignored files that .worktreeinclude names, and records
// their names, so that no patch holds them.
func (w *Workspace) copyIncluded(ctx context.Context, view *git.View) error {
	repository := w.Source.Path
	if _, err := os.Stat(filepath.Join(repository, git.IncludeFile)); w.Source.URL != "" || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	names, err := view.Included(ctx)
	if err != nil {
		return err
	}
	from, err := os.OpenRoot(repository)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := w.openRoot()
	if err != nil {
		return err
	}
	defer to.Close()
	hidden := w.manager.hiddenIn(repository)
	var copied []string
	for _, name := range names {
		info, err := from.Lstat(name)
		if err != nil || !info.Mode().IsRegular() || hidden(filepath.Join(repository, name)) {
			continue
		}
		switch err := errors.Join(ctx.Err(), copyFile(from, to, name, info.Mode().Perm())); {
		case err == nil:
			copied = append(copied, name)
		case !errors.Is(err, fs.ErrExist): // what the commit has stays as it is
			return fmt.Errorf("copy what %s names: %w", git.IncludeFile, err)
		}
	}
	return os.WriteFile(filepath.Join(w.home, includedName), []byte(strings.Join(copied, "\x00")), 0o600)
}

func copyFile(from, to *os.Root, name string, mode fs.FileMode) error {
	source, err := open(from, name, modeFile)
	if err != nil {
		return err
	}
	defer source.Close()
	if err := to.MkdirAll(path.Dir(name), 0o700); err != nil {
		return err
	}
	file, err := to.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, source)
	return errors.Join(err, file.Close())
}

// readIncluded returns the names that copyIncluded recorded.
func (w *Workspace) readIncluded() (map[string]bool, error) {
	record, err := os.ReadFile(filepath.Join(w.home, includedName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	included := map[string]bool{}
	for name := range strings.SplitSeq(string(record), "\x00") {
		included[name] = true
	}
	return included, err
}
