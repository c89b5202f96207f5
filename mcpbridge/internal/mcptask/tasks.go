// Package mcptask runs tool calls as MCP tasks, apart from any request. A task
// is stored, so another process can go on with it, or give its result.
//
// mcp-go's tasks are those of 2025-11-25 alone, and end with their session.
package mcptask

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/ambassy/ambassy/mcpbridge/internal/result"
	"github.com/ambassy/ambassy/mcpbridge/internal/state"
)

// pageLength is how many tasks one list holds.
const pageLength = 50

// Why there is no task.
var (
	ErrUnknown  = errors.New("no such task; it may have expired")
	ErrStopping = errors.New("mcpbridge is shutting down; the task goes on, so ask again")
	errTooMany  = errors.New("too many tasks are running; try again later")
)

// Work does a task, and calls its End. ctx ends when the task does, or the process.
type Work func(ctx context.Context, task *Task)

// Tasks is safe for concurrent use.
type Tasks struct {
	lifetime    context.Context
	endLifetime context.CancelFunc
	store       *state.Tasks
	limit       int

	mu      sync.Mutex
	running map[string]*Task
	work    sync.WaitGroup
}

// New returns tasks of which limit can run at once.
func New(dir string, limit int) *Tasks {
	s := &Tasks{store: &state.Tasks{Dir: dir}, limit: limit, running: map[string]*Task{}}
	s.lifetime, s.endLifetime = context.WithCancel(context.Background())
	return s
}

// Close stops following the tasks that run. They stay stored as they are.
func (s *Tasks) Close() {
	s.mu.Lock()
	s.endLifetime()
	s.mu.Unlock()
	s.work.Wait()
}

// Start stores a new task and begins its work. With an error, no work has begun.
// Work that has no request id gets one, by which it is found before the agent has named it.
func (s *Tasks) Start(ids result.IDs, work Work) (*Task, error) {
	now := time.Now()
	record := state.Task{ID: rand.Text(), Work: ids, Status: mcp.TaskStatusWorking, Created: now, Updated: now}
	if ids.RequestID == "" {
		record.Work.RequestID = "r-" + record.ID
	}
	if err := s.store.Put(record); err != nil {
		return nil, fmt.Errorf("cannot store the task: %w; check STATE_DIR", err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	task, err := s.run(record, work)
	if err != nil {
		s.store.Remove(record.ID)
	}
	return task, err
}

// Find returns a task. If another process left it unfinished, resume is its work from now on.
func (s *Tasks) Find(id string, resume Work) (*Task, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if task := s.running[id]; task != nil {
		return task, nil
	}
	switch record, found := s.store.Get(id); {
	case !found:
		return nil, ErrUnknown
	case record.Status.IsTerminal():
		return &Task{record: record}, nil
	default:
		return s.run(record, resume)
	}
}

func (s *Tasks) run(record state.Task, work Work) (*Task, error) {
	if s.lifetime.Err() != nil {
		return nil, ErrStopping
	}
	if len(s.running) >= s.limit {
		return nil, errTooMany
	}
	ctx, stop := context.WithCancel(s.lifetime)
	task := &Task{tasks: s, stop: stop, record: record, changed: make(chan struct{})}
	s.running[record.ID] = task
	s.work.Go(func() { work(ctx, task) })
	return task, nil
}

func (s *Tasks) release(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.running, id)
}

// List returns the page after a cursor. ok is false for a cursor that no list gave.
func (s *Tasks) List(cursor string) (page []state.Task, next string, ok bool) {
	ids, ok := s.store.IDsAfter(cursor)
	for _, id := range ids {
		if len(page) == pageLength {
			return page, page[pageLength-1].ID, ok
		}
		s.mu.Lock()
		task := s.running[id]
		s.mu.Unlock()
		if task != nil {
			page = append(page, task.Now().Task)
		} else if record, found := s.store.Get(id); found {
			page = append(page, record)
		}
	}
	return page, "", ok
}
