package access

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// A Folder is a [Store] with a file for each login.
type Folder string

const recordSuffix = ".json"

func (f Folder) path(id string) string { return filepath.Join(string(f), id+recordSuffix) }

// Put implements [Store].
func (f Folder) Put(record Record) error {
	if err := os.MkdirAll(string(f), 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(string(f), "draft-")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	if err := errors.Join(json.NewEncoder(draft).Encode(record), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), f.path(record.ID))
}

// Update implements [Store].
func (f Folder) Update(record Record) error {
	if _, err := f.Get(record.ID); err != nil {
		return err
	}
	return f.Put(record)
}

// Get implements [Store]. A damaged file holds no login.
func (f Folder) Get(id string) (record Record, _ error) {
	// The id comes from a cookie.
	if len(id) != idLength || strings.Trim(id, "abcdefghijklmnopqrstuvwxyz234567") != "" {
		return Record{}, fs.ErrNotExist
	}
	text, err := os.ReadFile(f.path(id))
	if err == nil && (json.Unmarshal(text, &record) != nil || record.ID != id) {
		return Record{}, fs.ErrNotExist
	}
	return record, err
}

// List implements [Store].
func (f Folder) List() (records []Record, _ error) {
	entries, err := os.ReadDir(string(f))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		switch record, err := f.Get(strings.TrimSuffix(entry.Name(), recordSuffix)); {
		case err == nil:
			records = append(records, record)
		case !errors.Is(err, fs.ErrNotExist):
			return nil, err
		}
	}
	return records, nil
}

// Delete implements [Store]. A revoked login must not come back after a power cut, so the folder is synced.
func (f Folder) Delete(id string) error {
	if err := os.Remove(f.path(id)); err != nil {
		return err
	}
	folder, err := os.Open(string(f))
	if err != nil {
		return err
	}
	defer folder.Close()
	return folder.Sync()
}
