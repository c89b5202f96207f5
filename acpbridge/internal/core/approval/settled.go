package approval

import (
	"slices"

	"github.com/ambassy/ambassy/shared/safetext"
)

// maxSettled requests are remembered, so that a link to one can say what became of it.
const maxSettled = 256

type settled struct {
	Pending
	Decision Decision
}

// remember keeps what names a request, and none of its content. The queue is locked.
func (q *Queue) remember(p Pending, decision Decision) {
	brief := Pending{
		ID: p.ID, Kind: p.Kind, Reason: p.Reason, Agent: p.Agent, Caller: p.Caller, ContextID: p.ContextID, TaskID: p.TaskID,
		Title: safetext.Shorten(p.Title, maxReasonBytes), Command: safetext.Shorten(p.Command, maxReasonBytes),
		Paths: p.Paths[:min(len(p.Paths), 10)], Asked: p.Asked, Expires: p.Expires,
	}
	q.settled = append(q.settled[max(0, len(q.settled)+1-maxSettled):], settled{brief, decision})
	if q.board != nil {
		q.board.settle(brief, decision)
	}
}

// Find returns a request that waits, with no decision, or one that was settled lately, in brief.
func (q *Queue) Find(id string) (_ Pending, _ *Decision, found bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if at := q.index(id); at >= 0 {
		return q.waiting[at].Pending, nil, true
	}
	if at := slices.IndexFunc(q.settled, func(s settled) bool { return s.ID == id }); at >= 0 {
		return q.settled[at].Pending, new(q.settled[at].Decision), true
	}
	return Pending{}, nil, false
}
