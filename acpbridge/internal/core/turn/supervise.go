package turn

import (
	"fmt"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/acpbridge/internal/core/translate"
)

// runningInterval is how often the caller hears how long a tool call has been running.
const runningInterval = 10 * time.Second

// supervise keeps the turn's clocks and carries its questions, until the prompt has
// ended. It returns a question for whose reply the turn could not wait.
func (t *turn) supervise(ended <-chan struct{}) *Question {
	clock := startClock(t.cfg.Timeout, t.cfg.SilenceTimeout, min(t.cfg.Heartbeat, runningInterval))
	defer clock.pause()
	for {
		select {
		case <-ended:
			return nil
		case <-clock.limit.C:
			t.stop(fmt.Errorf("the turn took longer than ACP_TURN_TIMEOUT_MS (%v)", t.cfg.Timeout))
		case <-clock.silence.C:
			if clock.silentSince(t.lastSign()) {
				t.stop(fmt.Errorf("the agent gave no sign of life for ACP_SILENCE_TIMEOUT_MS (%v)", t.cfg.SilenceTimeout))
			}
		case <-clock.heartbeat.C:
			t.heartbeat()
		case q := <-t.questions:
			clock.pause()
			if answered, late := t.ask(q, ended); !answered {
				t.stop(errQuestionLapsed)
				<-ended
				return &Question{Form: q.form, Reply: late}
			}
			clock.resume()
		}
	}
}

// Waiting marks a time in which the agent waits for the bridge, which is no silence.
func (t *turn) Waiting() (done func()) {
	t.locked(func() { t.waits++ })
	return func() { t.locked(func() { t.waits, t.waited = t.waits-1, time.Now() }) }
}

// lastSign is the last time that the agent was known not to be stuck.
func (t *turn) lastSign() time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.toolIsOpen() || t.waits > 0 {
		return time.Now()
	}
	if heard := t.Instance.Adapter.LastHeard(); heard.After(t.waited) {
		return heard
	}
	return t.waited
}

func (t *turn) toolIsOpen() (open bool) {
	t.Report.Read(func(task *translate.Task) { open = task.ToolIsOpen() })
	return open
}

func (t *turn) heartbeat() {
	t.write(func(task *translate.Task) []a2a.Event {
		if task.ToolIsOpen() && t.approvals == 0 {
			return task.StillRunning()
		}
		if t.waits > 0 {
			return task.Progress(translate.KindWaiting, "The agent is still waiting on a command or an approval.", nil)
		}
		return nil
	})
}
