package acpclient

import (
	"context"
	"errors"
	"fmt"

	acp "github.com/coder/acp-go-sdk"
)

// methodSteer is an extension of ACP that Claude and Codex share.
const methodSteer = "_session/steering"

var (
	// ErrNoTurn is the error of a steering message for which the agent had no turn running.
	ErrNoTurn = errors.New("the agent has no turn running")
	// ErrUnconfirmed is wrapped by the error of a steering message that the agent may or may not have taken.
	ErrUnconfirmed = errors.New("the agent did not confirm it")
)

func offersSteering(meta acp.Meta) bool {
	var steering struct {
		Supported bool `json:"supported"`
	}
	return meta.Get("steering", &steering) == nil && steering.Supported
}

// Steer adds a message to the running turn. Calls must not overlap.
func (a *Adapter) Steer(ctx context.Context, prompt []acp.ContentBlock) error {
	type response struct {
		Outcome string `json:"outcome"`
	}
	result, err := ask[response](ctx, a, &call{method: methodSteer, params: acp.PromptRequest{
		SessionId: a.Session, Prompt: a.Profile.Inert(prompt),
		// Otherwise an agent whose turn has just ended would start another, which no task follows.
		Meta: acp.Meta{"steering": []byte(`{"idleBehavior":"promptRequired"}`)},
	}})
	switch _, declined := errors.AsType[*agentError](err); {
	case declined:
		return err
	case err != nil:
		return fmt.Errorf("%w: %w", ErrUnconfirmed, err)
	case result.Outcome == "injected":
		return nil
	case result.Outcome == "promptRequired":
		return ErrNoTurn
	case result.Outcome == "failed":
		return errors.New("the agent could not add it to its turn")
	}
	return fmt.Errorf("%w: it answered %.80q", ErrUnconfirmed, result.Outcome)
}
