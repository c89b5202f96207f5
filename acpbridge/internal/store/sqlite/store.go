// Package sqlite keeps acpbridge's tasks and conversations in SQLite.
//
// One connection writes. Writes that arrive together share a transaction, and streaming chunks wait a moment
// for others (writer.go). A commit reaches the operating system before it is acknowledged, so it survives
// the bridge's death; it reaches the disk itself within about a second.
package sqlite

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/gofrs/flock"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/shared/taskstore"
)

const (
	databaseName = "acpbridge.db"
	lockName     = "lock"

	// lockTimeout covers a process that was killed a moment ago and is still on its way out.
	lockTimeout = time.Second
)

// ErrLocked is wrapped by the error for a folder that another process has open.
var ErrLocked = errors.New("another acpbridge is using this folder")

// Store is the database of one state folder. It is safe for concurrent use.
type Store struct {
	path   string
	lock   *flock.Flock
	reader *pool
	writer *writer
	check  *lateCheck // nil if the tables were checked before the store was opened

	// listing is held while the list is read or updated. So a page is of one moment, and browsers take only one of the readers.
	listing sync.Mutex

	mu   sync.Mutex
	open map[a2a.TaskID]*openTask // the unfinished tasks that this process has written to

	withTask sync.Map // by task id, the *op of a transcript that waits for the task to be created
}

var _ taskstore.Reliable = (*Store)(nil)

// Open takes the folder's lock, and makes or migrates its database. A database that is damaged, or that
// a newer acpbridge wrote, is refused and left as it is. Conversations that were stored with no spec get agent.
// Damage that the disk itself has done may be found later: see [Store.Checked].
func Open(ctx context.Context, dir, agent string) (_ *Store, err error) {
	lock, err := Lock(ctx, dir)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			_ = lock.Close()
		}
	}()

	path := filepath.Join(dir, databaseName)
	// SQLite would make the file readable by all. Its WAL takes this file's mode.
	if file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		_ = file.Close()
	} else if !errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("make the database: %w; check STATE_DIR", err)
	}
	version, checked, err := inspect(ctx, path, isAsClosed(path))
	if err != nil {
		return nil, err
	}
	w, err := openWriter(ctx, path, version, agent)
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, explain(err))
	}
	reader, err := openReader(path)
	if err != nil {
		return nil, errors.Join(err, w.close())
	}
	s := &Store{path: path, lock: lock, reader: reader, writer: w, open: map[a2a.TaskID]*openTask{}}
	if !checked {
		s.startCheck(ctx)
	}
	return s, nil
}

// Lock makes a state folder, and keeps other bridges out of it. A replica takes it for its cache.
func Lock(ctx context.Context, dir string) (*flock.Flock, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("make the state folder: %w; check STATE_DIR", err)
	}
	ctx, cancel := context.WithTimeout(ctx, lockTimeout)
	defer cancel()
	lock := flock.New(filepath.Join(dir, lockName))
	switch _, err := lock.TryLockContext(ctx, lockTimeout/20); {
	case errors.Is(err, context.DeadlineExceeded):
		return nil, fmt.Errorf("%s: %w: stop it, or give this one its own STATE_DIR", dir, ErrLocked)
	case err != nil:
		return nil, fmt.Errorf("lock the state folder: %w; check STATE_DIR", err)
	}
	return lock, nil
}

// Exists reports whether the folder has a database, so that a command need not make one to find it empty.
func Exists(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, databaseName))
	return !errors.Is(err, fs.ErrNotExist)
}

// OnChange has announce told of each conversation that a commit has changed. The zero key stands for any.
// It is called while other writes wait, so it must not block.
func (s *Store) OnChange(announce func(domain.Key)) {
	s.writer.lock()
	defer s.writer.unlock()
	s.writer.announce = announce
}

// Ping returns an error while the database cannot be read, or its disk has no room.
func (s *Store) Ping(ctx context.Context) error {
	var version int
	if err := s.reader.one(ctx, "PRAGMA user_version", nil, &version); err != nil {
		return err
	}
	return s.writer.checkRoom()
}

// Close writes what is waiting, and gives up the folder.
func (s *Store) Close() error {
	// The last connection to close folds the WAL into the database, if it can write.
	if unsound := s.stopCheck(); unsound {
		return errors.Join(s.writer.close(), s.reader.close(), s.lock.Close())
	}
	err := errors.Join(s.reader.close(), s.writer.close())
	if err == nil && s.lock.Locked() {
		noteClosed(s.path)
	}
	return errors.Join(err, s.lock.Close())
}
