package jsonlog

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"gopkg.in/natefinch/lumberjack.v2"
)

const (
	lineStart = `{"ts":"2006-01-02T15:04:05.000Z",` // a layout for time.Format
	// backupSuffix matches the time that lumberjack puts in a rotated file's name.
	backupSuffix = "-????-??-??T??-??-??.???.jsonl"
	// neverFull, in MiB, keeps lumberjack from rotating of its own accord.
	neverFull = 1 << 30
)

// zerolog returns no error for a value that it cannot marshal. It writes this
// in the value's place.
var marshalingError = []byte(`:"marshaling error: json: `)

// channel is the writer of one log file and its backups.
//
// lumberjack writes and rotates the file, but is told when to rotate, and does
// not prune: it counts in whole MiB, refuses a record larger than its limit,
// cannot keep zero backups, and prunes some time later.
type channel struct {
	log  *Log
	name string
	keep time.Duration // no backup that is younger is removed

	mu        sync.Mutex
	file      lumberjack.Logger
	size      int64  // with pending; 0 before the first record and after a fault, when it must be measured
	pending   []byte // whole lines that are not yet written
	batches   int    // that are open
	rotatedAt time.Time
	closed    bool
}

func newChannel(log *Log, name string, keep time.Duration) *channel {
	return &channel{
		log: log, name: name, keep: keep,
		file:      lumberjack.Logger{Filename: filepath.Join(log.dir, name+".jsonl"), MaxSize: neverFull},
		rotatedAt: time.Now(), // the folder's last owner may have rotated just now
	}
}

// Write stores one record. It returns no error, because zerolog would print
// each one to standard error.
func (c *channel) Write(record []byte) (int, error) {
	if bytes.Contains(record, marshalingError) {
		c.log.report(&c.log.reportedEncoding, fmt.Errorf(`a value cannot be encoded as JSON; %s has "marshaling error" in its place`, c.file.Filename))
	}
	if err := c.store(record); err != nil {
		c.log.cannotStore(err)
	}
	return len(record), nil
}

// store writes a record whole or not at all. After a fault the next call starts
// afresh, so a disk that was full for a while does not end the log.
func (c *channel) store(record []byte) (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return nil
	}
	var pruneErr error
	if c.size == 0 {
		if c.size, err = cutTornLine(c.file.Filename); err != nil {
			return err
		}
		pruneErr = c.prune() // the last run may have kept more files
	}
	length := int64(len(lineStart) + len(record) - len("{"))
	if c.size > 0 && c.size+length > c.log.options.MaxBytes {
		if err := c.flush(); err != nil {
			return err
		}
		if err := c.rotate(); err != nil {
			return err
		}
		pruneErr = c.prune()
	}
	// ts comes first, where zerolog cannot put it, so that sort merges files by
	// time. It is taken under the lock, so that each file is in that order.
	c.pending = append(time.Now().UTC().AppendFormat(c.pending, lineStart), record[1:]...)
	c.size += length
	if c.batches > 0 && len(c.pending) < maxPending {
		return pruneErr
	}
	return cmp.Or(c.flush(), pruneErr)
}

// flush writes the pending lines. Those that do not fit the disk are lost.
func (c *channel) flush() error {
	if len(c.pending) == 0 {
		return nil
	}
	_, err := c.file.Write(c.pending)
	if c.pending = c.pending[:0]; cap(c.pending) > 2*maxPending {
		c.pending = nil
	}
	if err != nil {
		c.size = 0
		_ = c.file.Close()
		_, _ = cutTornLine(c.file.Filename) // if this fails too, the next record tries again
	}
	return err
}

// cutTornLine cuts off a line that a crash or a full disk left unfinished, and
// returns the size of the file.
func cutTornLine(path string) (size int64, err error) {
	f, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return 0, err
	}
	defer f.Close()
	if size, err = f.Seek(0, io.SeekEnd); err != nil {
		return 0, err
	}
	for size > 0 {
		block := make([]byte, min(size, 4096))
		size -= int64(len(block))
		if _, err := f.ReadAt(block, size); err != nil {
			return 0, err
		}
		if at := bytes.LastIndexByte(block, '\n'); at >= 0 {
			size += int64(at) + 1
			break
		}
	}
	return size, f.Truncate(size)
}

func (c *channel) rotate() error {
	// A backup is named after the millisecond, and would overwrite its twin.
	for time.Now().UnixMilli() == c.rotatedAt.UnixMilli() {
		time.Sleep(time.Millisecond / 4)
	}
	// Rotate leaves the new file open without O_APPEND, and an operator who emptied
	// it would get a hole. Once it is closed, the next write opens it to append.
	err := errors.Join(c.file.Rotate(), c.file.Close())
	c.size, c.rotatedAt = 0, time.Now()
	return err
}

// prune removes the oldest backups until MaxFiles files are left, or the rest are too young.
func (c *channel) prune() error {
	backups, err := fs.Glob(os.DirFS(c.log.dir), c.name+backupSuffix) // sorted by name, and so by age
	for _, name := range backups[:max(len(backups)-(c.log.options.MaxFiles-1), 0)] {
		path := filepath.Join(c.log.dir, name)
		if info, statErr := os.Stat(path); c.keep > 0 && statErr == nil && time.Since(info.ModTime()) < c.keep {
			break
		}
		err = errors.Join(err, os.Remove(path))
	}
	return err
}

func (c *channel) close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	return errors.Join(c.flush(), c.file.Close())
}
