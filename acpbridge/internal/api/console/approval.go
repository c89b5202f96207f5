package console

import (
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/ambassy/ambassy/acpbridge/internal/api/admin"
	"github.com/ambassy/ambassy/acpbridge/internal/api/console/access"
	"github.com/ambassy/ambassy/acpbridge/internal/api/console/diff"
	"github.com/ambassy/ambassy/acpbridge/internal/core/approval"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/policy"
)

// maxCardBytes is the most that a card shows. A larger request can only be denied here.
const maxCardBytes = 1 << 20

// approvalCard is the dot of the template "approval".
type approvalCard struct {
	approval.Pending
	Diffs  []diff.File
	Inputs []inputField
	// TooLarge says that the card cannot show all of the request.
	TooLarge bool
}

func newApprovalCard(p approval.Pending) *approvalCard {
	whole := p.Whole
	card := &approvalCard{Pending: p}
	card.Inputs = slices.DeleteFunc(inputFields(string(whole.Input)), func(field inputField) bool {
		return field == inputField{"command", whole.Command} || field == inputField{"cwd", whole.Cwd}
	})
	room := maxCardBytes - len(whole.Kind) - len(whole.Title) - len(whole.Command) - len(whole.Cwd) - len(whole.Input)
	for _, text := range slices.Concat(whole.Env, whole.Paths) {
		room -= len(text) + 1
	}
	for _, d := range whole.Diffs {
		file := diff.Between(d.Path, d.Old, d.New)
		if d.Old == "" {
			file.Notes = append(file.Notes, "all of its new content")
		}
		card.Diffs, room = append(card.Diffs, file), room-len(d.Path)-diff.Size(file.Lines)
	}
	card.TooLarge = room < 0
	return card
}

// Wish says in our own words what the agent wants.
func (a approvalCard) Wish() string {
	switch whole := a.Whole; {
	case whole.Source == policy.FromNetwork:
		return "reach a host"
	case whole.Command != "":
		return "run a command"
	case len(whole.Diffs) > 0:
		return "change " + count(len(whole.Diffs), "file")
	}
	return "use a tool"
}

// CommandLines tells a reader who sees only the end of a command that there is more.
func (a approvalCard) CommandLines() int { return strings.Count(a.Whole.Command, "\n") + 1 }

// Paths lists those that no diff names, each once.
func (a approvalCard) Paths() []string {
	named := map[string]bool{}
	for _, d := range a.Whole.Diffs {
		named[d.Path] = true
	}
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(a.Whole.Paths))), func(path string) bool { return named[path] })
}

// approvalView is the dot of approval.html. It has a Card, a Decision, or neither if the request is forgotten.
type approvalView struct {
	Request  approval.Pending
	Card     *approvalCard
	Decision *approval.Decision
	Asker    domain.Summary
	Others   []approval.Pending
}

func (c *console) approval(r *http.Request) (page, error) {
	id := r.URL.Query().Get("id")
	request, decision, err := c.api.Approval(id)
	if err != nil && !errors.Is(err, admin.ErrNotFound) {
		return page{}, err
	}
	waiting, unread := c.api.Waiting(r.Context())
	if unread != nil {
		return page{}, unread
	}
	view := approvalView{Request: request, Decision: decision, Others: slices.DeleteFunc(waiting, func(p approval.Pending) bool { return p.ID == id })}
	p := page{Template: "approval", Title: "Request", Styles: []string{"text.css", "diff.css", "conversation.css"}, Live: liveAll, Data: &view}
	if err == nil {
		view.Asker, _ = c.api.Summary(r.Context(), request.Ref()) // the request can be judged without its conversation's title
		view.Asker.Ref = request.Ref()
		if decision == nil {
			view.Card, p.Live = newApprovalCard(request), liveIn(view.Asker.Ref)
		}
	}
	return p, nil
}

func (c *console) approve(r *http.Request) (string, error) {
	id := r.URL.Query().Get("id")
	if request, decision, err := c.api.Approval(id); err != nil && !errors.Is(err, admin.ErrNotFound) {
		return "", err
	} else if err == nil && decision == nil && newApprovalCard(request).TooLarge {
		return "", errors.New("this request is too large to show whole, so it cannot be approved here")
	}
	return "", c.decide(r, approval.Answer{ID: id, Approve: true})
}

func (c *console) deny(r *http.Request) (string, error) {
	return "", c.decide(r, approval.Answer{ID: r.URL.Query().Get("id"), Reason: strings.TrimSpace(r.PostFormValue("reason"))})
}

// decide takes a second tap for the first, and says what became of a request that was settled otherwise.
func (c *console) decide(r *http.Request, answer approval.Answer) error {
	actor := access.Actor(r.Context())
	_, err := c.api.Decide(actor, answer)
	if err == nil {
		return nil
	}
	switch _, earlier, unread := c.api.Approval(answer.ID); {
	case earlier == nil && !errors.Is(unread, admin.ErrNotFound): // it may still wait, at another replica
		return err
	case earlier == nil:
		return errors.New("the request no longer waits, so your answer changed nothing")
	case earlier.Actor != actor || earlier.Allow() != answer.Approve:
		return errors.New("your answer came too late and changed nothing: " + earlier.Reason)
	}
	return nil
}
