package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/acpbridge/internal/core/translate"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/shared/parts"
	"github.com/ambassy/ambassy/shared/taskstore"
)

// Tasks is an agent's stored tasks. The first three methods are those of [taskstore.Store].
type Tasks interface {
	Get(ctx context.Context, owner string, id a2a.TaskID, view taskstore.View) (*a2a.Task, error)
	List(ctx context.Context, owner string, query taskstore.Query) (taskstore.Page, error)
	Unfinished(context.Context) ([]taskstore.Summary, error)
	// TaskBriefs returns all the tasks of a conversation, oldest first.
	TaskBriefs(context.Context, domain.Key) ([]domain.TaskBrief, error)
}

var (
	errNoConversation = fmt.Errorf("the conversation was %w; it may have been pruned", ErrNotFound)
	errNoTask         = fmt.Errorf("the task was %w in this conversation; it may have been pruned", ErrNotFound)

	statusOnly = taskstore.View{HistoryLength: new(0), OmitArtifacts: true}
)

// OpenTask is a task that has not ended.
type OpenTask struct {
	ID a2a.TaskID
	// State is SUBMITTED for one that is queued behind another.
	State  a2a.TaskState
	Status string
	// Question is nil unless the task is parked.
	Question  *Question
	Steerable bool
}

// Question is what a parked task waits for.
type Question struct {
	// ID changes whenever the task asks anew.
	ID   string
	Text string
	// Problem says why the last reply did not fit, if it did not.
	Problem string
	// Form is nil if any text will do. One with no fields takes "yes" or "no".
	Form *translate.Form
}

// OpenTasks returns a conversation's tasks that have not ended, the queued ones last.
func (api *API) OpenTasks(ctx context.Context, ref domain.Ref) (open []OpenTask, err error) {
	s, err := api.serving(ref.Agent)
	if err != nil {
		return nil, err
	}
	unfinished, err := s.Tasks.Unfinished(ctx)
	if err != nil {
		return nil, err
	}
	queued, err := s.Queued(ctx, ref.Key)
	if err != nil {
		return nil, err
	}
	for _, task := range unfinished {
		if status := task.Status; task.Owner == ref.Owner && task.ContextID == ref.ContextID {
			if status.State == a2a.TaskStateWorking && slices.Contains(queued, task.ID) {
				status.State = a2a.TaskStateSubmitted
			}
			open = append(open, OpenTask{
				ID: task.ID, State: status.State, Status: parts.MessageText(status.Message),
				Question: questionIn(status), Steerable: status.State == a2a.TaskStateWorking && s.Steers(),
			})
		}
	}
	rank := map[a2a.TaskState]int{a2a.TaskStateWorking: 1, a2a.TaskStateSubmitted: 2}
	slices.SortFunc(open, func(a, b OpenTask) int {
		return cmp.Or(cmp.Compare(rank[a.State], rank[b.State]), cmp.Compare(a.ID, b.ID)) // ids are UUIDv7, in the order of arrival
	})
	return open, nil
}

func questionIn(status a2a.TaskStatus) *Question {
	if !taskstore.Parked(status.State) || status.Message == nil {
		return nil
	}
	question := &Question{ID: status.Message.ID, Text: parts.MessageText(status.Message), Form: translate.FormOf(status.Message.Parts)}
	if form := question.Form; form != nil {
		question.Text, question.Problem = form.Question, form.ProblemIn(question.Text)
	}
	return question
}

// task reads a task, if it is one of that conversation.
func (s *Services) task(ctx context.Context, key domain.Key, id a2a.TaskID, view taskstore.View) (*a2a.Task, error) {
	task, err := s.Tasks.Get(ctx, key.Owner, id, view)
	if errors.Is(err, taskstore.ErrNotFound) || err == nil && task.ContextID != key.ContextID {
		return nil, errNoTask
	}
	return task, err
}
