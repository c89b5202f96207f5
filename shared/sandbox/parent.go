package sandbox

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const (
	namePrefix = "ws-"
	nameBytes  = 8
)

// Parent is the folder under which workspaces are made. It picks their names at random, so no part of a
// workspace's path comes from a caller. Keep the name beside whatever identifies the work, in a [Map] or
// in a database, and hand it to [Parent.Find] at each use.
type Parent struct {
	dir string
}

// NewParent makes dir, readable by its owner alone, if it is missing.
func NewParent(dir string) (*Parent, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if dir, err = filepath.EvalSymlinks(dir); err != nil {
		return nil, err
	}
	return &Parent{dir: dir}, nil
}

// Dir returns the parent's absolute path, free of symlinks.
func (p *Parent) Dir() string { return p.dir }

// Create makes a new, empty workspace. It never adopts something that is already there.
func (p *Parent) Create() (name, dir string, err error) {
	var random [nameBytes]byte
	_, _ = rand.Read(random[:]) // documented never to fail
	name = namePrefix + hex.EncodeToString(random[:])
	if err := os.Mkdir(filepath.Join(p.dir, name), 0o700); err != nil {
		return "", "", err
	}
	if dir, err = p.Find(name); err != nil {
		return "", "", err
	}
	return name, dir, nil
}

// Find returns the path of a workspace, after checking that it is still a real folder directly under the
// parent. The error wraps [fs.ErrNotExist] if it is gone, and [ErrOutside] if something else has replaced it.
func (p *Parent) Find(name string) (string, error) {
	if err := checkName(name); err != nil {
		return "", err
	}
	dir := filepath.Join(p.dir, name)
	info, err := os.Lstat(dir)
	if err != nil {
		return "", err
	}
	resolved, err := resolve(dir)
	if err != nil {
		return "", err
	}
	if !info.IsDir() || resolved != dir {
		return "", fmt.Errorf("%s was replaced by a file or a symlink, which is %w", dir, ErrOutside)
	}
	return dir, nil
}

// Names lists the workspaces, leaving out entries whose names [Parent.Create] would not have picked.
func (p *Parent) Names() ([]string, error) {
	entries, err := os.ReadDir(p.dir)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, entry := range entries {
		if checkName(entry.Name()) == nil {
			names = append(names, entry.Name())
		}
	}
	return names, nil
}

// Remove deletes a workspace and all in it. It removes symlinks, never what they point to.
// A workspace that is already gone is no error.
func (p *Parent) Remove(name string) error {
	if err := checkName(name); err != nil {
		return err
	}
	if resolved, err := resolve(p.dir); err != nil {
		return err
	} else if resolved != p.dir {
		return fmt.Errorf("%s was replaced by a symlink, which is %w", p.dir, ErrOutside)
	}
	root, err := os.OpenRoot(p.dir)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.RemoveAll(name); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	unlock(root, name) // Go's module cache, for one, makes its folders read-only
	return root.RemoveAll(name)
}

// unlock makes a tree's folders writable, as far as it can. The removal that follows reports what is left.
func unlock(root *os.Root, name string) {
	if info, err := root.Lstat(name); err != nil || !info.IsDir() {
		return
	}
	_ = root.Chmod(name, 0o700)
	dir, err := root.OpenRoot(name)
	if err != nil {
		return
	}
	defer dir.Close()
	entries, _ := fs.ReadDir(dir.FS(), ".")
	for _, entry := range entries {
		if entry.IsDir() {
			unlock(dir, entry.Name())
		}
	}
}

func checkName(name string) error {
	digits, ok := strings.CutPrefix(name, namePrefix)
	if !ok || len(digits) != 2*nameBytes || strings.Trim(digits, "0123456789abcdef") != "" {
		return fmt.Errorf("%q is not a name that Create returned, so it is %w", name, ErrOutside)
	}
	return nil
}
