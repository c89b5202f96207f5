package acpclient

import (
	"context"
	"errors"
	"fmt"
	"time"

	acp "github.com/coder/acp-go-sdk"
)

// Turn is one prompt.
type Turn struct {
	Prompt []acp.ContentBlock
	// Client serves the agent from the prompt until its response, and no longer.
	Client Client
	// Sending is called just before the prompt is written. With an error it is not.
	Sending func() error
	// TraceParent, unless nil, is called after Sending. The agent may put its own spans below the one that it names.
	TraceParent func() string
	// Sent is called when nothing else can be written ahead of the prompt.
	Sent func()
	// Cancelled is called once session/cancel is written. ACP then wants the
	// agent's open requests answered as cancelled.
	Cancelled func()
	// Unreadable, unless nil, is told of [Ending.Unreadable] at once, before any later update.
	Unreadable func(error)
}

// meta has the key that ACP reserves for a trace. The caller's tracestate and baggage are its own text, and stay out.
func (t Turn) meta() (meta acp.Meta) {
	if t.TraceParent != nil {
		if parent := t.TraceParent(); parent != "" {
			_ = meta.Set("traceparent", parent) // a string always encodes
		}
	}
	return meta
}

// Ending is the response to a prompt, and what the turn's output showed besides its content.
type Ending struct {
	acp.PromptResponse
	// Unreadable is set if a message could not be read, so that the answer may not be whole.
	Unreadable error
	// Empty says that the turn had no text, no tool call and no request.
	Empty bool
	// Notices are for the caller.
	Notices []string
}

// ErrNotSent is wrapped by the error of a prompt that the agent never got.
var ErrNotSent = errors.New("the agent was gone before it could be prompted")

// Prompt runs a turn to its response. When ctx ends it sends session/cancel and
// goes on waiting, since the response carries the stop reason and the usage. An
// agent that does not answer within the cancel grace is killed.
func (a *Adapter) Prompt(ctx context.Context, turn Turn) (Ending, error) {
	defer a.enforceCancel(ctx)()
	a.drain(ctx)
	a.awaitMode(ctx)
	if !a.Alive() || ctx.Err() != nil {
		return Ending{}, ErrNotSent
	}

	watched := make(chan struct{})
	unwatch := func() bool { return true }
	if err := turn.Sending(); err != nil {
		return Ending{}, fmt.Errorf("%w: %w", ErrNotSent, err)
	}
	a.beginTurn(turn)
	began, trail := time.Now(), a.Profile.Trail
	var ending Ending
	prompt := &call{
		method: acp.AgentMethodSessionPrompt,
		params: acp.PromptRequest{SessionId: a.Session, Prompt: a.Profile.Inert(turn.Prompt), Meta: turn.meta()},
		sending: func() { // not earlier, or the cancel could overtake its prompt
			unwatch = context.AfterFunc(ctx, func() {
				defer close(watched)
				if a.life.Err() == nil {
					a.wire.notify(acp.AgentMethodSessionCancel, acp.CancelNotification{SessionId: a.Session})
				}
				turn.Cancelled()
			})
			turn.Sent()
		},
		ended: func() {
			if empty := a.noteResponse(); a.cfg.LateText != nil {
				trail = a.cfg.LateText.quietFor(time.Since(began), empty)
			}
			if trail == 0 {
				ending = a.endTurn()
			}
		},
	}
	response, err := ask[acp.PromptResponse](a.life, a, prompt)
	if err != nil && prompt.undelivered && ctx.Err() == nil {
		err = fmt.Errorf("%w: %w", ErrNotSent, err)
	}
	if !unwatch() {
		<-watched
	}
	if trail > 0 {
		a.awaitQuiet(ctx, trail)
		ending = a.endTurn()
	}
	if ending.Empty && errors.Is(err, ErrLogin) && ctx.Err() == nil && a.authenticateLate(ctx) {
		err = fmt.Errorf("%w: %w", ErrNotSent, err)
	}
	ending.PromptResponse, a.turnEnded = response, time.Now()
	return ending, err
}

// beginTurn sends the agent's updates and requests to the turn's client.
func (a *Adapter) beginTurn(turn Turn) {
	a.stderrNew.Store(0)
	in := &a.inbox
	in.mu.Lock()
	defer in.mu.Unlock()
	in.turn, in.client, in.unreadable, in.responded = &Ending{Empty: true}, turn.Client, turn.Unreadable, time.Time{}
	in.updates.End()
	if in.lateBytes > 0 {
		in.notice(fmt.Sprintf("After its last turn had ended the agent sent %d more bytes of text, which are in no answer: that turn's may lack its end.", in.lateBytes), "")
	}
	in.lateBytes = 0
}

// noteResponse ends the turn for requests. Updates still go to it.
func (a *Adapter) noteResponse() (empty bool) {
	a.inbox.locked(func() { a.inbox.responded, empty = time.Now(), a.inbox.turn.Empty })
	return empty
}

func (a *Adapter) endTurn() Ending {
	in := &a.inbox
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, update := range in.updates.End() {
		in.client.Update(update)
	}
	ending := *in.turn
	in.turn, in.client, in.unreadable = nil, nil, nil
	return ending
}

// enforceCancel kills the agent if the turn outlasts ctx by the cancel grace. A write
// does not heed its context, so the kill is also what frees one that is stuck, or
// that waits behind an answer which the agent does not read.
func (a *Adapter) enforceCancel(ctx context.Context) (turnEnded func()) {
	ended := make(chan struct{})
	unwatch := context.AfterFunc(ctx, func() {
		select {
		case <-ended:
		case <-time.After(a.cfg.CancelGrace):
			a.abort(fmt.Errorf("the agent ignored the cancel for ACP_CANCEL_GRACE_MS (%v), and was killed", a.cfg.CancelGrace))
		}
	})
	return func() { unwatch(); close(ended) }
}
