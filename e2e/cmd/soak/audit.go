package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"text/tabwriter"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// endedTasks has the ending that callers saw of each task.
type endedTasks struct {
	mu      sync.Mutex
	endings map[a2a.TaskID]a2a.TaskState
	counts  map[string]map[a2a.TaskState]int // by scenario
}

func (e *endedTasks) add(scenario string, id a2a.TaskID, state a2a.TaskState) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.endings == nil {
		e.endings, e.counts = map[a2a.TaskID]a2a.TaskState{}, map[string]map[a2a.TaskState]int{}
	}
	if e.counts[scenario] == nil {
		e.counts[scenario] = map[a2a.TaskState]int{}
	}
	e.endings[id] = state
	e.counts[scenario][state]++
}

func (e *endedTasks) count() int {
	e.mu.Lock()
	defer e.mu.Unlock()
	return len(e.endings)
}

func (e *endedTasks) print() {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "\n%d tasks\tCOMPLETED\tCANCELED\tFAILED\n", len(e.endings))
	for _, name := range slices.Sorted(maps.Keys(e.counts)) {
		count := e.counts[name]
		fmt.Fprintf(table, "%s\t%d\t%d\t%d\n", name, count[a2a.TaskStateCompleted], count[a2a.TaskStateCanceled], count[a2a.TaskStateFailed])
	}
	table.Flush()
}

// agrees wants a source to have each task once, with its ending, and no other.
func (e *endedTasks) agrees(source string, found map[a2a.TaskID][]a2a.TaskState) error {
	for id, state := range e.endings {
		if !slices.Equal(found[id], []a2a.TaskState{state}) {
			return fmt.Errorf("task %s was seen to end as %s, but %s has %v", id, state, source, found[id])
		}
	}
	for id, states := range found {
		if _, asked := e.endings[id]; !asked {
			return fmt.Errorf("%s has task %s as %v, which no caller was told of", source, id, states)
		}
	}
	return nil
}

// audit compares the ended tasks with acpbridge's store and its log.
func (s *soak) audit() error {
	ctx, cancel := context.WithTimeout(s.t.Context(), waitTimeout)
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
	logged := map[a2a.TaskID][]a2a.TaskState{}
	for _, record := range s.bridge.Log("calls", "task.finish", "task.cancel", "task.failed") {
		id := a2a.TaskID(record.Text("taskId"))
		logged[id] = append(logged[id], a2a.TaskState(record.Text("state")))
	}
	return errors.Join(s.ended.agrees("the store", listed), s.ended.agrees("the log", logged))
}
