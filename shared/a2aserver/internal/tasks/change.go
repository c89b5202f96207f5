package tasks

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/shared/a2aserver/internal/a2aerr"
	"github.com/ambassy/ambassy/shared/a2aserver/internal/stream"
	"github.com/ambassy/ambassy/shared/parts"
	"github.com/ambassy/ambassy/shared/taskstore"
)

// This file has every change to a task. Each runs with the task locked, and
// goes to the store before it goes to a stream.

func (t *task) addArtifact(event *a2a.TaskArtifactUpdateEvent) error {
	frames := func() []stream.Frame { return stream.Artifact(event) }
	if err := t.applyEvent(taskstore.Update{Artifact: event.Artifact, Append: event.Append}, frames); err != nil {
		return err
	}
	if len(t.streams) > 0 {
		t.publish(frames()...)
	}
	return nil
}

// setStatus takes a status from the executor.
func (t *task) setStatus(status a2a.TaskStatus, metadata map[string]any) error {
	parks := taskstore.Parked(status.State)
	if m := t.manager; parks && !t.counted {
		parked, err := t.parkedQuota()
		if err != nil {
			return err
		}
		if !t.countAsParked(parked) {
			t.decide(decision{a2a.TaskStateRejected, fmt.Sprintf(
				"The task needs a reply, but at most %d tasks may wait for one%s%s. Answer or cancel some, then try again.",
				m.MaxParked, inBrackets(m.MaxParkedSetting), m.shareOf(parked, t.owner))})
			t.endExecution()
			return nil
		}
	}
	update := t.statusUpdate(status.State, status.Message)
	if parks || status.State.Terminal() {
		update.Metadata = metadata // that of progress describes the event, not the task
	}
	if err := t.applyEvent(update, func() []stream.Frame { return t.statusFrames(update.Status, metadata) }); err != nil {
		return err
	}
	t.announce(*update.Status, metadata)
	return nil
}

// statusUpdate prepares a change of status. Of the messages that it replaces,
// only a question goes into the history.
func (t *task) statusUpdate(state a2a.TaskState, message *a2a.Message) taskstore.Update {
	update := taskstore.Update{Status: &a2a.TaskStatus{State: state, Message: message, Timestamp: t.now()}}
	if taskstore.Parked(t.status.State) && t.status.Message != nil {
		update.History = []*a2a.Message{t.status.Message}
	}
	// A task that is turned away before any work has not taken its message, which may be sent again.
	update.DropReceipts = state == a2a.TaskStateRejected && t.status.State == a2a.TaskStateSubmitted
	return update
}

// announce tells everybody of a new status.
func (t *task) announce(status a2a.TaskStatus, metadata map[string]any) {
	t.status = status
	parked := taskstore.Parked(status.State)
	t.waits.Store(parked)
	if t.counted && !parked {
		t.countAsRunning()
	}
	if parked || status.State.Terminal() {
		t.manager.OnOutcome(t.ctx, t.owner, t.TaskInfo(), status)
	}
	if len(t.streams) > 0 {
		t.publish(t.statusFrames(&status, metadata)...)
	}
	switch {
	case status.State.Terminal():
		t.end(nil)
	case status.State == a2a.TaskStateInputRequired:
		t.endExecution()
	case status.State == a2a.TaskStateAuthRequired:
		t.open.answer(nil, nil)
		t.followers.answer()
	}
}

// finish writes the server's own ending, unless the task is over. If the store
// refuses it, callers are told of a failure all the same, and run keeps trying
// to store that.
func (t *task) finish(d decision) {
	if t.over {
		return
	}
	update := t.statusUpdate(d.state, t.say(d.reason))
	if err := t.apply(update); t.leftToAnother(err) {
		return
	} else if err != nil {
		t.manager.Report(fmt.Errorf("task %s: its ending could not be stored: %w", t.id, err))
		if d.state != a2a.TaskStateFailed {
			d = unstored(err)
		}
		update = t.statusUpdate(d.state, t.say(d.reason))
		if t.unsaved = t.apply(update) != nil; t.unsaved && t.manager.Forward == nil { // others would not show it
			t.manager.mu.Lock()
			t.manager.unsaved[t.id] = *update.Status
			t.manager.mu.Unlock()
		}
	}
	t.announce(*update.Status, nil)
}

// fail deals with an event that could not be stored.
func (t *task) fail(err error) {
	if !t.exists() {
		t.endWithoutTask(nil, t.manager.storeError(t.id, err))
		return
	}
	if t.leftToAnother(err) {
		return
	}
	parking := t.open != nil && t.counted && !taskstore.Parked(t.status.State)
	t.manager.Report(fmt.Errorf("task %s: an event could not be stored: %w", t.id, err))
	if parking { // the executor holds something for a reply that cannot come
		t.decide(unstored(err))
		t.endExecution()
	} else {
		t.finish(unstored(err))
	}
}

func unstored(err error) decision {
	return failure("The task could not be stored: %v", err)
}

// endWithoutTask ends a first execution that has a direct answer or an error, and no task.
func (t *task) endWithoutTask(answer *a2a.Message, err error) {
	t.open.settle()
	if answer == nil {
		t.open.answer(nil, err)
	} else {
		t.open.answer(answer, nil)
		t.publish(stream.Direct(answer))
	}
	t.end(err)
}

// leaveParked lets go of a task at shutdown. The store has it for the next server.
func (t *task) leaveParked() {
	t.end(a2aerr.New(a2a.ErrServerError, "the agent is shutting down while task %s waits for a reply; try again once it is back", t.id))
}

// end closes everything that waits on the task.
func (t *task) end(err error) {
	t.over = true
	for _, s := range t.streams {
		s.Close(err)
	}
	t.streams = nil
	t.endExecution()
	if t.deadline != nil {
		t.deadline.Stop()
	}
	close(t.ended)
}

// endExecution takes no more events from the open execution, if there is one. Its sender
// is let go, unless a decision is on its way: then the sender waits for that.
func (t *task) endExecution() {
	if t.open != nil {
		t.open.stop(nil)
		t.open, t.sender = nil, t.open
	}
	if e := t.sender; e != nil && (t.over || t.decision == nil) {
		t.sender = nil
		e.answer(nil, nil)
		if e.stream != nil {
			e.stream.Close(nil)
		}
		t.followers.release()
	}
}

// publish never blocks: each stream has a queue of its own.
func (t *task) publish(frames ...stream.Frame) {
	t.streams = slices.DeleteFunc(t.streams, func(s *stream.Stream) bool { return !s.Push(frames...) })
}

// now returns the timestamp for a new status: as precise as the wire, and never
// before the last one, whatever the clock does.
func (t *task) now() *time.Time {
	now := time.Now().UTC().Truncate(time.Millisecond)
	if last := t.status.Timestamp; last != nil && last.After(now) {
		return last
	}
	return &now
}

func (t *task) say(text string) *a2a.Message {
	return a2a.NewMessageForTask(a2a.MessageRoleAgent, t, parts.Text(strings.ToValidUTF8(text, "\uFFFD")))
}
