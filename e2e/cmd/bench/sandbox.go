package main

import (
	"bytes"
	"context"
	"time"

	"github.com/ambassy/ambassy/e2e/internal/harness"
)

// sandboxStart uses the fake agent, whose own start hides little of the sandbox's.
func sandboxStart() benchmark {
	return benchmark{
		name: "sandbox", warmUps: 1,
		measures: []measure{{label: "First turn of a new conversation with no spare, against ACP_CONFINE=off", unit: " ms", atMost: 2.5}},
		setUp: func(s *setup) (ours, other side) {
			return s.firstTurns(harness.Env{}), s.firstTurns(harness.Env{"ACP_CONFINE": "off"})
		},
	}
}

// firstTurns gives each sample a bridge of its own, so that no adapter has to make room.
func (s *setup) firstTurns(env harness.Env) side {
	return func(ctx context.Context) ([]float64, error) {
		bridge := s.acpbridge(env, harness.Env{"ACP_WARM": "0"})
		defer bridge.Stop()
		var times []float64
		for i := range conversations - 1 {
			began := time.Now()
			if err := s.echo(bridge.URL)(ctx, i, i, new(bytes.Buffer)); err != nil {
				return nil, err
			}
			times = append(times, milliseconds(time.Since(began)))
		}
		return []float64{quantile(times, 0.5)}, nil
	}
}
