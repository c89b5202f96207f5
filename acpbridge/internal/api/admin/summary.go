package admin

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ambassy/ambassy/acpbridge/internal/core/activity"
	"github.com/ambassy/ambassy/acpbridge/internal/core/approval"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/shared/safetext"
)

const (
	maxStatusBytes = 300
	// triesWindow is how far apart two tries of one question may have begun.
	triesWindow = 5 * time.Minute
)

// Catalog is what one agent's store knows of its conversations as a whole. It leaves each Ref's agent empty.
type Catalog interface {
	activity.List
	Summaries(context.Context, domain.SummaryQuery) (domain.SummaryPage, error)
	// Summary is up to date with no UpdateList. It reports false for a conversation with no task.
	Summary(ctx context.Context, key domain.Key, mask func(string) string) (domain.Summary, bool, error)
	// TaskSummaries returns the tasks that Summary has counted, the oldest first.
	TaskSummaries(context.Context, domain.Key) ([]domain.TaskSummary, error)
	// Question identifies the words of a conversation's first prompt. It is empty if there were none.
	Question(context.Context, domain.Key) (string, error)
	// Asked returns a caller's conversations that began with a question within window of a time, the nearest first.
	Asked(ctx context.Context, owner, question string, at time.Time, window time.Duration) ([]domain.Summary, error)
	// Spend returns what was used on the days from first to last.
	Spend(ctx context.Context, first, last string) ([]domain.Spend, error)
}

// Summary returns one conversation's row of the list.
func (api *API) Summary(ctx context.Context, ref domain.Ref) (domain.Summary, error) {
	s, err := api.serving(ref.Agent)
	if err != nil {
		return domain.Summary{}, err
	}
	summary, found, err := s.Catalog.Summary(ctx, ref.Key, s.Events.Mask)
	if err != nil {
		return domain.Summary{}, err
	} else if !found {
		return domain.Summary{}, fmt.Errorf("the conversation %.100q was %w; it may have been pruned", ref.ContextID, ErrNotFound)
	}
	rows := []domain.Summary{summary}
	err = api.complete(ctx, ref.Agent, s, rows)
	return rows[0], err
}

// TaskSummaries returns a conversation's tasks, the oldest first.
func (api *API) TaskSummaries(ctx context.Context, ref domain.Ref) ([]domain.TaskSummary, error) {
	summary, err := api.Summary(ctx, ref)
	if err != nil {
		return nil, err
	}
	s, err := api.serving(ref.Agent)
	if err != nil {
		return nil, err
	}
	tasks, err := s.Catalog.TaskSummaries(ctx, ref.Key)
	for i, task := range tasks {
		if task.ID == summary.TaskID && summary.State == domain.NeedsApproval {
			tasks[i].State = domain.NeedsApproval
		}
	}
	return tasks, err
}

// Tries returns, for each other agent, the conversation in which the same caller put the same
// question to it, in the same repository and at about the same time.
func (api *API) Tries(ctx context.Context, ref domain.Ref) (tries []domain.Summary, err error) {
	own, err := api.Summary(ctx, ref)
	if err != nil {
		return nil, err
	}
	s, err := api.serving(ref.Agent)
	if err != nil {
		return nil, err
	}
	question, err := s.Catalog.Question(ctx, ref.Key)
	if question == "" {
		return nil, err
	}
	for _, a := range api.Agents {
		other, err := a.serving()
		if a.Name == ref.Agent || err != nil {
			continue
		}
		_, _ = other.Catalog.UpdateList(ctx, other.Events.Mask) // the list tells of a fault
		asked, err := other.Catalog.Asked(ctx, ref.Owner, question, own.Created, triesWindow)
		if err != nil {
			return nil, err
		}
		for _, try := range asked {
			if try.Repo == own.Repo || repoUnknown(try) || repoUnknown(own) {
				tries = append(tries, try)
				if err := api.complete(ctx, a.Name, other, tries[len(tries)-1:]); err != nil {
					return nil, err
				}
				break
			}
		}
	}
	return tries, nil
}

// repoUnknown holds for a conversation that has not got as far as a workspace.
func repoUnknown(s domain.Summary) bool { return s.Repo == "" && s.Budget.Turns == 0 }

// complete adds to an agent's rows what its store does not know.
func (api *API) complete(ctx context.Context, agent string, s *Services, rows []domain.Summary) (err error) {
	var waiting []approval.Pending
	if slices.ContainsFunc(rows, func(row domain.Summary) bool { return row.State.Section() != domain.Ended }) {
		waiting, err = api.Waiting(ctx)
	}
	for i := range rows {
		row := &rows[i]
		row.Ref.Agent = agent
		for _, p := range waiting {
			if row.State.Section() != domain.Ended && p.Ref() == row.Ref {
				row.State, row.ApprovalID, row.TaskID, row.Status = domain.NeedsApproval, p.ID, p.TaskID, p.Summary()
				break
			}
		}
		if row.Status != "" {
			row.Status = safetext.Shorten(strings.Join(strings.Fields(s.Events.Quote(row.Status)), " "), maxStatusBytes)
		}
	}
	return err
}
