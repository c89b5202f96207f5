package apply

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// lstat returns nil if there is nothing at a path. As for git, nothing is behind a symlink.
func (r *Repository) lstat(name string) (fs.FileInfo, error) {
	for _, dir := range slices.Backward(slices.Collect(folders(name))) {
		if info, err := r.root.Lstat(dir); err == nil && !info.IsDir() {
			return nil, nil
		}
	}
	info, err := r.root.Lstat(name)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil
	}
	return info, err
}

// checkCase refuses two names that the file system takes for one. After a rename from one to the other, the
// new file would seem to be there already, and would be deleted with the old.
func (r *Repository) checkCase(names []string) error {
	spelling := map[string]string{}
	for _, name := range names {
		if other, seen := spelling[strings.ToLower(name)]; seen {
			one, _ := r.lstat(other)
			if two, _ := r.lstat(name); os.SameFile(one, two) {
				return &PathsError{"these names are one file here", []string{other, name}, "Add --branch NAME, and merge that."}
			}
		}
		spelling[strings.ToLower(name)] = name
	}
	return nil
}

// read returns the owner's files at some paths as git would store them, be they tracked, ignored or in a submodule.
// Git takes from the likely versions what it would take from the index: whether a file keeps its CRLF, and its
// mode on a file system that has none.
func (r *Repository) read(ctx context.Context, likely files) (files, error) {
	present := files{}
	for name, v := range likely {
		if info, err := r.lstat(name); err != nil {
			return nil, err
		} else if info != nil && (info.Mode().IsRegular() || info.Mode()&fs.ModeSymlink != 0) {
			present[name] = v
		}
	}
	if err := r.index(ctx, "", present); err != nil {
		return nil, err
	}
	if _, err := r.scratch.readingPaths(present.paths()).run(ctx, "update-index", "--add", "-z", "--stdin"); err != nil {
		return nil, err
	}
	return r.indexed(ctx)
}

// readNew returns the files that the owner has and a tree lacks, less the ignored ones.
func (r *Repository) readNew(ctx context.Context, tree string) (files, error) {
	if err := r.index(ctx, tree, nil); err != nil {
		return nil, err
	}
	names, err := r.scratch.fields(ctx, "ls-files", "-z", "--others", "--exclude-standard")
	if err != nil {
		return nil, err
	}
	unknown := files{}
	for _, name := range names {
		unknown[name] = version{}
	}
	return r.read(ctx, unknown)
}

// inTheWay returns what the owner has where a change needs room: a file where it needs a folder, or anything
// at or below the path of a new file.
func (r *Repository) inTheWay(change difference) (obstacles []string, err error) {
	for name, v := range change.after {
		if !v.exists() || change.before[name].exists() {
			continue
		}
		for dir := range folders(name) {
			if info, err := r.lstat(dir); err != nil {
				return nil, err
			} else if dir == stagingName || info != nil && !info.IsDir() && !change.before[dir].exists() {
				obstacles = append(obstacles, dir)
			}
		}
		info, err := r.lstat(name)
		switch {
		case info == nil:
		case info.IsDir():
			err = filepath.WalkDir(filepath.Join(r.Top, name), func(found string, entry fs.DirEntry, err error) error {
				below, _ := filepath.Rel(r.Top, found)
				below = filepath.ToSlash(below)
				if err == nil && !entry.IsDir() && !change.before[below].exists() {
					obstacles = append(obstacles, below)
					return fs.SkipAll
				}
				return err
			})
		default:
			obstacles = append(obstacles, name)
		}
		if err != nil {
			return nil, err
		}
	}
	slices.Sort(obstacles)
	return slices.Compact(obstacles), nil
}
