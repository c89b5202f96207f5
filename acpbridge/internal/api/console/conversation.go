package console

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/dustin/go-humanize"

	"github.com/ambassy/ambassy/acpbridge/internal/api/admin"
	"github.com/ambassy/ambassy/acpbridge/internal/core/approval"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

// heading is the top of each page about one conversation.
type heading struct {
	domain.Summary
	// Tab is the path of the page that is shown.
	Tab   string
	Tasks []domain.TaskSummary
	Tries []domain.Summary
}

func (c *console) heading(r *http.Request) (h heading, err error) {
	ref, err := refOf(r)
	if err != nil {
		return h, err
	}
	if h, err = c.describe(r.Context(), ref); err != nil {
		return h, err
	}
	h.Tab = r.URL.Path
	h.Tries, err = c.api.Tries(r.Context(), ref)
	return h, err
}

func (c *console) describe(ctx context.Context, ref domain.Ref) (h heading, err error) {
	if h.Summary, err = c.api.Summary(ctx, ref); err != nil {
		return h, err
	}
	h.Title = cmp.Or(h.Title, "Untitled")
	h.Tasks, err = c.api.TaskSummaries(ctx, ref)
	return h, err
}

// Changed lists the tasks that changed something, oldest first.
func (h heading) Changed() []domain.TaskSummary {
	return slices.DeleteFunc(slices.Clone(h.Tasks), func(task domain.TaskSummary) bool { return task.Changes == "" })
}

// Task finds one of the conversation's tasks.
func (h heading) Task(id a2a.TaskID) domain.TaskSummary {
	for _, task := range slices.Backward(h.Tasks) {
		if task.ID == string(id) {
			return task
		}
	}
	return domain.TaskSummary{}
}

// CompareURL leads to this conversation beside another.
func (h heading) CompareURL(other domain.Ref) string {
	return refURL("/compare", h.Ref) + "&" + strings.TrimPrefix(refURL("", other), "?")
}

// spent says what a budget cost. It never gives an unknown price as nothing.
func spent(b domain.Budget) string {
	var amounts []string
	if b.CostUSD > 0 && b.Unpriced {
		amounts = append(amounts, "over "+usd(b.CostUSD))
	} else if b.CostUSD > 0 {
		amounts = append(amounts, usd(b.CostUSD))
	}
	if other := b.OtherCost; other.Amount > 0 {
		amounts = append(amounts, humanize.FormatFloat("#,###.##", other.Amount)+" "+other.Currency)
	}
	if b.TotalTokens > 0 {
		amounts = append(amounts, count(int(b.TotalTokens), "token"))
	}
	return strings.Join(amounts, " · ")
}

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
