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

	"github.com/ambassy/ambassy/mcpbridge/internal/git"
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
	for _, part := range r.byRepository(present) {
		if err := r.index(ctx, "", part.files); err != nil {
			return nil, err
		}
		if _, err := part.git.ReadingPaths(part.files.paths()).Run(ctx, "update-index", "--add", "-z", "--stdin"); err != nil {
			return nil, err
		}
		found, err := entries(ctx, r.scratch, "")
		if err != nil {
			return nil, err
		}
		for name, v := range found {
			present[part.prefix+name] = v
		}
	}
	return present, nil
}

// A portion is the files of one repository in the work tree: the top one, or a submodule. Each has its own
// line endings and filters.
type portion struct {
	prefix string // "" or ending in a slash; the files' paths are without it
	files  files
	git    git.Command
}

func (r *Repository) byRepository(all files) map[string]portion {
	portions := map[string]portion{}
	for name, v := range all {
		part := portion{files: files{}, git: r.scratch}
		for dir := range folders(name) {
			if info, _ := r.lstat(dir + "/.git"); info != nil {
				part.prefix, part.git.Dir = dir+"/", filepath.Join(r.Top, dir)
				part.git = part.git.With("GIT_DIR="+filepath.Join(part.git.Dir, ".git"), "GIT_WORK_TREE="+part.git.Dir)
				break
			}
		}
		if _, known := portions[part.prefix]; !known {
			portions[part.prefix] = part
		}
		portions[part.prefix].files[strings.TrimPrefix(name, part.prefix)] = v
	}
	return portions
}

// readNew returns the files that the owner has and a tree lacks, less the ignored ones.
func (r *Repository) readNew(ctx context.Context, tree string) (files, error) {
	if err := r.index(ctx, tree, nil); err != nil {
		return nil, err
	}
	names, err := r.scratch.Fields(ctx, "ls-files", "-z", "--others", "--exclude-standard")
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
