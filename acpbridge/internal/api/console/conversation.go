package console

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/ambassy/ambassy/acpbridge/internal/api/admin"
	"github.com/ambassy/ambassy/acpbridge/internal/core/approval"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

// conversationView is the dot of conversation.html.
type conversationView struct {
	Head     heading
	Timeline timeline
	// Open has the task at work first, then the queued ones. Plan and Question are that task's.
	Open     []admin.OpenTask
	Plan     plan
	Question *questionView
	// Only the oldest request has a card, so that no two buttons to approve can trade places.
	Approval       *approvalCard
	OtherApprovals []approval.Pending
}

func (c *console) conversation(r *http.Request) (page, error) {
	head, err := c.heading(r)
	if err != nil {
		return page{}, err
	}
	view := conversationView{Head: head}
	if view.Timeline, err = c.timeline(r, head); err != nil {
		return page{}, err
	}
	if view.Open, err = c.api.OpenTasks(r.Context(), head.Ref); err != nil {
		return page{}, err
	}
	if len(view.Open) > 0 {
		task := view.Open[0]
		view.Question = newQuestionView(head.Ref, task)
		plans, err := c.transcript(r.Context(), head.Ref, domain.TranscriptQuery{TaskID: string(task.ID), Kinds: []domain.EntryKind{domain.EntryPlan}, Limit: 1})
		if err != nil {
			return page{}, err
		}
		for _, entry := range plans.Entries {
			view.Plan = entry.Plan
		}
	}
	if err := c.addApprovals(r.Context(), &view); err != nil {
		return page{}, err
	}
	return page{
		Template: "conversation", Title: head.Title, Styles: []string{"text.css", "diff.css", "conversation.css"},
		Live: liveIn(head.Ref), Cursor: view.Timeline.cursor.String(), Data: view,
	}, nil
}

// addApprovals shows the oldest request whole. If that is settled just now, the page is refreshed anyway.
func (c *console) addApprovals(ctx context.Context, view *conversationView) error {
	waiting, err := c.api.Waiting(ctx)
	if waiting = slices.DeleteFunc(waiting, func(p approval.Pending) bool { return p.Ref() != view.Head.Ref }); len(waiting) == 0 {
		return err
	}
	oldest, decision, err := c.api.Approval(waiting[0].ID)
	if err == nil && decision == nil {
		view.Approval, view.OtherApprovals = newApprovalCard(oldest), waiting[1:]
	} else if errors.Is(err, admin.ErrNotFound) {
		return nil
	}
	return err
}

// Steerable is the task that a message would steer, if there is one.
func (v conversationView) Steerable() string {
	if len(v.Open) > 0 && v.Open[0].Steerable {
		return string(v.Open[0].ID)
	}
	return ""
}
