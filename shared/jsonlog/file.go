package jsonlog

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"gopkg.in/natefinch/lumberjack.v2"
)

const (
	extension = ".jsonl"
	// backupTimeFormat is how lumberjack stamps the name of a rotated file.
	backupTimeFormat = "2006-01-02T15-04-05.000"
)

// file is a channel's live file and its backups. Its owner serialises calls.
//
// lumberjack does the rotating, but is told when: it counts in whole MiB,
// refuses a record larger than its limit, cannot keep zero backups, and prunes
// some time later. Nor do writes go through it, since its first use starts a
// goroutine that nothing can stop. This way only a channel that has rotated
// leaves one behind.
type file struct {
	dir, name string
	maxBytes  int64
	maxFiles  int

	rotator   *lumberjack.Logger
	live      *os.File // nil before the first record, and after a fault
	size      int64
	rotatedAt time.Time
}

func newFile(dir, name string, maxBytes int64, maxFiles int) *file {
	return &file{
		dir: dir, name: name, maxBytes: maxBytes, maxFiles: maxFiles,
		rotator:   &lumberjack.Logger{Filename: filepath.Join(dir, name+extension)},
		rotatedAt: time.Now(), // the folder's last owner may have rotated just now
	}
}

// append writes line whole or not at all. After a fault the next call starts
// afresh, so a disk that was full for a while does not end the log.
func (f *file) append(line []byte) error {
	var pruneErr error
	if f.live == nil {
		if err := f.open(); err != nil {
			return err
		}
		pruneErr = f.prune() // the last run may have kept more files
	}
	if f.size > 0 && f.size+int64(len(line)) > f.maxBytes {
		if err := f.rotate(); err != nil {
			return err
		}
		pruneErr = f.prune()
	}
	if _, err := f.live.Write(line); err != nil {
		_ = f.live.Truncate(f.size) // if this fails too, open cuts the torn line
		_ = f.close()
		return err
	}
	f.size += int64(len(line))
	return pruneErr
}

// open opens the live file, and cuts off a line that a crash left unfinished.
func (f *file) open() error {
	path := f.rotator.Filename
	live, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	size, whole, err := measure(live)
	if err == nil && whole < size {
		err = os.Truncate(path, whole)
	}
	if err != nil {
		return errors.Join(err, live.Close())
	}
	f.live, f.size = live, whole
	return nil
}

// measure returns the size of a file, and how much of it is whole lines.
func measure(f *os.File) (size, whole int64, err error) {
	info, err := f.Stat()
	if err != nil {
		return 0, 0, err
	}
	block := make([]byte, 4096)
	for end := info.Size(); end > 0; {
		start := max(end-int64(len(block)), 0)
		n, err := f.ReadAt(block[:end-start], start)
		if err != nil {
			return 0, 0, err
		}
		if at := bytes.LastIndexByte(block[:n], '\n'); at >= 0 {
			return info.Size(), start + int64(at) + 1, nil
		}
		end = start
	}
	return info.Size(), 0, nil
}

func (f *file) rotate() error {
	// A backup is named after the millisecond, and would overwrite its twin.
	for time.Now().UnixMilli() == f.rotatedAt.UnixMilli() {
		time.Sleep(time.Millisecond / 4)
	}
	err := errors.Join(f.close(), f.rotator.Rotate(), f.rotator.Close())
	f.rotatedAt = time.Now()
	if err != nil {
		return err
	}
	return f.open()
}

// prune removes the oldest backups until maxFiles files are left.
func (f *file) prune() error {
	entries, err := os.ReadDir(f.dir) // sorted by name, and so by age
	if err != nil {
		return err
	}
	var backups []string
	for _, entry := range entries {
		if f.isBackup(entry.Name()) {
			backups = append(backups, entry.Name())
		}
	}
	for _, name := range backups[:max(len(backups)-(f.maxFiles-1), 0)] {
		err = errors.Join(err, os.Remove(filepath.Join(f.dir, name)))
	}
	return err
}

func (f *file) isBackup(name string) bool {
	stamp, ours := strings.CutPrefix(name, f.name+"-")
	_, err := time.Parse(backupTimeFormat+extension, stamp)
	return ours && err == nil
}

func (f *file) close() error {
	if f.live == nil {
		return nil
	}
	err := f.live.Close()
	f.live = nil
	return err
}
