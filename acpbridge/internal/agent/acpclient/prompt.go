package acpclient

import (
	"context"
	"encoding/json"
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
	// Sent is called when nothing else can be written ahead of the prompt.
	Sent func()
	// Cancelled is called once session/cancel is written. ACP then wants the
	// agent's open requests answered as cancelled.
	Cancelled func()
}

// ErrNotSent is wrapped by the error of a prompt that the agent never got.
var ErrNotSent = errors.New("the agent was gone before it could be prompted")

// Prompt runs a turn to its response. When ctx ends it sends session/cancel and
// goes on waiting, since the response carries the stop reason and the usage. An
// agent that does not answer within the cancel grace is killed.
func (a *Adapter) Prompt(ctx context.Context, turn Turn) (acp.PromptResponse, error) {
	defer a.enforceCancel(ctx)()
	a.drain(ctx)
	a.awaitMode(ctx)
	if !a.Alive() || ctx.Err() != nil {
		return acp.PromptResponse{}, ErrNotSent
	}

	trail := a.Profile.Trail
	watched := make(chan struct{})
	unwatch := func() bool { return true }
	if err := turn.Sending(); err != nil {
		return acp.PromptResponse{}, fmt.Errorf("%w: %w", ErrNotSent, err)
	}
	a.serveWith(turn.Client)
	prompt := &call{
		method: acp.AgentMethodSessionPrompt,
		params: acp.PromptRequest{SessionId: a.Session, Prompt: a.Profile.Inert(turn.Prompt)},
		sending: func() { // not earlier, or the cancel could overtake its prompt
			unwatch = context.AfterFunc(ctx, func() {
				defer close(watched)
				_ = a.wire.conn.SendNotification(a.life, acp.AgentMethodSessionCancel, acp.CancelNotification{SessionId: a.Session})
				turn.Cancelled()
			})
			turn.Sent()
		},
		ended: func() {
			if trail > 0 {
				a.serveWith(trailing{Client: a.idle, turn: turn.Client})
			} else {
				a.serveWith(a.idle)
			}
		},
	}
	response, err := ask[acp.PromptResponse](a.life, a, prompt)
	if err != nil && prompt.undelivered.Load() && ctx.Err() == nil {
		err = fmt.Errorf("%w: %w", ErrNotSent, err)
	}
	if !unwatch() {
		<-watched
	}
	if trail > 0 {
		a.awaitQuiet(ctx, trail)
		a.serveWith(a.idle)
	}
	a.turnEnded = time.Now()
	return response, err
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

// drain keeps the last turn's stragglers out of a turn that follows close behind.
// Updates do not say which prompt they belong to, so it makes round trips until one
// is quiet: what the agent wrote before its answer, "no such method", is read by then.
func (a *Adapter) drain(ctx context.Context) {
	const closeBehind, tripTimeout = time.Second, time.Second
	if time.Since(a.turnEnded) > closeBehind {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 10*tripTimeout)
	defer cancel()
	for heard := (time.Time{}); !heard.Equal(a.LastHeard()) && ctx.Err() == nil; {
		heard = a.LastHeard()
		trip, cancel := context.WithTimeout(ctx, tripTimeout)
		_, _ = request[json.RawMessage](trip, a.wire, &call{method: "_ambassy/sync", params: struct{}{}})
		cancel()
	}
}

// awaitQuiet waits until the agent has sent nothing for that long, or for ten times that long.
func (a *Adapter) awaitQuiet(ctx context.Context, quiet time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, 10*quiet)
	defer cancel()
	for wait := quiet; wait > 0; wait = quiet - time.Since(a.LastHeard()) {
		select {
		case <-time.After(wait):
		case <-a.life.Done():
			return
		case <-ctx.Done():
			return
		}
	}
}

// trailing serves an agent whose last chunks may come after its response. Those
// still go to the turn. Anything else finds no turn in flight.
type trailing struct {
	Client
	turn Client
}

func (t trailing) Update(update acp.SessionUpdate) {
	if update.AgentMessageChunk != nil || update.UsageUpdate != nil {
		t.turn.Update(update)
	} else {
		t.Client.Update(update)
	}
}
