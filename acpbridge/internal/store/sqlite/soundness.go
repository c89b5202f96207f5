package sqlite

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Each start checks every table, which takes longer as the file grows. A file that anything but a bridge may have
// touched, or that a crash has left, is checked before it is opened for writing. One that is exactly as a bridge
// closed it can only have been damaged by its disk, and is checked while the bridge serves.

const (
	// closedName is the file that says how the database was left.
	closedName = "closed"
	// smallBytes are checked in a few milliseconds.
	smallBytes = 1 << 20
)

// checkTables goes table by table, since a check of the whole would also decode the search index, at ten times the cost of all else.
func checkTables(ctx context.Context, p *pool, path string) error {
	var verdict string
	if err := p.db.QueryRowContext(ctx, `SELECT coalesce((SELECT quick_check FROM sqlite_schema t, pragma_quick_check(t.name)
		WHERE t.type = 'table' AND t.rootpage > 0 AND quick_check <> 'ok'), 'ok')`).Scan(&verdict); err != nil {
		return cannotOpen(path, err)
	}
	if verdict != "ok" {
		return damaged(path, fmt.Errorf("%q", verdict))
	}
	return nil
}

// describeFile returns a text that any write, copy or restore changes. It is empty for a database that is small, or has commits in its WAL.
func describeFile(path string) string {
	var file, wal unix.Stat_t
	if unix.Stat(path, &file) != nil || file.Size < smallBytes || unix.Stat(path+"-wal", &wal) == nil && wal.Size > 0 {
		return ""
	}
	return fmt.Sprintln(file.Ino, file.Size, file.Mtim.Nano(), file.Ctim.Nano())
}

func closedPath(path string) string { return filepath.Join(filepath.Dir(path), closedName) }

// noteClosed reports no fault: without its note, the next start only takes longer.
func noteClosed(path string) {
	if now := describeFile(path); now != "" {
		_ = os.WriteFile(closedPath(path), []byte(now), 0o600)
	}
}

func isAsClosed(path string) bool {
	then, _ := os.ReadFile(closedPath(path))
	return len(then) > 0 && string(then) == describeFile(path)
}

// lateCheck is a check that runs while the store is in use.
type lateCheck struct {
	stop context.CancelFunc
	done chan struct{} // closed once err is set
	err  error         // nil also for a check that was stopped
}

// errUnsound may reach a caller, so it names no path.
var errUnsound = errors.New("the database is damaged or cannot be read; stop acpbridge and restore a backup")

// startCheck reads the database at one moment. Until it ends, SQLite therefore keeps all new commits in the WAL, and the file stays as it is.
func (s *Store) startCheck(ctx context.Context) {
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	s.check = &lateCheck{stop: stop, done: make(chan struct{})}
	go func() {
		defer close(s.check.done)
		if err := checkTables(ctx, s.reader, s.path); err != nil && ctx.Err() == nil {
			s.check.err = err
			s.writer.lock() // between two transactions
			defer s.writer.unlock()
			s.reader.unsound.Store(true)
			s.writer.conn.unsound.Store(true)
			_ = os.Remove(closedPath(s.path)) // so that the next start refuses it
		}
	}()
}

// stopCheck reports whether the check has found a fault.
func (s *Store) stopCheck() (unsound bool) {
	if s.check == nil {
		return false
	}
	s.check.stop()
	<-s.check.done
	return s.check.err != nil
}

// Checked waits until every table has been checked. After a fault the store refuses all reads and writes.
// Whatever finds work to delete waits for this, since a damaged table could make live work look unused.
func (s *Store) Checked(ctx context.Context) error {
	if s.check == nil {
		return nil
	}
	select {
	case <-s.check.done:
		return s.check.err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
