package rig

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// LogRecord is one line of a service's log.
type LogRecord map[string]any

// Text gives a field that is a string, or "".
func (r LogRecord) Text(key string) string {
	text, _ := r[key].(string)
	return text
}

// Log reads a channel ("calls", "work", "wire") with its rotated files, oldest
// first. With events named, it gives only their records.
func (p *Process) Log(channel string, events ...string) ([]LogRecord, error) {
	// Rotated files are named by their time, so they sort by age.
	paths, err := filepath.Glob(filepath.Join(p.LogDir(), channel+"-*.jsonl"))
	if err != nil {
		return nil, err
	}
	wanted := map[string]bool{}
	for _, event := range events {
		wanted[event] = true
	}
	var records []LogRecord
	for _, path := range append(paths, filepath.Join(p.LogDir(), channel+".jsonl")) {
		data, err := os.ReadFile(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for line := range bytes.Lines(data[:bytes.LastIndexByte(data, '\n')+1]) {
			var record LogRecord
			if err := json.Unmarshal(line, &record); err != nil {
				return nil, fmt.Errorf("%s holds the line %q: %w", path, line, err)
			}
			if len(events) == 0 || wanted[record.Text("event")] {
				records = append(records, record)
			}
		}
	}
	return records, nil
}
