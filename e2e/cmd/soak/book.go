package main

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"text/tabwriter"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/rig"
)

// A book has the ending that callers saw of each task.
type book struct {
	mu      sync.Mutex
	endings map[a2a.TaskID]a2a.TaskState
	tally   map[string]map[a2a.TaskState]int // by scenario
}

func newBook() *book {
	return &book{endings: map[a2a.TaskID]a2a.TaskState{}, tally: map[string]map[a2a.TaskState]int{}}
}

func (b *book) add(scenario string, id a2a.TaskID, state a2a.TaskState) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.tally[scenario] == nil {
		b.tally[scenario] = map[a2a.TaskState]int{}
	}
	b.endings[id] = state
	b.tally[scenario][state]++
}

func (b *book) size() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.endings)
}

func (b *book) print(out io.Writer) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "\n%d tasks\tCOMPLETED\tCANCELED\tFAILED\n", len(b.endings))
	for _, name := range slices.Sorted(maps.Keys(b.tally)) {
		count := b.tally[name]
		fmt.Fprintf(table, "%s\t%d\t%d\t%d\n", name, count[a2a.TaskStateCompleted], count[a2a.TaskStateCanceled], count[a2a.TaskStateFailed])
	}
	table.Flush()
}

// agrees wants a source to have each task of the book once, with its ending, and no other.
func (b *book) agrees(source string, found map[a2a.TaskID][]a2a.TaskState) error {
	for id, state := range b.endings {
		if !slices.Equal(found[id], []a2a.TaskState{state}) {
			return fmt.Errorf("task %s was seen to end as %s, but %s has %v", id, state, source, found[id])
		}
	}
	for id, states := range found {
		if _, asked := b.endings[id]; !asked {
			return fmt.Errorf("%s has task %s as %v, which no caller was told of", source, id, states)
		}
	}
	return nil
}

// audit holds the book against acpbridge's store and its log.
func (s *soak) audit(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	listed := map[a2a.TaskID][]a2a.TaskState{}
	for request, more := (&a2a.ListTasksRequest{PageSize: 100, HistoryLength: new(0)}), true; more; {
		page, err := s.a2a.ListTasks(ctx, request)
		if err != nil {
			return fmt.Errorf("list the tasks: %w", err)
		}
		for _, task := range page.Tasks {
			listed[task.ID] = append(listed[task.ID], task.Status.State)
		}
		request.PageToken, more = page.NextPageToken, page.NextPageToken != ""
	}
	if err := s.book.agrees("the store", listed); err != nil {
		return err
	}
	records, err := s.bridge.Log("calls", "task.finish", "task.cancel", "task.failed")
	if err != nil {
		return err
	}
	return s.book.agrees("the log", loggedEndings(records))
}

func loggedEndings(records []rig.LogRecord) map[a2a.TaskID][]a2a.TaskState {
	logged := map[a2a.TaskID][]a2a.TaskState{}
	for _, record := range records {
		id := a2a.TaskID(record.Text("taskId"))
		logged[id] = append(logged[id], a2a.TaskState(record.Text("state")))
	}
	return logged
}
