package main

import (
	"context"
	"net/http/httptest"
	"os"
	"path/filepath"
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
			return s.warmAndCold(agent, nil)
		},
	}
}

// firstTextWithOptions names a model, and a repository that has instructions and that the bridge has not seen before.
func firstTextWithOptions(agent, modelName string) benchmark {
	return benchmark{
		name: agent + "-repo", realAgent: true,
		measures: []measure{{label: "First text with a repository and a model, warm against ACP_WARM=0", unit: " ms", atMost: 0.25}},
		setUp: func(s *setup) (ours, other side) {
			repo := filepath.Join(harness.New(s).Dir, "app")
			harness.Check(s, generateRepository(s.Context(), repo, 100))
			harness.Check(s, os.WriteFile(filepath.Join(repo, "AGENTS.md"), []byte("Be brief.\n"), 0o600))
			return s.warmAndCold(agent, harness.Env{"ACP_REPOS": repo}, harness.WithOptions(harness.Options{"repo": repo, "model": modelName}))
		},
	}
}

func (s *setup) warmAndCold(agent string, env harness.Env, given ...harness.Option) (warm, cold side) {
	server := httptest.NewServer(model.New(model.Script{Steps: []model.Step{{Say: []string{greeting}, Repeat: true}}}))
	s.Cleanup(server.Close)
	env = realagent.Env(s, agent, server.URL).With(env)
	return s.greet(env.With(harness.Env{"ACP_WARM": "1"}), given), s.greet(env.With(harness.Env{"ACP_WARM": "0"}), given)
}

// greet gives each sample a bridge of its own, so that one side's next spare
// never starts during the other side's turn.
func (s *setup) greet(env harness.Env, given []harness.Option) side {
	return func(ctx context.Context) (sample []float64, err error) {
		bridge := s.ready(harness.New(s).Start("acpbridge", env))
		defer bridge.Stop()
		client := bridge.A2A()
		time.Sleep(s.spell) // the spare comes to rest, or the probe exits

		turn, began := &harness.Turn{}, time.Now()
		for event, err := range client.SendStreamingMessage(ctx, harness.Message("Say hello.", given...)) {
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
