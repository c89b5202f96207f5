package workspace

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ambassy/ambassy/acpbridge/internal/workspace/git"
)

// install moves the new clone and its starting point into place.
func (u *update) install(ctx context.Context) error {
	m, err := newMover(u.home)
	if err != nil {
		return err
	}
	defer m.journal.Close()
	old, _ := u.readStart()
	now := startOf(u.origin)

	var gone []string
	for name, file := range u.merged.ForAgent {
		if file.ID == "" || file.Mode == modeSubmodule {
			gone = append(gone, path.Join(workName, name))
		}
	}
	for _, name := range old.Submodules {
		if !slices.Contains(now.Submodules, name) {
			gone = append(gone, path.Join(workName, name, ".git"))
		}
	}
	for _, name := range gone {
		err = errors.Join(err, m.remove(name))
	}
	if err := errors.Join(err, u.installFiles(ctx, m)); err != nil {
		return err
	}
	for _, name := range append(git.SettingFiles(), "info/exclude", "config", "known", "index", "HEAD") {
		err = errors.Join(err, u.replace(m, path.Join(baselineName, name)))
	}
	if err := errors.Join(err, m.put(startName)); err != nil {
		return err
	}
	if err := u.restarted(ctx, u.before); err != nil {
		return err
	}
	if err := m.keep(); err != nil {
		return err
	}
	u.Source.Commit = now.Commit
	for _, name := range gone {
		removeEmptyFolders(u.home, name)
	}
	return nil
}

// replace removes a file if the folder next has none to put in its place.
func (u *update) replace(m *mover, name string) error {
	if _, found := lstat(u.home, path.Join(nextName, name)); found {
		return m.put(name)
	}
	return m.remove(name)
}

// installFiles leaves the files that stay the same as they are, so that no build takes them for new.
func (u *update) installFiles(ctx context.Context, m *mover) error {
	leftOut := newPathSet(slices.Collect(maps.Keys(u.before.LeftOut)))
	return filepath.WalkDir(u.successor.Dir, func(file string, entry fs.DirEntry, err error) error {
		if err != nil || ctx.Err() != nil || file == u.successor.Dir {
			return errors.Join(err, ctx.Err())
		}
		name := strings.TrimPrefix(file, u.successor.Dir+"/")
		_, merged := u.merged.ForAgent[name]
		_, agents := u.merged.ForOwner[name]
		switch {
		case entry.Name() == ".git":
			if err := u.installGitFolder(m, path.Join(workName, name)); err != nil {
				return err
			}
			return fs.SkipDir
		case entry.IsDir() && merged:
			return m.makeFolder(path.Join(workName, name))
		case entry.IsDir(), leftOut.covers(name), agents && !merged:
			return nil
		case !merged:
			// The same blob can give another file: by new line endings, a wider sparse checkout or Git LFS.
			info, err := entry.Info()
			if there, failure := os.Lstat(filepath.Join(u.Dir, name)); err != nil || failure == nil && there.Size() == info.Size() {
				return err
			}
		}
		return m.put(path.Join(workName, name))
	})
}

// installGitFolder lays a new .git over the agent's, which keeps its other branches, its stash and its settings.
func (u *update) installGitFolder(m *mover, folder string) error {
	root, err := u.openRoot()
	if err != nil {
		return err
	}
	defer root.Close()
	next := filepath.Join(u.home, nextName, folder)
	for _, name := range []string{"config", "packed-refs", "shallow"} {
		agents, _ := read(root, path.Join(strings.TrimPrefix(folder, workName+"/"), name), modeFile, maxRefsBytes)
		owners, _ := os.ReadFile(filepath.Join(next, name))
		if text := combine(name, string(agents), string(owners)); text != "" {
			err = errors.Join(err, os.WriteFile(filepath.Join(next, name), []byte(text), 0o600))
		}
	}
	for _, name := range slices.Concat(git.SettingFiles(), git.OperationFiles()) {
		err = errors.Join(err, m.remove(path.Join(folder, name)))
	}
	return errors.Join(err, fs.WalkDir(os.DirFS(next), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		} else if entry.IsDir() {
			return m.makeFolder(path.Join(folder, name))
		}
		return m.put(path.Join(folder, name))
	}))
}

// combine joins the agent's version of a file of .git with the owner's, which wins.
func combine(name, agents, owners string) string {
	if name == "config" {
		return strings.ReplaceAll(agents, owners, "") + owners
	}
	var text strings.Builder
	for line := range strings.Lines(agents) {
		// Of packed-refs only branches and the like are kept, with no header: that says that the lines are sorted.
		if !strings.ContainsAny(line[:1], "#^") && !strings.Contains(line, " refs/tags/") {
			text.WriteString(line)
		}
	}
	return text.String() + owners
}
