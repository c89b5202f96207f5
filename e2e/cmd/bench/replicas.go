package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/cluster"
	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
	"github.com/ambassy/ambassy/fakes/pgserver"
)

// cluster starts replicas on a PostgreSQL of their own, which syncs its commits as it does for a user.
func (s *setup) cluster(replicas int, settings ...string) *cluster.Cluster {
	server, err := pgserver.New(settings...)
	harness.Check(s, err)
	s.Cleanup(func() { harness.Check(s, server.Close()) })
	c := cluster.Start(s, cluster.Config{
		Replicas: replicas, Server: server, Script: acpagent.Script{SessionDir: "{{env.HOME}}"}, Env: harness.Env{"ACP_CONFINE": confine},
	})
	for _, r := range c.Replicas {
		s.ready(r.Service)
	}
	return c
}

// turnsAt gives each worker a conversation, whose messages go to one replica after another. A turn writes a file, and then plays the steps.
func (s *setup) turnsAt(c *cluster.Cluster, workers int, want string, steps ...acpagent.Step) operation {
	var clients []*harness.A2A
	for _, r := range c.Replicas {
		clients = append(clients, r.A2A())
	}
	turns := make([]int, workers)
	return func(ctx context.Context, worker, n int, _ *bytes.Buffer) error {
		text := fmt.Sprintf("This is turn %d.", n)
		prompt := acpagent.Prompt(slices.Concat([]acpagent.Step{acpagent.PutFile("turn", text)}, steps, []acpagent.Step{acpagent.Say(text)})...)
		client := clients[(worker+turns[worker])%len(clients)]
		turns[worker]++
		turn, err := harness.Collect(client.SendStreamingMessage(ctx, harness.Message(prompt, harness.InContext(fmt.Sprint("talk-", worker)))))
		if err != nil {
			return err
		}
		return exact(turn.State(), turn.Answer(), want+text)
	}
}

// threeAgainstOne gives each side as many conversations as it has adapters. With more, the lone replica would spend its time on restarting them.
func threeAgainstOne() benchmark {
	return benchmark{
		name: "replicas", postgres: true, warmUps: 1,
		measures: []measure{{label: "Turns of three replicas against one, with agents that wait", unit: "/s", atLeast: 2.7}},
		setUp: func(s *setup) (ours, other side) {
			sideOf := func(replicas int) side {
				workers := replicas * conversations
				turns := &load{workers: workers, do: s.turnsAt(s.cluster(replicas), workers, "", acpagent.Sleep(2*s.spell))}
				return func(ctx context.Context) ([]float64, error) {
					t, err := turns.during(ctx, 9*s.spell)
					return rate(t), err
				}
			}
			return sideOf(3), sideOf(1)
		},
	}
}

func chunkAtAnotherReplica() benchmark {
	return benchmark{
		name: "relay", postgres: true, warmUps: 1,
		measures: []measure{
			{label: "A chunk's way to a subscriber at another replica against the same: p50", unit: " ms", addsAtMost: 20},
			{label: "The same: p95", unit: " ms", addsAtMost: 20},
		},
		setUp: func(s *setup) (ours, other side) {
			c := s.cluster(2)
			holder := c.Holder(c.Replicas[0].A2A().Send("Hello.", harness.InContext("relay")))
			another := c.Replicas[1-slices.Index(c.Replicas, holder)]
			return s.chunkDelays(c, holder.A2A(), another.A2A()), s.chunkDelays(c, holder.A2A(), holder.A2A())
		},
	}
}

// chunkDelays times each chunk from the agent's own note of it to the subscriber.
func (s *setup) chunkDelays(c *cluster.Cluster, sender, subscriber *harness.A2A) side {
	const chunks = 40
	return func(ctx context.Context) ([]float64, error) {
		gate := rand.Text()
		steps, texts := []acpagent.Step{acpagent.Wait(gate)}, []string{}
		for i := range chunks {
			texts = append(texts, fmt.Sprintln(gate, i))
			steps = append(steps, acpagent.Sleep(s.spell/10), acpagent.Mark(texts[i]), acpagent.Say(texts[i]))
		}
		request := harness.Message(acpagent.Prompt(append(steps, acpagent.Sleep(s.spell/10))...), harness.InContext("relay"))
		request.Config = &a2a.SendMessageConfig{ReturnImmediately: true}
		task, err := sender.SendMessage(ctx, request)
		if err != nil {
			return nil, err
		}
		var turn harness.Turn
		var arrivals []time.Time
		for event, err := range subscriber.SubscribeToTask(ctx, &a2a.SubscribeToTaskRequest{ID: task.TaskInfo().TaskID}) {
			now := time.Now()
			if err != nil {
				return nil, err
			}
			if turn.Add(event); len(turn.Events) == 1 {
				c.Agent.Open(gate)
			}
			for len(arrivals) < strings.Count(turn.Answer(), "\n") {
				arrivals = append(arrivals, now)
			}
		}
		if err := exact(turn.State(), turn.Answer(), strings.Join(texts, "")); err != nil {
			return nil, err
		}
		record, delays := c.Agent.Record(), make([]float64, chunks)
		for i, text := range texts {
			delays[i] = milliseconds(arrivals[i].Sub(record.Marks(text)[0].Time))
		}
		return []float64{quantile(delays, 0.5), quantile(delays, 0.95)}, nil
	}
}
