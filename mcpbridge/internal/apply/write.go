package apply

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
)

// stagingName is a folder at the top of the work tree, so that files move in and out by a rename. It holds the
// owner's files in old/ until all of the agent's have come from new/. It is also the lock.
const stagingName = ".mcpbridge-apply"

// A swap changes the work tree in steps that it can take back.
type swap struct {
	*Repository
	undo []func() error
}

// write makes a change in the work tree. Git's own checkout would stop halfway at a failure.
func (r *Repository) write(ctx context.Context, change difference) error {
	if len(change.after) == 0 {
		return nil
	}
	staging := filepath.Join(r.Top, stagingName)
	if err := r.root.Mkdir(stagingName, 0o700); errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists: another apply is at work, or one was killed and left files of yours in its folder old; move those back, then remove it", staging)
	} else if err != nil {
		return err
	}
	s := &swap{Repository: r}
	err := s.run(ctx, change)
	if err != nil {
		for _, undo := range slices.Backward(s.undo) {
			if failure := undo(); failure != nil {
				return fmt.Errorf("%w; %w: %w; the files of yours that are missing are in %s/old", err, ErrHalfWritten, failure, staging)
			}
		}
		return errors.Join(err, r.root.RemoveAll(stagingName))
	}
	for name, v := range change.after {
		for dir := range folders(name) { // as git does, but for the working directory
			if info, _ := r.lstat(dir); v.exists() || info == nil || !info.IsDir() || dir+"/" == r.prefix || r.root.Remove(dir) != nil {
				break
			}
		}
	}
	if err := r.root.RemoveAll(stagingName); err != nil {
		return fmt.Errorf("%w: all was applied, but %s is left: %w", ErrHalfWritten, staging, err)
	}
	return nil
}

// ErrHalfWritten marks the only failures after which the work tree is not as it was.
var ErrHalfWritten = errors.New("the work tree could not be tidied")

func (s *swap) run(ctx context.Context, change difference) error {
	// The owner may have saved a file since the merge, as while they were being asked.
	now, err := s.read(ctx, change.before)
	if err != nil {
		return err
	}
	attributes, others := files{}, files{}
	for _, name := range change.after.paths() {
		if now[name] != change.before[name] {
			return fmt.Errorf("%s has just changed; run the command again", name)
		}
		if v := change.after[name]; v.exists() && path.Base(name) == ".gitattributes" {
			attributes[name] = v
		} else if v.exists() {
			others[name] = v
		}
	}
	for _, name := range now.paths() {
		if attributes[name].exists() || !change.after[name].exists() {
			if err := s.moveOut(name); err != nil {
				return err
			}
		}
	}
	// The new attributes say how the other files are written.
	for _, group := range []files{attributes, others} {
		if err := s.stage(ctx, group); err != nil {
			return err
		}
		for _, name := range group.paths() {
			if now[name].exists() && !attributes[name].exists() {
				err = s.moveOut(name)
			}
			if err == nil {
				err = s.moveIn(name, now[name].regular() && now[name].Mode == group[name].Mode)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// stage has git write files into the staging folder.
func (s *swap) stage(ctx context.Context, group files) error {
	for _, part := range s.byRepository(group) {
		for name, v := range part.files {
			part.files[name] = version{v.Mode, cmp.Or(s.contents[v.Blob], v.Blob)}
		}
		if err := s.index(ctx, "", part.files); err != nil {
			return err
		}
		if _, err := part.git.Run(ctx, "checkout-index", "--all", "--prefix="+filepath.Join(s.Top, stagingName, "new", part.prefix)+"/"); err != nil {
			return err
		}
	}
	return nil
}

func (s *swap) moveOut(name string) error {
	kept := path.Join(stagingName, "old", name)
	if err := s.root.MkdirAll(path.Dir(kept), 0o700); err != nil {
		return err
	}
	return s.rename(name, kept)
}

// moveIn follows no symlink and replaces no file, even where the file system takes two names for one.
func (s *swap) moveIn(name string, keepPermissions bool) error {
	for _, dir := range slices.Backward(slices.Collect(folders(name))) {
		if info, err := s.root.Lstat(dir); err == nil && info.IsDir() {
			continue
		}
		if err := s.root.Mkdir(dir, 0o777); err != nil {
			return err
		}
		s.undo = append(s.undo, func() error { return s.root.Remove(dir) })
	}
	if err := s.removeEmpty(name); err != nil {
		return err
	}
	staged := path.Join(stagingName, "new", name)
	if keepPermissions {
		old, err := s.root.Lstat(path.Join(stagingName, "old", name))
		if err == nil {
			err = s.root.Chmod(staged, old.Mode().Perm())
		}
		if err != nil {
			return err
		}
	}
	return s.rename(staged, name)
}

// removeEmpty clears a path that holds at most folders.
func (s *swap) removeEmpty(name string) error {
	info, err := s.lstat(name)
	if info == nil {
		return err
	} else if !info.IsDir() {
		return fmt.Errorf("%s is in the way", name)
	}
	below, err := os.ReadDir(filepath.Join(s.Top, name))
	if err != nil {
		return err
	}
	for _, entry := range below {
		if err := s.removeEmpty(name + "/" + entry.Name()); err != nil {
			return err
		}
	}
	if err := s.root.Remove(name); err != nil {
		return err
	}
	s.undo = append(s.undo, func() error { return s.root.Mkdir(name, info.Mode().Perm()) })
	return nil
}

func (s *swap) rename(from, to string) error {
	if err := s.root.Rename(from, to); err != nil {
		return err
	}
	s.undo = append(s.undo, func() error { return s.root.Rename(to, from) })
	return nil
}
