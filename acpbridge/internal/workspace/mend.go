package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/workspace/git"
)

// This file deals with parts of a workspace that somebody has deleted.

// Intact reports whether the agent's folders are still the ones that were made or opened.
// A process that runs in a deleted folder does not see a new one of the same name.
func (w *Workspace) Intact() bool {
	for dir, was := range w.folders {
		if now, err := os.Lstat(dir); err != nil || !os.SameFile(was, now) {
			return false
		}
	}
	return true
}

func (w *Workspace) noteFolders() (err error) {
	w.folders = map[string]fs.FileInfo{}
	for _, dir := range []string{w.Dir, w.Private} {
		if w.folders[dir], err = os.Lstat(dir); err != nil {
			return err
		}
	}
	return nil
}

// remakeFolders puts an empty folder where one of the agent's is missing, so that the other is not lost with it.
// A clone is not made again here, since its conversation needs a new starting point.
func (w *Workspace) remakeFolders() {
	_ = os.Mkdir(w.Private, 0o700) // what is still wrong is found by the checks that follow
	if w.Source.Kind == domain.Scratch && os.Mkdir(w.Dir, 0o700) == nil {
		w.Emptied = true
		w.report(&reported{}) // the agent has deleted nothing
	}
}

// MendBaseline makes a clone's baseline again if it was deleted. The error says why no patch can be made.
func (w *Workspace) MendBaseline(ctx context.Context) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.mendBaseline(ctx)
}

func (w *Workspace) mendBaseline(ctx context.Context) error {
	if w.Source.Kind != domain.Clone || w.baseline().Exists() {
		return nil
	}
	if err := w.remakeBaseline(ctx); err != nil {
		return fmt.Errorf("the folder %q of this conversation's workspace was deleted. It held the starting point for patches, which cannot be made again: %w. "+
			"Begin a new conversation. The agent's files are still in the folder that `acpbridge conversations` shows", baselineName, err)
	}
	return nil
}

// remakeBaseline clones the starting point once more, and keeps only the baseline of that clone.
func (w *Workspace) remakeBaseline(ctx context.Context) (err error) {
	origin, err := w.startingPoint(ctx)
	if err != nil {
		return err
	}
	defer origin.Close()
	next := filepath.Join(w.home, nextName)
	defer func() { err = errors.Join(err, os.RemoveAll(next)) }()
	if err := cmp.Or(os.RemoveAll(next), os.MkdirAll(filepath.Join(next, workName), 0o700)); err != nil {
		return err
	}
	if err := origin.Clone(ctx, filepath.Join(next, workName), git.Baseline(filepath.Join(next, baselineName))); err != nil {
		return err
	}
	w.report(&reported{}) // what the earlier patches led to went with the baseline, so the next patch is the whole one
	return cmp.Or(os.RemoveAll(string(w.baseline())), rename(w.home, path.Join(nextName, baselineName), baselineName))
}

// startingPoint finds in the repository exactly what the clone was made of.
func (w *Workspace) startingPoint(ctx context.Context) (*git.Origin, error) {
	if w.Source.Sent {
		return nil, errors.New("it came from the caller's machine")
	}
	made, recorded := w.readStart()
	committed := w.Source.Commit != "" && (made.Clean || !w.Source.WorkTree)
	ref, workTree := w.Source.Ref, w.Source.WorkTree
	if committed {
		ref, workTree = w.Source.Commit, false
	}
	origin, err := w.readOrigin(ctx, ref, workTree)
	if err != nil {
		return nil, err
	}
	if made.Fingerprint == origin.Fingerprint() || committed && (!recorded || slices.Equal(made.Submodules, origin.Submodules())) {
		return origin, nil
	}
	origin.Close()
	return nil, errors.New("the repository's files have changed since")
}
