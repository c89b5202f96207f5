package mcptask

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/ambassy/ambassy/mcpbridge/internal/result"
	"github.com/ambassy/ambassy/mcpbridge/internal/state"
)

// Task is safe for concurrent use. Once it has ended, nothing changes it.
type Task struct {
	tasks *Tasks
	stop  context.CancelFunc

	mu       sync.Mutex
	record   state.Task
	question *Question
	changed  chan struct{}
	dropped  bool
}

// Question is a form that a task waits on.
type Question struct {
	Key    string // no other question has it
	Params mcp.ElicitationParams
	// Open ends when no answer is wanted any more.
	Open context.Context

	answer chan json.RawMessage
}

// Snapshot is a task at one moment.
type Snapshot struct {
	state.Task
	Question *Question // nil unless input is required
	// Changed is closed when the status or the work's id is another.
	Changed <-chan struct{}
}

// Now returns the task as it stands.
func (t *Task) Now() Snapshot {
	t.mu.Lock()
	defer t.mu.Unlock()
	return Snapshot{t.record, t.question, t.changed}
}

func (t *Task) change(edit func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	before := t.record
	if before.Status.IsTerminal() || t.dropped {
		return
	}
	t.record.Updated = time.Now()
	if edit(); t.record.Status != before.Status || t.record.Work != before.Work {
		close(t.changed)
		t.changed = make(chan struct{})
	}
}

// Show records which A2A task does the work, and news of it unless that is empty.
func (t *Task) Show(ids result.IDs, news string) {
	t.change(func() {
		if news != "" {
			t.record.Message = news
		}
		if ids.TaskID != "" && ids.TaskID != t.record.Work.TaskID {
			t.record.Work = ids
			_ = t.tasks.store.Put(t.record) // the request id finds the work too
		}
	})
}

// Ask has the task wait for the answer to a form. It returns nil if ctx ends first.
func (t *Task) Ask(ctx context.Context, params mcp.ElicitationParams) json.RawMessage {
	ctx, withdraw := context.WithCancel(ctx)
	defer withdraw()
	q := &Question{Key: rand.Text(), Params: params, Open: ctx, answer: make(chan json.RawMessage, 1)}
	t.change(func() { t.question, t.record.Status = q, mcp.TaskStatusInputRequired })
	select {
	case <-ctx.Done():
		t.Answer(q.Key, nil)
		return nil
	case answer := <-q.answer:
		return answer
	}
}

// Answer answers the question of a key, if that is still open.
func (t *Task) Answer(key string, answer json.RawMessage) {
	t.change(func() {
		if t.question != nil && t.question.Key == key {
			t.question.answer <- answer
			t.question, t.record.Status, t.record.Message = nil, mcp.TaskStatusWorking, ""
		}
	})
}

// End gives a task its last status and its result. A task whose ending cannot be stored stays in memory.
func (t *Task) End(status mcp.TaskStatus, message string, toolResult json.RawMessage) {
	stored := false
	t.change(func() {
		if t.tasks.lifetime.Err() != nil {
			return // that is the end of this process, not of the work
		}
		t.question, t.record.Status, t.record.Message, t.record.Result = nil, status, message, toolResult
		stored = t.tasks.store.Put(t.record) == nil
		t.stop()
	})
	if stored {
		t.tasks.release(t.record.ID)
	}
}

// Drop deletes a task that no client has heard of. Its work is no longer followed.
func (t *Task) Drop() {
	t.mu.Lock()
	t.dropped = true
	t.mu.Unlock()
	t.stop()
	t.tasks.store.Remove(t.record.ID)
	t.tasks.release(t.record.ID)
}
