package ledger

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

// pruneEvery is the number of claims between two sweeps of the folder.
const pruneEvery = 200

// folder keeps one small file for each request. Files appear whole, by link or
// rename, so processes share it without a lock. They are not synced: they
// outlive the bridge, but perhaps not a power cut.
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
func (f *folder) claim(record Record) (earlier Record, taken bool) {
	if f.claims%pruneEvery == 0 {
		f.prune()
	}
	f.claims++
	err := f.write(record, os.Link)
	if errors.Is(err, fs.ErrExist) {
		if earlier, ok := f.read(record.RequestID); ok {
			return earlier, true
		}
		err = f.write(record, os.Rename) // expired or damaged
	}
	f.check(err)
	return Record{}, false
}

func (f *folder) replace(record Record) { f.check(f.write(record, os.Rename)) }

func (f *folder) remove(requestID string) { _ = os.Remove(f.path(requestID)) }

func (f *folder) read(requestID string) (record Record, ok bool) {
	content, err := os.ReadFile(f.path(requestID))
	ok = err == nil && json.Unmarshal(content, &record) == nil && time.Since(record.Time) < Lifetime
	return record, ok
}

func (f *folder) write(record Record, publish func(from, to string) error) error {
	if err := os.MkdirAll(f.dir, 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(f.dir, "draft-")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(draft.Name()) }()
	if err := errors.Join(json.NewEncoder(draft).Encode(record), draft.Close()); err != nil {
		return err
	}
	return publish(draft.Name(), f.path(record.RequestID))
}

// prune removes the expired files, and the oldest beyond maxRecords.
func (f *folder) prune() {
	entries, _ := os.ReadDir(f.dir) // a folder that is not there needs no sweep
	var files []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for i, file := range files {
		if i >= maxRecords || time.Since(file.ModTime()) >= Lifetime {
			_ = os.Remove(filepath.Join(f.dir, file.Name()))
		}
	}
}

func (f *folder) check(err error) {
	if err != nil && !f.reported {
		f.reported = true
		f.report(fmt.Errorf("request ids will not survive a restart: %w; check STATE_DIR", err))
	}
}
