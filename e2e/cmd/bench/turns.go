package main

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"

	"github.com/ambassy/ambassy/e2e/internal/harness"
)

const (
	conversations = 8
	pageSize      = 50
)

// echo is one turn of the fake agent. Each worker has a conversation.
func (s *setup) echo(url string) operation {
	return func(ctx context.Context, worker, n int, answer *bytes.Buffer) error {
		text := fmt.Sprintf("This is turn %d.", n)
		if err := s.call(ctx, url, streaming, messageParams(fmt.Sprint("talk-", worker), text), answer, completed); err != nil {
			return err
		}
		// The first event has the text too, in the task's history.
		_, artifacts, _ := bytes.Cut(answer.Bytes(), []byte(`"artifactUpdate"`))
		return contains(artifacts, text)
	}
}

func warmTurns() benchmark {
	return benchmark{
		name: "turns", warmUps: peerWarmUps,
		measures: []measure{{label: "acpbridge's warm turns against the peer's tasks", unit: "/s", atLeast: 1.5}},
		setUp: func(s *setup) (ours, other side) {
			return s.under(conversations, s.echo(s.acpbridge().URL), rate), s.under(conversations, s.countWords(s.peer().URL, streaming), rate)
		},
	}
}

func storedTasks() benchmark {
	return benchmark{
		name: "stored", warmUps: 1,
		measures: []measure{
			{label: "Ten times the stored tasks: GetTask p50", unit: " ms", atMost: 1.5},
			{label: "The same: ListTasks p50", unit: " ms", atMost: 1.5},
			{label: "The same: ListTasks of one conversation, p50", unit: " ms", atMost: 1.5},
		},
		setUp: func(s *setup) (ours, other side) {
			return s.readStored(s.large), s.readStored(s.large / 10)
		},
	}
}

// readStored fills a new bridge with real turns, and gives the side that reads them back.
func (s *setup) readStored(tasks int) side {
	bridge := s.acpbridge()
	ids, turns := make([]string, tasks), make([]int, conversations)
	taskID, echo := regexp.MustCompile(`"taskId":"([^"]+)"`), s.echo(bridge.URL)
	fill := &load{workers: conversations, do: func(ctx context.Context, worker, n int, answer *bytes.Buffer) error {
		if err := echo(ctx, worker, n, answer); err != nil {
			return err
		}
		ids[n-1] = string(taskID.FindSubmatch(answer.Bytes())[1]) // an artifact update has one
		turns[worker]++
		return nil
	}}
	_, err := fill.while(s.Context(), func(n int) bool { return n <= tasks })
	harness.Check(s, err)

	get := func(ctx context.Context, _, _ int, answer *bytes.Buffer) error {
		i := rand.N(tasks)
		return s.call(ctx, bridge.URL, "GetTask", `{"id":"`+ids[i]+`","historyLength":0}`, answer, completed, fmt.Sprintf("turn %d.", i+1))
	}
	list := func(contextID string, total int) operation {
		params := fmt.Sprintf(`{"contextId":%q,"pageSize":%d}`, contextID, pageSize)
		return func(ctx context.Context, _, _ int, answer *bytes.Buffer) error {
			err := s.call(ctx, bridge.URL, "ListTasks", params, answer, fmt.Sprintf(`"totalSize":%d,`, total))
			if listed := bytes.Count(answer.Bytes(), []byte(completed)); err == nil && listed != min(total, pageSize) {
				err = fmt.Errorf("a page has %d of %d tasks", listed, total)
			}
			return err
		}
	}
	longest := slices.Index(turns, slices.Max(turns))
	return s.medians([]operation{get, list("", tasks), list(fmt.Sprint("talk-", longest), turns[longest])})
}

// medians makes a side whose sample has the median time of each read.
func (s *setup) medians(reads []operation) side {
	return func(ctx context.Context) (sample []float64, err error) {
		for _, read := range reads {
			t, err := (&load{workers: 1, do: read}).during(ctx, s.spell/4)
			if err != nil {
				return nil, err
			}
			sample = append(sample, t.p50)
		}
		return sample, nil
	}
}
