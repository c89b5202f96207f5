package console

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/dustin/go-humanize"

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
