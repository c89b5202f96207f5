package git

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// maxPointerBytes is from the specification of Git LFS.
const maxPointerBytes = 1024

const attributesFile = ".gitattributes"

func (c clone) listLFSFiles(ctx context.Context) (string, error) {
	if !c.mayHaveAttributes() {
		return "", nil
	}
	return c.git().run(ctx, "ls-files", "-z", ":(attr:filter=lfs)")
}

// mayHaveAttributes is false if neither the owner's settings nor any file in the clone's index gives attributes.
// An index of version 2 spells each path out.
func (c clone) mayHaveAttributes() bool {
	index, err := os.ReadFile(filepath.Join(c.gitDir, "index"))
	return err != nil || hasAttributes(c.gitDir) || !bytes.HasPrefix(index, []byte("DIRC\x00\x00\x00\x02")) || bytes.Contains(index, []byte(attributesFile))
}

// hasAttributes reports whether a git folder of the bridge's gives attributes that are in no file of the work tree.
func hasAttributes(gitDir string) bool {
	return exists(filepath.Join(gitDir, "info", "attributes")) || exists(filepath.Join(gitDir, globalAttributes))
}

// removeLFSFiles has them checked out anew, which is how their content gets into the clone's store.
func (c clone) removeLFSFiles(ctx context.Context) error {
	listing, err := c.listLFSFiles(ctx)
	if err != nil {
		return err
	}
	work, err := os.OpenRoot(c.work)
	if err != nil {
		return err
	}
	for name := range records(listing) {
		discard(work, name)
	}
	return work.Close()
}

// fillPointers gives the files of Git LFS their content, from the owner's store. Nothing is downloaded.
func (c clone) fillPointers(ctx context.Context) error {
	listing, err := c.listLFSFiles(ctx)
	if err != nil {
		return err
	}
	// Without its filter, git would take each file that has its content for a changed one.
	_, notInstalled := exec.LookPath("git-lfs")
	if notInstalled == nil {
		err = configure(c.gitDir, "filter.lfs.process", "git-lfs filter-process", "filter.lfs.required", "true",
			"filter.lfs.clean", "git-lfs clean -- %f", "filter.lfs.smudge", "git-lfs smudge -- %f", "lfs.skipDownloadErrors", "true")
	}
	work, failure := os.OpenRoot(c.work)
	if err := cmp.Or(failure, err); err != nil {
		return err
	}
	defer work.Close()
	var filled []string
	for name := range records(listing) {
		id, size, mode := readPointer(work, name)
		if id == "" {
			continue
		}
		err := fs.ErrNotExist
		if notInstalled == nil {
			err = c.fillPointer(work, name, id, size, mode)
		}
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case errors.Is(err, fs.ErrNotExist):
			c.Notes.Pointers = append(c.Notes.Pointers, filepath.Join(c.path, name))
		case err != nil:
			return fmt.Errorf("copy %q from the Git LFS store: %w", name, err)
		default:
			filled = append(filled, name)
		}
	}
	// The filter puts each in the clone's own store, and gives git the same pointer as before.
	return editIndex(ctx, c.git(), filepath.Join(c.gitDir, "index"), filled, "update-index", "-z", "--stdin")
}

// readPointer returns no id for a file that is something else.
func readPointer(work *os.Root, name string) (id string, size int64, mode fs.FileMode) {
	info, err := work.Lstat(name)
	if err != nil || !info.Mode().IsRegular() || info.Size() > maxPointerBytes {
		return "", 0, 0
	}
	text, _ := work.ReadFile(name)
	_, err = fmt.Sscanf(string(text), "version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %d\n", &id, &size)
	if err != nil || len(id) != 64 || strings.Trim(id, "0123456789abcdef") != "" {
		return "", 0, 0
	}
	return id, size, info.Mode().Perm()
}

func (c clone) fillPointer(work *os.Root, name, id string, size int64, mode fs.FileMode) error {
	stored := filepath.Join(cmp.Or(c.settings.values["lfs.storage"], "lfs"), "objects", id[:2], id[2:4], id)
	content, info, err := openRegular(c.opener(c.commonDir), stored)
	if err != nil {
		return fs.ErrNotExist
	}
	defer content.Close()
	if info.Size() != size {
		return fs.ErrNotExist
	}
	return errors.Join(work.Remove(name), create(work.OpenFile, name, mode, content))
}
