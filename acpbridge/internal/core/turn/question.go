package turn

import (
	"context"
	"errors"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	acp "github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/acpbridge/internal/core/pool"
	"github.com/ambassy/ambassy/acpbridge/internal/core/translate"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
)

// Question is one whose turn is gone. Its reply starts another turn.
type Question struct {
	Form *translate.Form
	// Reply is set if it came just too late.
	Reply []*a2a.Part
	// Notice tells the caller what became of the turn, if the turn was waiting.
	Notice string
}

// errQuestionLapsed stops a turn that has given up on its question, so that the
// agent does not work unseen behind a task that shows as waiting.
var errQuestionLapsed = errors.New("the turn could not wait for the reply")

func lapseNotice(cause error) string {
	text := "The turn that asked had ended, so the reply became a new prompt."
	if cause != nil && !errors.Is(cause, errQuestionLapsed) {
		text += " It ended because " + strings.TrimSuffix(cause.Error(), ".") + "."
	}
	return text
}

// openQuestion is a question on its way from the agent's request to the turn's goroutine.
type openQuestion struct {
	form    *translate.Form
	answer  chan acp.CreateElicitationResponse
	request context.Context // ends if the agent withdraws it
}

// CreateElicitation puts the agent's question to the caller, and waits for the reply.
func (t *turn) CreateElicitation(ctx context.Context, request acp.CreateElicitationRequest) (acp.CreateElicitationResponse, error) {
	form, err := translate.NewForm(request)
	if err != nil {
		t.Events.Emit(telemetry.QuestionDeclined{Reason: err.Error()})
		return translate.Declined(), nil
	}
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
	q := &openQuestion{form: form, answer: make(chan acp.CreateElicitationResponse, 1), request: ctx}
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

// ask parks the task until a reply fits. It reports false if the turn can wait no
// longer, with the reply if one came in that very moment.
func (t *turn) ask(q *openQuestion, ended <-chan struct{}) (answered bool, late []*a2a.Part) {
	if t.ctx.Err() != nil {
		return true, nil // the cancel is on its way, and answers it
	}
	t.Asking(true)
	defer t.Asking(false)
	t.Instance.Offer(pool.Asking, 0)
	defer t.Instance.Keep()

	for t.Report.Ask(q.form, nil); ; {
		select {
		case reply := <-t.Replies:
			answer, problem := q.form.Answer(reply)
			if problem != nil {
				t.Report.Ask(q.form, problem)
				continue
			}
			t.Report.Answered()
			if !t.Instance.Keep() || !t.Instance.Adapter.Alive() || q.request.Err() != nil {
				return false, reply
			}
			q.answer <- answer
			return true, nil
		case <-q.request.Done():
		case <-t.Instance.Evicted():
		case <-t.ctx.Done():
		case <-ended:
		}
		return false, nil
	}
}
