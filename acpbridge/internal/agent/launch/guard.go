package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/profile"
)

// A guard lists the paths in a workspace from which the operator's own git or
// agent would later run something.
//
// Only what exists can be mounted over, so a missing path gets a stand-in: where
// possible an empty folder, which git does not show. Removing it would undo the mount
// in every sandbox, so all guards of a folder share a lock on it, across bridges too,
// and the last one out clears up. The sticky bit tells a stand-in from the
// operator's own, also after a crash.
type guard struct {
	dir       string
	protected []string
	lock      *flock.Flock
}

const (
	// lockTimeout is far longer than another guard takes to clear up.
	lockTimeout = 30 * time.Second
	// excludeFile is where git is told to overlook the stand-ins that are files.
	excludeFile = ".git/info/exclude"
)

// standInText returns the content for a stand-in that has to be a file, because
// git or opencode stops working if it finds a folder of that name.
func standInText(path string) (text string, isFile bool) {
	switch filepath.Base(path) {
	case commonDir:
		return "./\n", true
	case worktreeConfig, "exclude", "opencode.json", "opencode.jsonc":
		return "", true
	}
	return "", false
}

func newGuard(ctx context.Context, dir string) (*guard, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, lockTimeout,
		fmt.Errorf("another program has held it for %s; stop that one, or let it lock something else", lockTimeout))
	defer cancel()
	lock := flock.New(dir, flock.SetFlag(os.O_RDONLY))
	if _, err := lock.TryRLockContext(ctx, 20*time.Millisecond); err != nil {
		return nil, fmt.Errorf("cannot lock %s: %w", dir, cmp.Or(context.Cause(ctx), err))
	}
	return &guard{dir: dir, lock: lock}, nil
}

// protect takes git's paths, and in the operator's own folder those of the agents too.
func (g *guard) protect(gitPaths []string, operators bool) error {
	g.protected = gitPaths
	if operators {
		for _, name := range profile.ConfigPaths() {
			g.protected = append(g.protected, filepath.Join(g.dir, name))
		}
	}
	for _, path := range g.protected {
		// What the bridge may not create, the agent may not either.
		err := makeStandIn(path)
		if err != nil && !errors.Is(err, fs.ErrExist) && !errors.Is(err, fs.ErrPermission) && !errors.Is(err, syscall.EROFS) {
			return err
		}
	}
	if operators {
		g.exclude()
	}
	return nil
}

func excludeEntry(name string) string {
	return "\n# while acpbridge runs an agent here\n/" + name + "\n"
}

// exclude keeps the stand-ins that are files out of commits. Where it cannot, they
// show as untracked, which is no reason to refuse the work.
func (g *guard) exclude() {
	file := filepath.Join(g.dir, excludeFile)
	for _, path := range []string{filepath.Dir(file), file} {
		if info, err := os.Lstat(filepath.Dir(path)); err != nil || !info.IsDir() {
			return
		}
		_ = makeStandIn(path)
	}
	if !isPlainFile(file) {
		return
	}
	f, err := os.OpenFile(file, os.O_WRONLY|os.O_APPEND|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return
	}
	defer f.Close()
	g.protected = append(g.protected, file)
	listed := "\n" + readText(file) + "\n"
	for _, name := range profile.ConfigPaths() {
		if _, isFile := standInText(name); isFile && isStandIn(filepath.Join(g.dir, name)) && !strings.Contains(listed, excludeEntry(name)) {
			_, _ = f.WriteString(excludeEntry(name))
		}
	}
}

// isPlainFile reports whether path is a regular file that no link leads to.
func isPlainFile(path string) bool {
	resolved, _ := filepath.EvalSymlinks(path)
	info, err := os.Lstat(path)
	return err == nil && resolved == path && info.Mode().IsRegular()
}

func makeStandIn(path string) error {
	text, isFile := standInText(path)
	if !isFile {
		return os.Mkdir(path, 0o755|fs.ModeSticky)
	}
	if present(path) {
		return nil
	}
	// Linked into place, since a git that found commondir empty would give up. A rename,
	// as renameio does it, could replace a file that the operator has just made.
	draft, err := os.CreateTemp(filepath.Dir(path), ".acpbridge")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.WriteString(text)
	if err := errors.Join(err, draft.Chmod(0o644|fs.ModeSticky), draft.Close()); err != nil {
		return err
	}
	return os.Link(draft.Name(), path)
}

// isStandIn is false for a file into which the operator has written since.
func isStandIn(path string) bool {
	text, _ := standInText(path)
	info, err := os.Lstat(path)
	return err == nil && info.Mode()&fs.ModeSticky != 0 && (info.IsDir() || info.Size() == int64(len(text)))
}

func (g *guard) release() error {
	if g == nil {
		return nil
	}
	// Unlocked first, or two guards that leave together could each defer to the other.
	err := g.lock.Unlock()
	if last, _ := g.lock.TryLock(); last {
		g.clearUp()
	}
	return errors.Join(err, g.lock.Unlock())
}

func (g *guard) clearUp() {
	paths := g.protected
	if file := filepath.Join(g.dir, excludeFile); slices.Contains(paths, file) && isPlainFile(file) {
		paths = append(paths, filepath.Dir(file))
		before, _ := os.ReadFile(file)
		after := string(before)
		for _, name := range profile.ConfigPaths() {
			after = strings.ReplaceAll(after, excludeEntry(name), "")
		}
		if len(after) != len(before) {
			_ = os.WriteFile(file, []byte(after), 0o600)
		}
	}
	for _, path := range paths {
		if isStandIn(path) {
			// For a folder this fails, as it should, if the operator has put something there.
			_ = os.Remove(path)
		}
	}
}
