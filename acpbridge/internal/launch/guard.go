package launch

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"

	"github.com/ambassy/ambassy/acpbridge/internal/profile"
)

// A guard lists the paths in a handed folder from which the operator's own git or
// agent would later run something.
//
// Only what exists can be mounted over, so a missing path gets a placeholder: an
// empty folder, which git does not show. Removing it would undo the mount in every
// sandbox, so all guards of a folder share a lock on it, across bridges too, and
// the last one out clears up. The sticky bit tells a placeholder from the
// operator's own folder, also after a crash.
type guard struct {
	paths []string
	lock  *os.File
}

// commonDir would send git to another folder for its configuration and hooks. Its
// placeholder must be a file that says "here", or git stops working.
const (
	commonDir     = "commondir"
	commonDirHere = "./\n"
)

func newGuard(place Place) (*guard, error) {
	lock, err := os.Open(place.Dir)
	if err != nil {
		return nil, err
	}
	g := &guard{lock: lock}
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_SH); err != nil {
		return g, fmt.Errorf("cannot lock %s: %w", place.Dir, err)
	}
	g.paths = gitPaths(place.Dir)
	if !place.Made {
		for _, name := range profile.ConfigPaths() {
			g.paths = append(g.paths, filepath.Join(place.Dir, name))
		}
	}
	for _, path := range g.paths {
		// What the bridge may not create, the agent may not either.
		err := makePlaceholder(path)
		if err != nil && !errors.Is(err, fs.ErrExist) && !errors.Is(err, fs.ErrPermission) && !errors.Is(err, syscall.EROFS) {
			return g, err
		}
	}
	return g, nil
}

var hooksPath = regexp.MustCompile(`(?im)^\s*hooksPath\s*=\s*"?([^"\r\n]+)`)

func gitPaths(dir string) []string {
	git := filepath.Join(dir, ".git")
	info, err := os.Lstat(git)
	if err != nil {
		return nil
	}
	if !info.IsDir() {
		return []string{git}
	}
	paths := []string{filepath.Join(git, "hooks"), filepath.Join(git, commonDir)}
	optional := []string{filepath.Join(git, "config"), filepath.Join(git, "config.worktree"),
		filepath.Join(git, "modules"), filepath.Join(git, "worktrees"), filepath.Join(dir, ".husky")}
	if match := hooksPath.FindSubmatch(readSmall(dir, ".git/config")); match != nil {
		if hooks := strings.TrimSpace(string(match[1])); filepath.IsLocal(hooks) && filepath.Clean(hooks) != "." {
			optional = append(optional, filepath.Join(dir, hooks))
		}
	}
	for _, path := range optional {
		if _, err := os.Lstat(path); err == nil {
			paths = append(paths, path)
		}
	}
	return paths
}

func makePlaceholder(path string) error {
	if filepath.Base(path) != commonDir {
		return os.Mkdir(path, 0o755|fs.ModeSticky)
	}
	if _, err := os.Lstat(path); err == nil {
		return nil
	}
	// Linked into place, since a git that found it empty would give up.
	draft, err := os.CreateTemp(filepath.Dir(path), commonDir)
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.WriteString(commonDirHere)
	if err := errors.Join(err, draft.Chmod(0o644|fs.ModeSticky), draft.Close()); err != nil {
		return err
	}
	return os.Link(draft.Name(), path)
}

func (g *guard) release() error {
	if g == nil {
		return nil
	}
	// Unlocked first, or two guards that leave together could each wait for the other.
	fd := int(g.lock.Fd())
	_ = syscall.Flock(fd, syscall.LOCK_UN)
	if syscall.Flock(fd, syscall.LOCK_EX|syscall.LOCK_NB) == nil {
		for _, path := range g.paths {
			if info, err := os.Lstat(path); err == nil && info.Mode()&fs.ModeSticky != 0 {
				// This fails, as it should, if the operator has put something there since.
				_ = os.Remove(path)
			}
		}
		// A child that is being forked holds the descriptor too, and so the lock.
		_ = syscall.Flock(fd, syscall.LOCK_UN)
	}
	return g.lock.Close()
}
