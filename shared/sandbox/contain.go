// Package sandbox allocates workspaces under one parent folder, and says whether a path stays inside a folder.
//
// A check describes the file system at the moment of the call. Whoever can write in the folder can plant a
// symlink the moment after, so open files through [os.Root] and use the check to judge what others will open.
package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// ErrOutside is wrapped by the error for a path that leads out of its root.
var ErrOutside = errors.New("outside the workspace")

// maxLinks is the number of symlinks that Linux follows in one path.
const maxLinks = 40

// Contains reports whether path is root or lies under it, as judged by [Rel].
// A path that cannot be resolved is not contained.
func Contains(root, path string) bool {
	_, err := Rel(root, path)
	return err == nil
}

// Rel returns where path leads, relative to root and free of symlinks: "." for root itself.
// A relative path starts at root. The path need not exist, and a dangling symlink counts as its target,
// since that is where a write would land. If that is not under root, the error wraps [ErrOutside].
func Rel(root, path string) (string, error) {
	if root == "" {
		return "", errors.New("sandbox: no root folder given")
	}
	root, err := filepath.Abs(root)
	if err != nil {
		return "", err
	}
	realRoot, err := resolve(root)
	if err != nil {
		return "", err
	}
	full := path
	if !filepath.IsAbs(path) {
		full = root + string(filepath.Separator) + path // Join would fold "link/.." away
	}
	// The kernel takes "link/.." to the parent of the link's target, while many programs clean the path
	// first. We do not know who will open it, so both readings must stay inside.
	readings := []string{full}
	if clean := filepath.Clean(full); clean != full {
		readings = []string{clean, full}
	}
	var rel string
	for _, reading := range readings {
		resolved, err := resolve(reading)
		if err != nil {
			return "", err
		}
		if rel, err = filepath.Rel(realRoot, resolved); err != nil || !filepath.IsLocal(rel) {
			return "", fmt.Errorf("%q is %w", path, ErrOutside)
		}
	}
	return rel, nil
}

// resolve follows an absolute path one name at a time. Unlike filepath.EvalSymlinks it carries on
// through names that do not exist.
func resolve(path string) (string, error) {
	at, todo := splitRoot(path)
	for links := 0; len(todo) > 0; {
		next := filepath.Join(at, todo[0])
		todo = todo[1:]

		info, err := os.Lstat(next)
		missing := errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
		if err != nil && !missing {
			return "", err
		}
		if missing || info.Mode()&fs.ModeSymlink == 0 {
			at = next
			continue
		}

		if links++; links > maxLinks {
			return "", &fs.PathError{Op: "resolve", Path: path, Err: syscall.ELOOP}
		}
		target, err := os.Readlink(next)
		if err != nil {
			return "", err
		}
		top, names := splitRoot(target)
		if filepath.IsAbs(target) {
			at = top
		}
		todo = append(names, todo...)
	}
	return at, nil
}

// splitRoot returns the top folder of path's volume, and the names that follow it.
func splitRoot(path string) (top string, names []string) {
	volume := filepath.VolumeName(path)
	names = strings.FieldsFunc(path[len(volume):], func(r rune) bool { return r == '/' || r == filepath.Separator })
	return volume + string(filepath.Separator), names
}
