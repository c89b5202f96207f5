package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/model"
)

const sayHello = "Say hello."

// firstText has three conversations in one repository, each once the bridge is at rest.
func firstText(agent string) benchmark {
	return benchmark{
		name: agent, realAgent: true,
		measures: []measure{
			{label: "First text of a new conversation in a repository served before, against the bare adapter", unit: " ms", atMost: 0.08},
			{label: "The same after an edit there", unit: " ms", atMost: 0.08},
			{label: "The same in a repository that is new to the bridge", unit: " ms", atMost: 0.08},
		},
		setUp: func(s *setup) (ours, other side) {
			p := s.project(agent)
			return func(ctx context.Context) ([]float64, error) {
				bridge := s.bridgeFor(p)
				defer bridge.Stop()
				var times [3]float64
				for i := range times {
					s.awaitSpare(bridge)
					if i == 2 {
						harness.Check(s, os.WriteFile(filepath.Join(p.repository, generatedFile(0)), fmt.Appendln(nil, "//", time.Now()), 0o600))
					}
					var err error
					if times[i], err = lastFirstText(ctx, time.Now(), p.greeter(bridge, sayHello)); err != nil {
						return nil, err
					}
				}
				return []float64{times[1], times[2], times[0]}, nil
			}, s.cold(p, 1, 3)
		},
	}
}

// afterIdleness lets the bridge stop a conversation's adapter, and then sends that conversation another message.
func afterIdleness(agent string) benchmark {
	return benchmark{
		name: agent + "-idle", realAgent: true,
		measures: []measure{{label: "First text of a follow-up once the adapter was stopped, against the bare adapter", unit: " ms", atMost: 0.3}},
		setUp: func(s *setup) (ours, other side) {
			p := s.project(agent)
			return func(ctx context.Context) ([]float64, error) {
				bridge := s.bridgeFor(p, harness.Env{"ACP_IDLE_TIMEOUT_MS": "3000"})
				defer bridge.Stop()
				const first, again = "Remember the word quince.", "Say hello again."
				if _, err := p.greeter(bridge, first, harness.InContext("idle"))(ctx); err != nil {
					return nil, err
				}
				harness.Eventually(s, "the conversation's adapter has gone", func() bool {
					return slices.ContainsFunc(bridge.Log("calls", "adapter.exit"), func(r harness.LogRecord) bool { return r.Text("contextId") == "idle" })
				})
				time.Sleep(s.spell) // for whatever the bridge starts then
				s.awaitSpare(bridge)

				earlier := len(p.model.Requests())
				took, err := lastFirstText(ctx, time.Now(), p.greeter(bridge, again, harness.InContext("idle")))
				if err == nil && !slices.ContainsFunc(p.model.Requests()[earlier:], func(r model.Request) bool {
					return strings.Contains(r.Text(model.User), first) && strings.Contains(r.Text(model.User), again) && r.Text(model.Assistant) == greeting
				}) {
					err = errors.New("the agent did not tell its model of the first turn")
				}
				return []float64{took}, err
			}, s.cold(p, 1, 1)
		},
	}
}

// eightAtOnce fills every slot of a bridge that has served the repository once.
func eightAtOnce(agent string) benchmark {
	const eight = 8
	return benchmark{
		name: agent + "-eight", realAgent: true,
		measures: []measure{{label: "Eight new conversations at once, to the last first text, against eight bare adapters", unit: " ms", atMost: 0.8}},
		setUp: func(s *setup) (ours, other side) {
			p := s.project(agent)
			return func(ctx context.Context) ([]float64, error) {
				bridge := s.bridgeFor(p)
				defer bridge.Stop()
				greet := p.greeter(bridge, sayHello)
				if _, err := greet(ctx); err != nil {
					return nil, err
				}
				s.awaitSpare(bridge)
				took, err := lastFirstText(ctx, time.Now(), slices.Repeat([]greeter{greet}, eight)...)
				return []float64{took}, err
			}, s.cold(p, eight, 1)
		},
	}
}

// bridgeFor gives each sample a bridge of its own, so that no spare starts during the other side's turn.
func (s *setup) bridgeFor(p project, env ...harness.Env) *harness.Service {
	return s.ready(harness.New(s).Start("acpbridge", p.env.With(env...)))
}

// awaitSpare returns when a spare that no conversation has taken is ready, and every adapter has come to rest.
func (s *setup) awaitSpare(bridge *harness.Service) {
	harness.Eventually(s, "a spare is ready", func() bool {
		events := bridge.Log("calls", "session.new", "prompt.start")
		return len(events) > 0 && events[len(events)-1].Text("event") == "session.new" &&
			len(bridge.Log("calls", "adapter.spawn")) == len(bridge.Log("calls", "handshake"))
	})
	time.Sleep(s.spell)
}

// greeter sends the text to the bridge, and checks the answer.
func (p project) greeter(bridge *harness.Service, text string, given ...harness.Option) greeter {
	client := bridge.A2A()
	given = append(given, harness.WithOptions(harness.Options{"repo": p.repository}))
	return func(ctx context.Context) (first time.Time, err error) {
		turn := &harness.Turn{}
		for event, err := range client.SendStreamingMessage(ctx, harness.Message(text, given...)) {
			if err != nil {
				return first, err
			}
			if turn.Add(event); first.IsZero() && turn.Answer() != "" {
				first = time.Now()
			}
		}
		if err := exact(turn.State(), turn.Answer(), greeting); err != nil {
			return first, fmt.Errorf("%w: %s", err, turn.StatusText())
		}
		return first, nil
	}
}

// cold starts that many bare adapters at once. Its one time stands for each of the measures.
func (s *setup) cold(p project, adapters, measures int) side {
	start := s.bare(p)
	return func(ctx context.Context) ([]float64, error) {
		greeters, stops, began := make([]greeter, adapters), make([]func(), adapters), time.Now()
		for i := range greeters {
			greeters[i], stops[i] = start()
		}
		took, err := lastFirstText(ctx, began, greeters...)
		for _, stop := range stops {
			stop()
		}
		return slices.Repeat([]float64{took}, measures), err
	}
}

// lastFirstText runs the greeters at once, and gives the milliseconds until each had a text.
func lastFirstText(ctx context.Context, began time.Time, greeters ...greeter) (float64, error) {
	var group errgroup.Group
	firsts := make([]time.Time, len(greeters))
	for i, greet := range greeters {
		group.Go(func() (err error) {
			firsts[i], err = greet(ctx)
			return err
		})
	}
	err := group.Wait()
	return milliseconds(slices.MaxFunc(firsts, time.Time.Compare).Sub(began)), err
}
