package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/workspace/saved"
)

// This file is for replicas, whose workspaces are in a blob store. Their folders are only a cache.

// Blobs says where workspaces are saved, and what of them.
type Blobs struct {
	Bucket saved.Bucket
	// Keep is asked about each path in a private folder.
	Keep func(path string) bool
	// Patience is how long a request that fails is tried again.
	Patience time.Duration
}

func (b Blobs) folder(home string) *saved.Folder {
	return &saved.Folder{Bucket: b.Bucket, Name: filepath.Base(home), Dir: home, Patience: b.Patience, Keep: func(path string) bool {
		top, rest, inside := strings.Cut(path, "/")
		if top == privateName && inside {
			return b.Keep(rest)
		}
		return inside || slices.Contains([]string{workName, privateName, reportedName, includedName, startName, nextName, baselineName}, top)
	}}
}

// Saver returns what saves a workspace that this process has made.
func (m *Manager) Saver(b Blobs, name string) *saved.Folder { return b.folder(m.home(name)) }

// TakeUp makes a workspace's folder equal to a save, and returns what saves it from then on. A folder
// that differs is replaced. The folder is kept until [Manager.Release].
func (m *Manager) TakeUp(ctx context.Context, b Blobs, save domain.Save) (_ *saved.Folder, err error) {
	m.trimming.Lock()
	m.setInUse(save.Workspace, true)
	m.trimming.Unlock()
	folder := m.Saver(b, save.Workspace)
	if folder.Current(ctx, save.Root) {
		return folder, nil
	}
	defer func() {
		if err != nil {
			m.Release(save.Workspace)
		}
	}()
	if err := errors.Join(context.Cause(ctx), m.parent.Remove(save.Workspace)); err != nil {
		return nil, err
	}
	draft, err := m.makeHome()
	if err != nil {
		return nil, err
	}
	return folder, errors.Join(folder.Restore(ctx, save.Root, m.home(draft)), m.Remove(draft))
}

// Cleared reports whether a folder was deleted from the cache, or the workspace or the private folder in it.
func Cleared(folder *saved.Folder) bool {
	return slices.ContainsFunc([]string{workName, privateName}, func(name string) bool {
		_, err := os.Lstat(filepath.Join(folder.Dir, name))
		return errors.Is(err, fs.ErrNotExist)
	})
}

// Release leaves a workspace's folder to [Manager.TrimCache].
func (m *Manager) Release(name string) {
	_ = os.Chtimes(m.home(name), time.Time{}, time.Now()) // there may be none
	m.setInUse(name, false)
}

func (m *Manager) setInUse(name string, inUse bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if delete(m.created, name); inUse {
		m.created[name] = true
	}
}

// TrimCache removes the folders that have been out of use since before cutoff.
func (m *Manager) TrimCache(cutoff time.Time) error {
	names, err := m.parent.Names()
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, name := range names {
		err = errors.Join(err, m.trim(name, cutoff))
	}
	return err
}

func (m *Manager) trim(name string, cutoff time.Time) error {
	m.trimming.Lock()
	defer m.trimming.Unlock()
	m.mu.Lock()
	inUse := m.created[name]
	m.mu.Unlock()
	if info, err := os.Lstat(m.home(name)); inUse || err != nil || !info.ModTime().Before(cutoff) {
		return nil
	}
	return m.Remove(name)
}

// Upload saves the workspace of a conversation from a lone bridge's state folder, and changes nothing there.
// What earlier holds, which may be zero, is not sent again. It reads the whole save back.
func Upload(ctx context.Context, bucket saved.Bucket, stateDir string, c domain.Conversation, earlier domain.Save, keep func(string) bool) (save domain.Save, leftOut []string, err error) {
	home, err := filepath.EvalSymlinks(filepath.Join(stateDir, parentName, c.Workspace))
	if errors.Is(err, fs.ErrNotExist) || c.Workspace == "" {
		return save, nil, fmt.Errorf("%w: its folder is missing", ErrGone)
	} else if err != nil {
		return save, nil, err
	}
	folder := Blobs{Bucket: bucket, Keep: keep, Patience: time.Minute}.folder(home)
	folder.Name = c.Workspace
	if earlier.Workspace == c.Workspace {
		if err := folder.Follow(ctx, earlier.Root); err != nil && !errors.Is(err, saved.ErrDamaged) {
			return save, nil, err
		}
	}
	err = folder.Save(ctx, func(r saved.Result) error {
		save = domain.Save{Workspace: c.Workspace, Root: r.Root, Bytes: r.Bytes, SessionID: c.SessionID, Dir: workDir(home, c.Spec.Source)}
		leftOut = r.LeftOut
		return nil
	})
	if err == nil {
		err = folder.Verify(ctx, save.Root)
	}
	return save, leftOut, err
}
