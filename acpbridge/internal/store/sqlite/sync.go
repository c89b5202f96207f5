package sqlite

import (
	"os"
	"time"
)

const (
	// syncDelay is the longest that a commit stays with the operating system alone.
	syncDelay = time.Second
	// syncOps bring a sync forward. Otherwise a busy WAL would grow until SQLite syncs it inside a commit, while all writes wait.
	syncOps = 1500
)

// syncSoon sees to it that a commit of so many operations reaches the disk. It needs the lock.
func (w *writer) syncSoon(ops int) {
	if w.syncTimer == nil {
		w.syncTimer = time.AfterFunc(syncDelay, w.sync)
	}
	if w.unsynced += ops; w.unsynced >= syncOps && w.syncTimer.Stop() {
		w.syncTimer.Reset(0)
	}
}

// sync puts the WAL on the disk, and then copies it into the database. If that fails the WAL still holds everything.
//
// A checkpoint syncs the WAL too. But all writes wait for it, and it syncs nothing while a long read keeps it from copying.
func (w *writer) sync() {
	w.whileOpen(func() { w.syncTimer, w.unsynced = nil, 0 })
	if wal, err := os.OpenFile(w.walPath, os.O_WRONLY, 0); err == nil { // SQLite holds no lock on this file, so closing it drops none
		_, _ = wal.Sync(), wal.Close()
	}
	w.whileOpen(func() {
		_, _ = w.conn.exec("PRAGMA wal_checkpoint(passive)")
		_ = w.reserve.refill() // Ping reports it
	})
}

// whileOpen runs do with the lock. Once the writer is closed it does not, since the folder may be another's.
func (w *writer) whileOpen(do func()) {
	w.lock()
	defer w.unlock()
	w.mu.Lock()
	closed := w.closed
	w.mu.Unlock()
	if !closed {
		do()
	}
}
