package state

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"sync/atomic"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/ambassy/ambassy/mcpbridge/internal/result"
)

// taskID matches what crypto/rand.Text makes. A client's id is a file's name only if it does.
var taskID = regexp.MustCompile(`^[A-Z2-7]{26,64}$`)

// Task is what is known of one MCP task.
type Task struct {
	ID      string         `json:"id"`
	Work    result.IDs     `json:"work"` // what finds the A2A task
	Status  mcp.TaskStatus `json:"status"`
	Message string         `json:"message,omitempty"`
	Created time.Time      `json:"created"`
	Updated time.Time      `json:"updated"`
	// Result is the tool's result, once the task has ended.
	Result json.RawMessage `json:"result,omitempty"`
}

// Tasks keeps a file for each MCP task, under the same limits as requests.
type Tasks struct {
	Dir string

	writes atomic.Int64
}

// Put stores a task.
func (s *Tasks) Put(task Task) error {
	if s.writes.Add(1)%pruneEvery == 1 {
		pruneFolder(s.Dir, Lifetime)
	}
	return writeWhole(filepath.Join(s.Dir, task.ID), os.Rename, func(file *os.File) error { return json.NewEncoder(file).Encode(task) })
}

// Get returns a task, unless there is none of that id or it has expired.
func (s *Tasks) Get(id string) (task Task, found bool) {
	if !taskID.MatchString(id) {
		return task, false
	}
	content, err := os.ReadFile(filepath.Join(s.Dir, id))
	found = err == nil && json.Unmarshal(content, &task) == nil && task.ID == id && time.Since(task.Updated) < Lifetime
	return task, found
}

// Remove deletes a task that Put stored.
func (s *Tasks) Remove(id string) { _ = os.Remove(filepath.Join(s.Dir, id)) }

// IDsAfter lists, in order, the ids that follow one, or all for "". ok is false for what is no id.
func (s *Tasks) IDsAfter(last string) (ids []string, ok bool) {
	entries, _ := os.ReadDir(s.Dir) // with no folder there are no tasks
	for _, entry := range entries {
		if entry.Name() > last {
			ids = append(ids, entry.Name())
		}
	}
	return ids, last == "" || taskID.MatchString(last)
}
