package workspace

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/workspace/git"
)

// Fill makes a workspace in which no turn has run what [Manager.Create] would make of source. Its folders
// stay the same ones, so a sandbox may already be running on them. After an error it is only fit to be removed.
func (w *Workspace) Fill(ctx context.Context, source domain.Source) error {
	_, err := w.Refill(ctx, source)
	return err
}

// Refill is [Workspace.Fill], and reports false if the workspace already was such a clone.
func (w *Workspace) Refill(ctx context.Context, source domain.Source) (changed bool, err error) {
	if !source.Made() || !w.Source.Made() {
		return false, errors.New("the folder of ACP_CWD cannot be filled")
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	sameRepository := w.Source.Path == source.Path
	w.Source, w.dependencies = source, nil
	defer func() { w.Source.Checkout = nil }() // it may be large
	root, err := w.openRoot()
	if err != nil {
		return false, err
	}
	defer root.Close()
	if source.Kind != domain.Clone {
		return true, errors.Join(w.empty(root, ".", false), w.forgetStart())
	}
	origin, err := w.readOrigin(ctx, w.Source.Ref, source.WorkTree)
	if err != nil {
		return false, err
	}
	defer origin.Close()
	w.Source.Commit = origin.Commit()

	switch made, _ := w.readStart(); {
	case made.Checkout != origin.CheckoutFingerprint():
		err = w.empty(root, ".", sameRepository)
	case made.Fingerprint != origin.Fingerprint():
		origin.Earlier = git.Baseline(filepath.Join(w.home, nextName))
		defer func() { err = errors.Join(err, os.RemoveAll(string(origin.Earlier))) }()
		err = w.keepCheckout(root, made)
	default:
		return false, nil
	}
	if err := errors.Join(err, w.forgetStart()); err != nil {
		return false, err
	}
	return true, w.clone(ctx, origin)
}

func (w *Workspace) clone(ctx context.Context, origin *git.Origin) error {
	var beside sync.WaitGroup
	defer beside.Wait()
	if w.Source.URL == "" {
		beside.Go(func() { w.dependencies = new(dependenciesIn(ctx, origin.View)) })
	}
	if err := origin.Clone(ctx, w.Dir, w.baseline()); err != nil {
		return err
	}
	if err := w.copyIncluded(ctx, origin.View); err != nil {
		return err
	}
	w.stampStart()
	return writeStart(w.home, startOf(origin))
}

// empty removes an earlier filling, but not what a sandbox has mounted: two paths in .git and, if the same
// repository is to follow, the empty folders on which its dependencies are lent.
func (w *Workspace) empty(root *os.Root, dir string, keepEmptyFolders bool) error {
	entries, err := fs.ReadDir(root.FS(), dir)
	for _, entry := range entries {
		switch name := path.Join(dir, entry.Name()); {
		case w.Source.Kind == domain.Clone && (name == ".git/outside" || name == ".git/commondir"):
		case entry.IsDir() && (name == ".git" || keepEmptyFolders && dir != ".git"):
			err = errors.Join(err, w.empty(root, name, keepEmptyFolders))
		default:
			err = errors.Join(err, root.RemoveAll(name))
		}
	}
	if len(entries) > 0 && dir != "." {
		_ = root.Remove(dir) // unless it holds something that stays
	}
	return err
}

// keepCheckout leaves the files of an earlier filling with an index of them, so that git rewrites only those that differ.
// The baseline and the packs move to the folder next, where the new clone can take from them.
func (w *Workspace) keepCheckout(root *os.Root, made start) error {
	included, err := w.readIncluded()
	for _, name := range slices.AppendSeq(made.Submodules, maps.Keys(included)) {
		if name != "" {
			err = errors.Join(err, root.RemoveAll(name))
		}
	}
	packs := path.Join(nextName, git.ClonePacks)
	return cmp.Or(err, rename(w.home, baselineName, nextName),
		rename(w.home, path.Join(workName, ".git", "objects", "pack"), packs), checkFolder(filepath.Join(w.home, packs)),
		w.empty(root, ".git", false), root.MkdirAll(".git", 0o700),
		rename(w.home, path.Join(nextName, "index"), path.Join(workName, ".git", "index")))
}

func (w *Workspace) forgetStart() (err error) {
	for _, name := range []string{baselineName, includedName, startName} {
		err = errors.Join(err, os.RemoveAll(filepath.Join(w.home, name)))
	}
	return err
}
