package main

import (
	"context"
	"errors"
	"net/http/httptest"
	"time"

	"github.com/ambassy/ambassy/e2e/internal/realagent"
	"github.com/ambassy/ambassy/e2e/internal/rig"
	"github.com/ambassy/ambassy/fakes/model"
)

const greeting = "Hello from the model."

// firstText runs a real adapter, confined, on a model that answers at once.
func firstText(agent string) benchmark {
	return benchmark{
		name: agent, realAgent: true,
		measures: []measure{{label: "First text of a new conversation, warm against ACP_WARM=0", unit: " ms", atMost: 0.25}},
		setUp: func(_ context.Context, l *lab) (ours, other side, err error) {
			hello := model.Say(greeting)
			hello.Repeat = true
			server := httptest.NewServer(model.New(model.Script{Steps: []model.Step{hello}}))
			l.closers = append(l.closers, server.Close)
			env, err := realagent.Env(agent, server.URL)
			return l.greet(env.With(rig.Env{"ACP_WARM": "1"})), l.greet(env.With(rig.Env{"ACP_WARM": "0"})), err
		},
	}
}

// greet gives each sample a bridge of its own, so that one side's next spare
// never starts during the other side's turn.
func (l *lab) greet(env rig.Env) side {
	return func(ctx context.Context) (sample []float64, err error) {
		bridge, err := l.start(ctx, "acpbridge", env)
		if err != nil {
			return nil, err
		}
		defer func() { err = errors.Join(err, bridge.Stop(ctx)) }()
		client, err := rig.DialA2A(ctx, bridge.URL, l.web)
		if err != nil {
			return nil, err
		}
		time.Sleep(l.spell) // the spare comes to rest, or the probe exits

		turn, began := &rig.Turn{}, time.Now()
		for event, err := range client.SendStreamingMessage(ctx, textMessage("", "Say hello.")) {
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
