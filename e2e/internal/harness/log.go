package harness

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// LogRecord is one line of a service's log.
type LogRecord map[string]any

// Text gives a field that is a string, or "".
func (r LogRecord) Text(key string) string {
	text, _ := r[key].(string)
	return text
}

// LogDir gives the log folder of the first instance of this service.
func (s *Service) LogDir() string {
	return filepath.Join(cmp.Or(s.Env["LOG_DIR"], filepath.Join(s.Env["STATE_DIR"], "logs")), s.Name)
}

// Log reads a channel ("calls", "work", "wire") with its rotated files, oldest
// first. With events named, it gives only their records.
func (s *Service) Log(channel string, events ...string) (records []LogRecord) {
	s.t.Helper()
	// Rotated files are named by their time, so they sort by age.
	paths, err := filepath.Glob(filepath.Join(s.LogDir(), channel+"-*.jsonl"))
	Check(s.t, err)
	for _, path := range append(paths, filepath.Join(s.LogDir(), channel+".jsonl")) {
		data, err := os.ReadFile(path)
		if !errors.Is(err, fs.ErrNotExist) {
			Check(s.t, err)
		}
		for line := range bytes.Lines(data[:bytes.LastIndexByte(data, '\n')+1]) {
			var record LogRecord
			if err := json.Unmarshal(line, &record); err != nil {
				s.t.Fatalf("%s holds the line %q: %v", path, line, err)
			}
			if len(events) == 0 || slices.Contains(events, record.Text("event")) {
				records = append(records, record)
			}
		}
	}
	return records
}

// AwaitLog waits for count records of an event, and gives all that there are.
func (s *Service) AwaitLog(channel, event string, count int) (records []LogRecord) {
	s.t.Helper()
	Eventually(s.t, s.Name+" has logged "+event, func() bool {
		records = s.Log(channel, event)
		return len(records) >= count
	})
	return records
}
