package main

import (
	"context"
	"net/http/httptest"
	"time"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/e2e/internal/realagent"
	"github.com/ambassy/ambassy/fakes/model"
)

const greeting = "Hello from the model."

// firstText runs a real adapter, confined, on a model that answers at once.
func firstText(agent string) benchmark {
	return benchmark{
		name: agent, realAgent: true,
		measures: []measure{{label: "First text of a new conversation, warm against ACP_WARM=0", unit: " ms", atMost: 0.25}},
		setUp: func(s *setup) (ours, other side) {
			server := httptest.NewServer(model.New(model.Script{Steps: []model.Step{{Say: []string{greeting}, Repeat: true}}}))
			s.Cleanup(server.Close)
			env := realagent.Env(s, agent, server.URL)
			return s.greet(env.With(harness.Env{"ACP_WARM": "1"})), s.greet(env.With(harness.Env{"ACP_WARM": "0"}))
		},
	}
}

// greet gives each sample a bridge of its own, so that one side's next spare
// never starts during the other side's turn.
func (s *setup) greet(env harness.Env) side {
	return func(ctx context.Context) (sample []float64, err error) {
		bridge := s.ready(harness.New(s).Start("acpbridge", env))
		defer bridge.Stop()
		client := bridge.A2A()
		time.Sleep(s.spell) // the spare comes to rest, or the probe exits

		turn, began := &harness.Turn{}, time.Now()
		for event, err := range client.SendStreamingMessage(ctx, harness.Message("Say hello.")) {
			if err != nil {
				return nil, err
			}
			if turn.Add(event); sample == nil && turn.Answer() != "" {
				sample = []float64{milliseconds(time.Since(began))}
			}
		}
		return sample, exact(turn.State(), turn.Answer(), greeting)
	}
}
