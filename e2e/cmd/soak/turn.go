package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"golang.org/x/sync/errgroup"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

// A turn is one task: what the agent is to do, what should come of it, and who saw what.
type turn struct {
	*conversation
	steps   []acpagent.Step
	want    string
	endings []a2a.TaskState
	// moment is a random time within the turn, or just past it, for a fault.
	moment time.Duration

	id       a2a.TaskID
	watchers *errgroup.Group
	watching context.Context
	attached sync.WaitGroup // the subscribers that have had no answer yet

	mu           sync.Mutex
	observations []observation
}

// newTurn scripts an answer that no other turn has, spread over a few seconds.
func newTurn(c *conversation) *turn {
	t := &turn{conversation: c, endings: []a2a.TaskState{a2a.TaskStateCompleted}}
	var length time.Duration
	for i := range 2 + c.random.IntN(5) {
		t.say(fmt.Sprintf("%d.%d.%d “%x” 🌊\n", c.number, c.turns, i, c.random.Uint64()))
		if c.random.IntN(4) == 0 {
			count := c.random.IntN(200)
			var lines strings.Builder
			for n := range count {
				fmt.Fprintln(&lines, n)
			}
			t.steps, t.want = append(t.steps, acpagent.Flood(count)), t.want+lines.String()
		}
		gap := time.Duration(c.random.Int64N(int64(2 * time.Second)))
		t.steps, length = append(t.steps, acpagent.Sleep(gap)), length+gap
	}
	t.say("The end.")
	t.moment = time.Duration(c.random.Float64() * 1.1 * float64(length))
	return t
}

func (t *turn) say(text string) { t.steps, t.want = append(t.steps, acpagent.Say(text)), t.want+text }

func (t *turn) prompt() string { return acpagent.Prompt(t.steps...) }

func (t *turn) saw(s observation) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.observations = append(t.observations, s)
}

// stream sends the prompt over A2A and reads to the end. react may be nil.
func (t *turn) stream(ctx context.Context, react func(*harness.Turn) (done bool, err error)) error {
	seen, err := follow(t.a2a.SendStreamingMessage(ctx, t.message("", t.prompt())), func(seen *harness.Turn) (bool, error) {
		if t.begun(seen.TaskID); react == nil {
			return true, nil
		}
		return react(seen)
	})
	if err == nil && seen.State() != a2a.TaskStateInputRequired {
		t.saw(observe("the sender", seen))
	}
	return err
}

// begun notes the task's id, and starts its subscribers.
func (t *turn) begun(id a2a.TaskID) {
	if t.id != "" {
		return
	}
	t.id = id
	for range t.subscribers {
		t.subscribe(0)
	}
}

// subscribe adds a subscriber, who stops reading for a time after its first event.
func (t *turn) subscribe(stall time.Duration) {
	t.attached.Add(1)
	attached := sync.OnceFunc(t.attached.Done)
	t.watchers.Go(func() error {
		defer attached()
		seen, err := follow(t.a2a.SubscribeToTask(t.watching, &a2a.SubscribeToTaskRequest{ID: t.id}), func(*harness.Turn) (bool, error) {
			t.open.Add(1)
			attached()
			pause(t.watching, stall)
			return true, nil
		})
		if len(seen.Events) > 0 {
			t.open.Add(-1)
		} else if errors.Is(err, a2a.ErrUnsupportedOperation) {
			return nil // the task was over already
		}
		if err != nil {
			return fmt.Errorf("a subscriber, after %q: %w", seen.Course(), err)
		}
		t.saw(observe("a subscriber", seen))
		return nil
	})
}

// awaitEnding reads the stored task, once that is final.
func (t *turn) awaitEnding(ctx context.Context) (observation, error) {
	for {
		task, err := t.a2a.GetTask(ctx, &a2a.GetTaskRequest{ID: t.id})
		if err != nil {
			return observation{}, fmt.Errorf("waiting for its final state: %w", err)
		}
		// Whoever has seen an ending must find it stored at once.
		if task.Status.State.Terminal() || len(t.observations) > 0 {
			return observe("the store", harness.TurnOf(task)), nil
		}
		pause(ctx, 200*time.Millisecond)
	}
}

// call calls a tool of mcpbridge, and notes what the result shows of the task.
func (t *turn) call(ctx context.Context, tool string, args harness.Args) error {
	result, err := t.tools.Try(ctx, tool, args, func(string) {})
	if err != nil {
		return err
	}
	if result.TaskID == "" || result.Outcome != "task" && result.Outcome != "running" {
		return fmt.Errorf("%s gave: %s", tool, result.Text)
	}
	t.begun(a2a.TaskID(result.TaskID))
	if result.Outcome == "task" {
		t.saw(observation{tool, a2a.TaskState(result.State), result.Artifact("acp-answer").Text, result.StatusText})
	}
	return nil
}
