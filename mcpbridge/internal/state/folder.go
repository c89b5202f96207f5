// Package state keeps, under STATE_DIR, which task each request started.
package state

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// pruneEvery is the number of claims between two prunings of the folder.
const pruneEvery = 200

// folder keeps one small file for each request. Files appear whole, so processes
// share it without a lock. They are not synced: they outlive the bridge, but
// perhaps not a power cut.
type folder struct {
	dir    string
	report func(error)

	claims   int
	reported bool
}

func (f *folder) path(requestID string) string {
	return filepath.Join(f.dir, fmt.Sprintf("%x.json", sha256.Sum256([]byte(requestID))))
}

// claim stores a record, unless its id is taken: then it returns the holder.
func (f *folder) claim(record *Record) *Record {
	if f.claims%pruneEvery == 0 {
		pruneFolder(f.dir, Lifetime)
	}
	f.claims++
	if err := f.write(record, os.Link); !errors.Is(err, fs.ErrExist) {
		f.check(err)
	} else if earlier := f.read(record.RequestID); earlier != nil {
		return earlier
	} else {
		f.replace(record) // expired or damaged
	}
	return nil
}

func (f *folder) replace(record *Record) { f.check(f.write(record, os.Rename)) }

func (f *folder) remove(requestID string) { _ = os.Remove(f.path(requestID)) }

func (f *folder) read(requestID string) *Record {
	var record Record
	content, err := os.ReadFile(f.path(requestID))
	if err != nil || json.Unmarshal(content, &record) != nil || record.expired() {
		return nil
	}
	return &record
}

func (f *folder) write(record *Record, publish func(from, to string) error) error {
	return writeWhole(f.path(record.RequestID), publish, func(file *os.File) error { return json.NewEncoder(file).Encode(record) })
}

// writeWhole fills a temporary file and publishes it as path. With os.Link only
// the first of several processes succeeds, which renameio has no way to do.
// That library also syncs every file, and each ask with a requestId would wait for it.
func writeWhole(path string, publish func(from, to string) error, fill func(*os.File) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), "draft-")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	if err := errors.Join(fill(draft), draft.Close()); err != nil {
		return err
	}
	return publish(draft.Name(), path)
}

// pruneFolder removes the expired files, and the oldest beyond maxRecords.
func pruneFolder(dir string, lifetime time.Duration) {
	entries, _ := os.ReadDir(dir) // a folder that is not there needs no pruning
	var files []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for i, file := range files {
		if i >= maxRecords || time.Since(file.ModTime()) >= lifetime {
			_ = os.Remove(filepath.Join(dir, file.Name()))
		}
	}
}

func (f *folder) check(err error) {
	if err != nil && !f.reported {
		f.reported = true
		f.report(fmt.Errorf("request ids will not survive a restart: %w; check STATE_DIR", err))
	}
}
