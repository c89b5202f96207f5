package git

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// View is a temporary git folder through which git sees a repository's objects, index and work tree, but not its
// configuration or hooks. So git runs no program of that repository's, fetches nothing, and writes only here.
type View struct {
	*Repository
	head     Head
	settings *settings
	dir      string
}

// View makes one in the folder temp, with head as its HEAD. Close it.
func (r *Repository) View(ctx context.Context, temp string, head Head) (*View, error) {
	settings, err := r.settings(ctx)
	if err != nil {
		return nil, err
	}
	return r.view(temp, head, settings)
}

func (r *Repository) view(temp string, head Head, settings *settings) (v *View, err error) {
	v = &View{Repository: r, head: head, settings: settings}
	if v.dir, err = os.MkdirTemp(temp, "view-"); err != nil {
		return nil, err
	}
	err = errors.Join(v.settings.initialize(v.dir, head, slices.Concat(contentKeys, sparseKeys, statusKeys)...),
		writeFiles(v.dir, map[string][]byte{"objects/info/alternates": []byte(filepath.Join(r.commonDir, "objects") + "\n")}))
	shared, _ := fs.Glob(os.DirFS(r.gitDir), "sharedindex.*")
	for _, name := range append(shared, "index") {
		if failure := copyRegular(r.opener(r.gitDir), name, filepath.Join(v.dir, name)); !errors.Is(failure, fs.ErrNotExist) {
			err = errors.Join(err, failure)
		}
	}
	if err != nil {
		v.Close()
		return nil, err
	}
	return v, nil
}

// Close removes the view.
func (v *View) Close() { _ = os.RemoveAll(v.dir) }

// hasWorkTree is false also where a .git file names a bare repository, as beside its linked worktrees.
func (v *View) hasWorkTree() bool {
	return !v.bare && (v.gitDir != v.commonDir || !v.settings.is("core.bare", false))
}

func (v *View) git() runner { return isolated(v.Top, "GIT_DIR="+v.dir, "GIT_WORK_TREE="+v.Top) }

func (v *View) list(ctx context.Context, args ...string) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	listing, err := v.git().run(ctx, args...)
	return slices.Collect(records(listing)), err
}
