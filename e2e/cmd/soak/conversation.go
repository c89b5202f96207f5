package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"golang.org/x/sync/errgroup"

	"github.com/ambassy/ambassy/e2e/internal/harness"
)

// A conversation is one caller, who takes one turn after another.
type conversation struct {
	*soak
	number, subscribers int
	random              *rand.Rand
	turns, fresh        int
}

// talk joins the mass cancel, and goes on until the end.
func (c *conversation) talk(ctx context.Context, all *massCancel, end time.Time) error {
	next := []scenario{{name: "mass cancel", play: all.join}}
	if c.number < len(scenarios) { // so that each is played, however short the run
		next = append(next, scenarios[c.number])
	}
	for len(next) > 0 {
		if err := c.take(ctx, next[0]); err != nil {
			return fmt.Errorf("conversation %d, turn %d (%s): %w", c.number, c.turns, next[0].name, err)
		}
		if next = next[1:]; len(next) == 0 && time.Now().Before(end) {
			next = append(next, draw(c.random))
		}
		if c.random.IntN(20) == 0 { // so that whatever is kept for each conversation would pile up
			c.fresh++
		}
	}
	return nil
}

// take plays a scenario, and holds all that was seen of its task against the stored one.
func (c *conversation) take(ctx context.Context, s scenario) error {
	ctx, cancel := context.WithTimeout(ctx, waitTimeout)
	defer cancel()
	c.turns++
	t := newTurn(c)
	t.watchers, t.watching = errgroup.WithContext(ctx)
	err := s.play(ctx, t)
	if err != nil {
		cancel()
		_ = t.watchers.Wait()
	} else {
		err = t.watchers.Wait()
	}
	var stored observation
	if err == nil {
		stored, err = t.awaitEnding(ctx)
	}
	if err == nil {
		err = judge(t.want, t.endings, stored, t.observations)
	}
	if err != nil {
		return fmt.Errorf("task %q: %w", t.id, err)
	}
	c.ended.add(s.name, t.id, stored.state)
	return nil
}

// An observation is how somebody saw a task end.
type observation struct {
	by           string
	state        a2a.TaskState
	answer, note string
}

func observe(by string, seen *harness.Turn) observation {
	return observation{by, seen.State(), seen.Answer(), seen.StatusText()}
}

// judge wants one of the endings, the whole answer if that is COMPLETED and else
// its beginning, and everybody to have seen the same.
func judge(want string, endings []a2a.TaskState, stored observation, others []observation) error {
	switch {
	case !slices.Contains(endings, stored.state):
		return fmt.Errorf("it ended as %s (%s); want %v", stored.state, stored.note, endings)
	case !strings.HasPrefix(want, stored.answer), stored.state == a2a.TaskStateCompleted && stored.answer != want:
		return fmt.Errorf("it is %s, and its answer %s", stored.state, difference(stored.answer, want))
	}
	for _, other := range others {
		if other.state != stored.state {
			return fmt.Errorf("%s saw it end as %s (%s), but it is stored as %s", other.by, other.state, other.note, stored.state)
		}
		if other.answer != stored.answer {
			return fmt.Errorf("the answer that %s saw %s", other.by, difference(other.answer, stored.answer))
		}
	}
	return nil
}

func difference(got, want string) string {
	same := 0
	for same < min(len(got), len(want)) && got[same] == want[same] {
		same++
	}
	return fmt.Sprintf("has %.60q at byte %d; want %.60q", got[same:], same, want[same:])
}

var errAfterEnding = errors.New("an event came after the final state")

// follow reads a stream to its end. It calls react after each event, until that is done.
func follow(stream iter.Seq2[a2a.Event, error], react func(*harness.Turn) (done bool, err error)) (*harness.Turn, error) {
	seen, done := &harness.Turn{}, react == nil
	for event, err := range stream {
		if err != nil {
			return seen, err
		}
		if seen.State().Terminal() {
			return seen, errAfterEnding
		}
		if seen.Add(event); !done {
			if done, err = react(seen); err != nil {
				return seen, err
			}
		}
	}
	return seen, nil
}

func (c *conversation) contextID() string { return fmt.Sprintf("talk-%d-%d", c.number, c.fresh) }

func (c *conversation) message(task a2a.TaskID, text string) *a2a.SendMessageRequest {
	request := harness.Message(text, harness.InContext(c.contextID()))
	request.Message.TaskID = task
	return request
}
