package conversation

import (
	"context"
	"errors"

	"github.com/a2aproject/a2a-go/v2/a2a"
	acp "github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/acpbridge/internal/core/pool"
	"github.com/ambassy/ambassy/acpbridge/internal/core/translate"
)

// asked is a question on its way from the agent's request to the turn's goroutine.
type asked struct {
	form      *translate.Form
	answer    chan acp.CreateElicitationResponse
	withdrawn <-chan struct{}
}

// CreateElicitation puts the agent's question to the caller, and waits for the reply.
func (c *client) CreateElicitation(ctx context.Context, request acp.CreateElicitationRequest) (acp.CreateElicitationResponse, error) {
	if c.turn == nil {
		return c.declineQuestion("no turn is in flight"), nil
	}
	form, err := translate.NewForm(request)
	if err != nil {
		return c.declineQuestion(err.Error()), nil
	}
	t := c.turn
	if translate.Deferred(request) {
		t.locked(func() {
			if !t.over {
				t.deferred = t.deferred.With(form)
			}
		})
		// An error, because the agent would tell its model of a decline or a cancel.
		return acp.CreateElicitationResponse{}, errors.New("the question will be put when this turn has ended")
	}

	ctx, cancel := t.bound(ctx)
	defer cancel()
	q := &asked{form: form, answer: make(chan acp.CreateElicitationResponse, 1), withdrawn: ctx.Done()}
	select {
	case t.questions <- q:
	case <-ctx.Done():
	}
	select {
	case answer := <-q.answer:
		return answer, nil
	case <-ctx.Done():
		return translate.NoAnswer(), nil
	}
}

func (c *client) declineQuestion(reason string) acp.CreateElicitationResponse {
	c.journal.Work().Str("reason", reason).Msg("question.declined")
	return translate.Declined()
}

// ask parks the task until a reply fits. It reports false if the turn can wait no
// longer, with the reply if one came in that very moment.
func (t *turn) ask(q *asked, ended <-chan struct{}) (answered bool, late []*a2a.Part) {
	j, a := t.job, t.agent
	if t.ctx.Err() != nil {
		return true, nil // the cancel is on its way, and answers it
	}
	j.manager.setAsking(j.place, true)
	defer j.manager.setAsking(j.place, false)
	a.seat.Offer(pool.Asking, 0)
	defer a.seat.Keep()

	for j.park(q.form, nil); ; {
		select {
		case reply := <-j.replies:
			answer, problem := q.form.Answer(reply)
			if problem != nil {
				j.park(q.form, problem)
				continue
			}
			j.parked = nil
			if !a.seat.Keep() || !a.adapter.Alive() || closed(q.withdrawn) {
				return false, reply
			}
			q.answer <- answer
			return true, nil
		case <-q.withdrawn:
		case <-a.seat.Evicted():
		case <-t.ctx.Done():
		case <-ended:
		}
		return false, nil
	}
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
