package acpagent

import (
	"context"
	"encoding/json"
)

// AwaitSteering waits for the turn's next steering message, whose text is then the {{result}}.
// It needs Script.Steering.
func AwaitSteering() Step { return Step{spec{Do: "awaitSteering"}} }

// steer answers _session/steering as Claude and Codex do for a client that wants no new turn started.
func (p *process) steer(s *session, prompt json.RawMessage) (any, *Error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case s == nil:
		return nil, errNoSession
	case s.turn == nil:
		return object{"outcome": "promptRequired", "reason": "noRunningTurn"}, nil
	}
	s.turn.steering = append(s.turn.steering, promptText(prompt))
	return object{"outcome": "injected"}, nil
}

func (pl *player) awaitSteering(ctx context.Context) (got bool) {
	for ; ctx.Err() == nil; pause(ctx.Done(), pollInterval) {
		pl.editTurn(func(t *turn) {
			if got = len(t.steering) > 0; got {
				pl.vars["result"], t.steering = t.steering[0], t.steering[1:]
			}
		})
		if got {
			break
		}
	}
	return got
}
