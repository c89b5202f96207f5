package turn

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/acpclient"
	"github.com/ambassy/ambassy/acpbridge/internal/core/translate"
)

// whenEnded is what a caller can always do instead of steering.
const whenEnded = "send it with the contextId and no taskId, and it runs when this task has ended"

// ErrNoTurn refuses a steering message for a task that is starting or ending.
var ErrNoTurn = errors.New("its turn is just starting or just ending; try again in a moment, or " + whenEnded)

var (
	errNotBegun    = errors.New("it is still queued, or its agent is starting; try again once it is at work, or " + whenEnded)
	errCannotSteer = errors.New("this agent cannot take a message while it works; " + whenEnded + "; to change course now, cancel this task first")
)

// Steering leads a caller's messages to whichever turn its task is taking.
// The zero value is ready, and it is safe for concurrent use.
type Steering struct {
	mu    sync.Mutex // held while a message is on its way, so that its turn waits for it
	turn  *turn
	begun bool
}

func (s *Steering) leadTo(t *turn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.turn, s.begun = t, true
}

// Send gives a message to the running turn, and calls sending just before. With an error the agent has not got it.
func (s *Steering) Send(ctx context.Context, message []*a2a.Part, sending func()) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case !s.begun:
		return errNotBegun
	case s.turn == nil:
		return ErrNoTurn
	}
	return s.turn.steer(ctx, message, sending)
}

func (t *turn) steer(ctx context.Context, message []*a2a.Part, sending func()) error {
	adapter := t.Instance.Adapter
	if !adapter.Steers {
		return errCannotSteer
	}
	if t.ctx.Err() != nil || !adapter.Alive() {
		return ErrNoTurn
	}
	prompt, err := translate.Prompt(t.Instance.Workspace, message, adapter.Capabilities.PromptCapabilities)
	if err != nil {
		return err
	}
	sending()
	switch err := adapter.Steer(ctx, prompt); {
	case errors.Is(err, acpclient.ErrNoTurn):
		return ErrNoTurn
	case errors.Is(err, acpclient.ErrUnconfirmed):
		// No refusal, on which the caller would send it a second time.
		t.write(func(task *translate.Task) []a2a.Event {
			t.unconfirmed = "The agent did not confirm a message that was sent during its turn, and may not have read it."
			return task.Progress(translate.KindNotice, t.unconfirmed, nil)
		})
	case err != nil:
		return fmt.Errorf("%w; %s", err, whenEnded)
	}
	return nil
}
