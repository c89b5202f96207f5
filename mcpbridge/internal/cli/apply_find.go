package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/mcpbridge/internal/apply"
	"github.com/ambassy/ambassy/mcpbridge/internal/relay"
	"github.com/ambassy/ambassy/mcpbridge/internal/result"
	"github.com/ambassy/ambassy/mcpbridge/internal/upstream"
	"github.com/ambassy/ambassy/shared/parts"
)

// findWork reads a task, or the last task of a conversation, and the tasks before it. A task that changed
// nothing has no patch, and stands for the last one that has.
func (a *applier) findWork(ctx context.Context, r *relay.Relay, id string) (apply.Work, error) {
	task, err := a.findTask(ctx, r, id)
	if err != nil {
		return apply.Work{}, err
	}
	if err := checkCompleted(task); err != nil {
		return apply.Work{}, err
	}
	work := apply.Work{Conversation: task.ContextID, Turn: apply.Turn{Task: task.TaskID, Artifacts: task.Artifacts}}
	var listed []result.Summary // newest first
	if task.ContextID != "" {
		// A2A 0.3 has no list, so there a task must stand by itself.
		if listed, err = r.Conversation(ctx, task.Agent, task.ContextID); err != nil && (!upstream.Unsupported(err) || !work.Turn.HasPatch()) {
			return work, fmt.Errorf("cannot list the conversation's other tasks: %w", err)
		}
	}
	at := slices.IndexFunc(listed, func(other result.Summary) bool { return other.TaskID == task.TaskID })
	hasFiles := returnedFiles(task)
	for i, other := range listed {
		if at < 0 || i <= at {
			work.Later = append(work.Later, other.TaskID)
			continue
		}
		earlier := r.Task(ctx, relay.Call{IDs: result.IDs{Agent: task.Agent, TaskID: other.TaskID}})
		if earlier.Error != "" {
			return work, fmt.Errorf("the earlier task %s: %s", other.TaskID, earlier.Error)
		}
		switch turn := (apply.Turn{Task: earlier.TaskID, Artifacts: earlier.Artifacts}); {
		case !turn.HasPatch() || !earlier.State.Terminal():
			hasFiles = hasFiles || returnedFiles(earlier)
		case work.Turn.HasPatch():
			work.Earlier = append(work.Earlier, turn)
		default:
			work.Turn = turn
		}
	}
	slices.Reverse(work.Earlier)
	if hasFiles && !work.Turn.HasPatch() {
		return work, fmt.Errorf("the agent returned files and no patch, as it does outside a repository; \"mcpbridge task %s\" shows its work", quoteArgument(string(task.TaskID)))
	}
	return work, nil
}

func (a *applier) findTask(ctx context.Context, r *relay.Relay, id string) (*result.Report, error) {
	task := r.Task(ctx, relay.Call{IDs: result.IDs{Agent: a.agent, TaskID: a2a.TaskID(id)}})
	if task.Error == "" {
		return task, nil
	}
	listed, err := r.Conversation(ctx, a.agent, id)
	if err != nil {
		return nil, fmt.Errorf("%s; nor can it be read as a conversation: %w", task.Error, err)
	}
	// A rejected message did no work. A task that runs may do more, wherever it stands in the list.
	worked := slices.DeleteFunc(slices.Clone(listed), func(task result.Summary) bool { return task.State == a2a.TaskStateRejected })
	if len(worked) > 0 {
		listed = worked
	} else if len(listed) == 0 {
		return nil, fmt.Errorf("no task or conversation has the id %s; \"mcpbridge task\" lists them (%s)", id, task.Error)
	}
	last := listed[max(0, slices.IndexFunc(listed, func(task result.Summary) bool {
		return task.State == a2a.TaskStateWorking || task.State == a2a.TaskStateSubmitted
	}))]
	if task = r.Task(ctx, relay.Call{IDs: result.IDs{Agent: last.Agent, TaskID: last.TaskID}}); task.Error != "" {
		return nil, fmt.Errorf("task %s: %s", last.TaskID, task.Error)
	}
	return task, nil
}

func checkCompleted(task *result.Report) error {
	id := quoteArgument(string(task.TaskID))
	switch code := exitCodeOf(task); code {
	case exitDone:
		return nil
	case exitRunning:
		return stopError{fmt.Errorf("the task is still running; to wait for it: mcpbridge task %s --wait forever", id), code}
	case exitInterrupted:
		return stopError{fmt.Errorf("the task waits for a reply; to see its question: mcpbridge task %s", id), code}
	default:
		ending := stateWords(task.State)
		if reason := parts.MessageText(task.Status); reason != "" {
			ending += ": " + reason
		}
		return fmt.Errorf("task %s did not complete (%s). Apply an earlier task, or have the agent finish: mcpbridge ask --context %s TEXT",
			id, ending, quoteArgument(task.ContextID))
	}
}

func returnedFiles(task *result.Report) bool {
	return slices.ContainsFunc(task.Artifacts, func(artifact *a2a.Artifact) bool { return artifact.Name == "files" })
}
