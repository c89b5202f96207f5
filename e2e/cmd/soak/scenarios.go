package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

// A scenario is what a caller does with a turn.
type scenario struct {
	name   string
	weight int
	play   func(context.Context, *turn) error
}

var scenarios = []scenario{
	{"plain", 200, func(ctx context.Context, t *turn) error { return t.stream(ctx, nil) }},
	{"question", 50, question},
	{"terminal", 40, terminal},
	{"model request", 50, modelRequest},
	{"cancel", 120, cancel},
	{"disconnect", 120, disconnect},
	{"stalled reader", 50, stalledReader},
	{"stalled reader, 8 MiB", 1, stalledUnderPressure},
	{"adapter killed", 50, killAdapter},
	{"MCP ask", 150, ask},
	{"MCP cancel", 80, askAndCancel},
	{"MCP disconnect", 80, askAndDisconnect},
}

func draw(random *rand.Rand) scenario {
	total := 0
	for _, s := range scenarios {
		total += s.weight
	}
	for i, left := 0, random.IntN(total); ; i++ {
		if left -= scenarios[i].weight; left < 0 {
			return scenarios[i]
		}
	}
}

// A massCancel has every conversation in a turn, with all its subscribers, at the
// same moment, which chance alone would not. Then all are cancelled at once.
type massCancel struct {
	ready atomic.Int64
	start chan struct{}
}

func (m *massCancel) join(ctx context.Context, t *turn) error {
	t.steps, t.endings = append(t.steps, acpagent.Stall()), []a2a.TaskState{a2a.TaskStateCanceled}
	return t.stream(ctx, func(seen *harness.Turn) (bool, error) {
		if seen.Answer() == "" {
			return false, nil
		}
		t.attached.Wait()
		m.ready.Add(1)
		select {
		case <-m.start:
		case <-ctx.Done():
		}
		_, err := t.a2a.CancelTask(ctx, &a2a.CancelTaskRequest{ID: t.id})
		return true, err
	})
}

func question(ctx context.Context, t *turn) error {
	reply := fmt.Sprint("colour-", t.turns)
	t.steps, t.want = append(t.steps, acpagent.Ask("Which colour?")), t.want+reply
	if err := t.stream(ctx, nil); err != nil {
		return err
	}
	seen, err := follow(t.a2a.SendStreamingMessage(ctx, t.message(t.id, reply)), nil)
	t.saw(observe("the replier", seen))
	return err
}

// terminal leaves a command running, which the bridge has to clear away.
func terminal(ctx context.Context, t *turn) error {
	create := acpagent.CreateTerminal(acpagent.Terminal{Command: "sleep", Args: []string{"600"}})
	t.steps = append([]acpagent.Step{create.Else(acpagent.Say("No terminal: {{result}}"))}, t.steps...)
	if t.turns%2 == 0 {
		t.steps = append(t.steps, acpagent.ReleaseTerminal())
	}
	return t.stream(ctx, nil)
}

// cancel may come just too late, and then the task must be COMPLETED.
func cancel(ctx context.Context, t *turn) error {
	t.endings = append(t.endings, a2a.TaskStateCanceled)
	return t.stream(ctx, func(*harness.Turn) (bool, error) {
		pause(ctx, t.moment)
		task, err := t.a2a.CancelTask(ctx, &a2a.CancelTaskRequest{ID: t.id})
		if errors.Is(err, a2a.ErrTaskNotCancelable) {
			t.endings = t.endings[:1]
			return true, nil
		}
		if err == nil {
			t.saw(observe("the canceller", harness.TurnOf(task)))
		}
		return true, err
	})
}

// disconnect hangs up on a task, which must go on to its end.
func disconnect(ctx context.Context, t *turn) error {
	line, hangUp := context.WithCancel(ctx)
	defer hangUp()
	errHungUp := errors.New("hung up")
	err := t.stream(line, func(*harness.Turn) (bool, error) {
		pause(ctx, t.moment)
		hangUp()
		return true, errHungUp
	})
	if errors.Is(err, errHungUp) {
		return nil
	}
	return err
}

