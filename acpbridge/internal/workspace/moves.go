package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	journalName = nextName + "/journal"
	asideName   = nextName + "/aside"
)

// mover renames files within a workspace's folder, all or none: it notes each move before it makes it, so that
// undoMoves can take them back, also after a crash. It follows no symlink, since the agent may be planting them.
type mover struct {
	home    string
	journal *os.File
	count   int
}

func newMover(home string) (*mover, error) {
	if err := os.Mkdir(filepath.Join(home, asideName), 0o700); err != nil {
		return nil, err
	}
	journal, err := os.Create(filepath.Join(home, journalName))
	return &mover{home: home, journal: journal}, err
}

// put moves the file that the folder next has under this name into place.
func (m *mover) put(name string) error {
	if err := errors.Join(m.makeFolder(path.Dir(name)), m.remove(name)); err != nil {
		return err
	}
	return m.move(path.Join(nextName, name), name)
}

// remove moves a file or a folder aside, if it is there.
func (m *mover) remove(name string) error {
	if _, found := lstat(m.home, name); !found {
		return nil
	}
	return m.move(name, m.aside())
}

// makeFolder makes a real folder of each part of name.
func (m *mover) makeFolder(name string) error {
	if stat, _ := lstat(m.home, name); name == "." || stat.Mode&unix.S_IFMT == unix.S_IFDIR {
		return nil
	}
	empty := m.aside()
	if err := errors.Join(m.makeFolder(path.Dir(name)), m.remove(name), os.Mkdir(filepath.Join(m.home, empty), 0o777)); err != nil {
		return err
	}
	return m.move(empty, name)
}

func (m *mover) aside() string {
	m.count++
	return path.Join(asideName, strconv.Itoa(m.count))
}

func (m *mover) move(from, to string) error {
	if _, err := fmt.Fprintf(m.journal, "%q %q\n", from, to); err != nil {
		return err
	}
	return rename(m.home, from, to)
}

// keep makes the moves final.
func (m *mover) keep() error { return os.Remove(m.journal.Name()) }

// undoMoves takes back the moves that were not made final, and removes the folder next.
func undoMoves(home string) error {
	journal, err := os.ReadFile(filepath.Join(home, journalName))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, line := range slices.Backward(strings.Split(string(journal), "\n")) {
		var from, to string
		if _, err := fmt.Sscanf(line, "%q %q", &from, &to); err != nil {
			continue // it was cut short, so its move was not made
		}
		if _, stayed := lstat(home, from); stayed {
			continue
		}
		if err := rename(home, to, from); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("undo an update that was cut short: %w", err)
		}
	}
	return errors.Join(os.RemoveAll(filepath.Join(home, journalName)), os.RemoveAll(filepath.Join(home, nextName)))
}

// inFolder calls do with the open folder of name, and the last part of name.
func inFolder(home, name string, do func(folder int, base string) error) error {
	folder, err := unix.Open(home, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	parts := strings.Split(name, "/")
	for ; err == nil && len(parts) > 1; parts = parts[1:] {
		outer := folder
		folder, err = unix.Openat(outer, parts[0], unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
		_ = unix.Close(outer)
	}
	if err != nil {
		return err
	}
	defer unix.Close(folder)
	return do(folder, parts[0])
}

func lstat(home, name string) (stat unix.Stat_t, found bool) {
	err := inFolder(home, name, func(folder int, base string) error {
		return unix.Fstatat(folder, base, &stat, unix.AT_SYMLINK_NOFOLLOW)
	})
	return stat, err == nil
}

func rename(home, from, to string) error {
	err := inFolder(home, from, func(source int, old string) error {
		return inFolder(home, to, func(target int, base string) error { return unix.Renameat(source, old, target, base) })
	})
	if err != nil {
		return &os.LinkError{Op: "move", Old: from, New: to, Err: err}
	}
	return nil
}

// removeEmptyFolders removes those above name.
func removeEmptyFolders(home, name string) {
	rmdir := func(folder int, base string) error { return unix.Unlinkat(folder, base, unix.AT_REMOVEDIR) }
	for name = path.Dir(name); strings.Contains(name, "/") && inFolder(home, name, rmdir) == nil; name = path.Dir(name) {
	}
}
