package apply

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ambassy/ambassy/shared/patches"
	"github.com/ambassy/ambassy/shared/sandbox"
)

// protected picks the changes to files from which git or an agent runs commands. The agent's own list can only
// add to them.
func (r *Repository) protected(ctx context.Context, changes []Change, listed []patches.File) ([]Change, error) {
	inUse, err := r.configurationInUse(ctx)
	if err != nil {
		return nil, err
	}
	for _, file := range listed {
		if file.Protected {
			inUse[strings.ToLower(file.Path)] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(changes), func(change Change) bool {
		name := strings.ToLower(change.Path)
		return !patches.Protected(change.Path) && !inUse[name] &&
			!slices.ContainsFunc(slices.Collect(folders(name)), func(dir string) bool { return inUse[dir] })
	}), nil
}

// configurationInUse returns, in lower case, the paths that only this repository gives such a role: its hooks,
// what its configuration includes, and whatever a symlink among the protected files leads to.
func (r *Repository) configurationInUse(ctx context.Context) (map[string]bool, error) {
	hooks, err := r.owner.Line(ctx, "rev-parse", "--path-format=absolute", "--git-path", "hooks")
	if err != nil {
		return nil, err
	}
	// Each include is an origin, then a key, a line feed and a value. Git exits with 1 if there is none.
	includes, _ := r.owner.Fields(ctx, "config", "-z", "--show-origin", "--type=path", "--get-regexp", `^include(if\..*)?\.path$`)
	inUse := map[string]bool{}
	note := func(file string) string {
		if !filepath.IsAbs(file) {
			file = filepath.Join(r.Top, file)
		}
		if name, err := sandbox.Rel(r.Top, file); err == nil { // it follows a link whose target is yet to come
			inUse[strings.ToLower(filepath.ToSlash(name))] = true
		}
		return file
	}
	note(r.gitDir)
	for include := range slices.Chunk(includes, 2) {
		_, file, _ := strings.Cut(include[1], "\n")
		if !filepath.IsAbs(file) {
			file = filepath.Join(filepath.Dir(strings.TrimPrefix(include[0], "file:")), file)
		}
		note(file)
	}
	for _, name := range append(patches.ProtectedNames(), hooks) {
		// One level down is far enough for hooks and settings, and an agent's folder may hold whole checkouts.
		folder := note(name)
		below, _ := os.ReadDir(folder)
		for _, entry := range below {
			if entry.Type()&fs.ModeSymlink != 0 {
				note(filepath.Join(folder, entry.Name()))
			}
		}
	}
	return inUse, nil
}