// stalledReader has a subscriber that stops reading, and must get everything once it reads again.
func stalledReader(ctx context.Context, t *turn) error {
	return t.stream(ctx, func(*harness.Turn) (bool, error) {
		t.subscribe(2 * t.moment)
		return true, nil
	})
}

// stalledUnderPressure sends more than the sockets on the way can hold.
func stalledUnderPressure(ctx context.Context, t *turn) error {
	const size, times = 1 << 20, 8
	t.steps, t.want = append(t.steps, acpagent.Repeat(times, acpagent.Oversize(size))), t.want+strings.Repeat("x", times*size)
	return t.stream(ctx, func(*harness.Turn) (bool, error) {
		t.subscribe(12 * time.Second) // past the longest script, and short of the write deadline
		return true, nil
	})
}

// killAdapter has an agent leave a daemon, and get SIGKILL. The task must fail, and the conversation go on.
// The signal comes from inside the sandbox, since the ids that the agent knows mean nothing outside.
func killAdapter(ctx context.Context, t *turn) error {
	gate := fmt.Sprintf("kill-%d-%d", t.number, t.turns)
	t.steps = slices.Concat([]acpagent.Step{
		acpagent.Spawn(acpagent.Child{OwnSession: true, Orphan: true}), acpagent.Say("{{child}}\n"),
		acpagent.Background(acpagent.Wait(gate), acpagent.Sleep(t.moment), acpagent.Shell("kill -KILL {{pid}}")),
	}, t.steps, []acpagent.Step{acpagent.Stall()})
	t.endings = []a2a.TaskState{a2a.TaskStateFailed}
	err := t.stream(ctx, func(seen *harness.Turn) (bool, error) {
		line, _, whole := strings.Cut(seen.Answer(), "\n")
		if !whole {
			return false, nil
		}
		t.want = line + "\n" + t.want
		daemon, err := strconv.Atoi(line)
		if err != nil {
			return true, fmt.Errorf("the agent gave %q for its daemon's process id: %w", line, err)
		}
		t.processes.note(t.bridge)   // while the daemon is sure to be there
		if runtime.GOOS != "linux" { // it has gone to launchd, but its id is the real one
			t.processes.add(daemon)
		}
		return true, t.agent.Agent.Open(gate)
	})
	if err != nil {
		return err
	}
	task, err := t.a2a.GetTask(ctx, &a2a.GetTaskRequest{ID: t.id})
	if err != nil {
		return err
	}
	if ending := harness.TurnOf(task).StatusText(); !strings.Contains(ending, "SIGKILL") {
		return fmt.Errorf("its ending does not name the signal: %s", ending)
	}
	return nil
}

func ask(ctx context.Context, t *turn) error {
	return t.call(ctx, "a2a_ask", harness.Args{"text": t.prompt(), "contextId": t.contextID()})
}

func askAndCancel(ctx context.Context, t *turn) error {
	t.endings = append(t.endings, a2a.TaskStateCanceled)
	if err := t.call(ctx, "a2a_ask", harness.Args{"text": t.prompt(), "contextId": t.contextID(), "waitSeconds": 0}); err != nil {
		return err
	}
	pause(ctx, t.moment)
	return t.call(ctx, "a2a_cancel", harness.Args{"taskId": t.id})
}

// askAndDisconnect hangs up and asks again under the same requestId. The audit
// would find a second task.
func askAndDisconnect(ctx context.Context, t *turn) error {
	args := harness.Args{"text": t.prompt(), "contextId": t.contextID(), "requestId": fmt.Sprintf("request-%d-%d", t.number, t.turns)}
	line, hangUp := context.WithTimeout(ctx, t.moment)
	defer hangUp()
	if err := t.call(line, "a2a_ask", args); err != nil && line.Err() == nil {
		return err
	}
	return t.call(ctx, "a2a_ask", args)
}
