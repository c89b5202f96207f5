package tasks

import (
	"context"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"

	"github.com/ambassy/ambassy/shared/a2aserver/internal/stream"
	"github.com/ambassy/ambassy/shared/parts"
	"github.com/ambassy/ambassy/shared/taskstore"
)

// This file writes each change to the store, with the push notifications that report it.

// notifications makes of a change's frames what the store is to queue for the task's webhooks.
func (t *task) notifications(frames ...stream.Frame) ([]taskstore.Notification, error) {
	var list []taskstore.Notification
	now := time.Now().UTC().Truncate(time.Millisecond)
	for _, frame := range frames {
		kind := t.kindOf(frame.Event())
		var body []byte
		for _, config := range t.webhooks {
			if kind == taskstore.KindArtifact && config.Version == a2av0.Version { // it gets them with the task
				continue
			}
			if body == nil {
				var err error
				if body, err = parts.Marshal(a2a.StreamResponse{Event: frame.Event()}); err != nil {
					return nil, err
				}
			}
			list = append(list, taskstore.Notification{ConfigID: config.ID, ID: a2a.NewMessageID(), Kind: kind, Created: now, Body: body})
		}
	}
	return list, nil
}

// kindOf looks at an event that the task has yet to take.
func (t *task) kindOf(event a2a.Event) taskstore.Kind {
	switch event := event.(type) {
	case *a2a.TaskArtifactUpdateEvent:
		return taskstore.KindArtifact
	case *a2a.TaskStatusUpdateEvent:
		if state := event.Status.State; state.Terminal() {
			return taskstore.KindEnding
		} else if state == t.status.State && !taskstore.Parked(state) {
			return taskstore.KindProgress
		}
	}
	return taskstore.KindState
}

func (t *task) wakeWebhooks() {
	for _, config := range t.webhooks {
		t.manager.Push.Wake(t.ctx, t.owner, config)
	}
}

// store makes the task in the store, with the receipt and the push config of its first message.
func (t *task) store(made *a2a.Task, e *execution) (err error) {
	opening := taskstore.Opening{Receipt: e.receipt(), PushConfig: e.push}
	if e.push != nil {
		e.push.TaskID = t.id
		t.webhooks = []taskstore.PushConfig{*e.push}
		if opening.Notifications, err = t.notifications(stream.Snapshot(made)...); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(t.ctx, storeTimeout)
	defer cancel()
	if err := t.manager.Store.CreateWith(ctx, t.owner, made, opening); err != nil {
		return err
	}
	t.wakeWebhooks()
	return nil
}

// apply stores a change. The webhooks hear of its status, if it has one.
func (t *task) apply(update taskstore.Update) error {
	return t.applyEvent(update, func() []stream.Frame { return t.statusFrames(update.Status, nil) })
}

// applyEvent stores a change together with its notifications. It asks for frames only if the task has webhooks, or the store is shared.
func (t *task) applyEvent(update taskstore.Update, frames func() []stream.Frame) (err error) {
	if len(t.webhooks) > 0 {
		if update.Notifications, err = t.notifications(frames()...); err != nil {
			return err
		}
	}
	if t.manager.Forward != nil {
		for _, frame := range frames() {
			event, err := parts.Marshal(a2a.StreamResponse{Event: frame.Event()})
			if err != nil {
				return err
			}
			update.Events = append(update.Events, event)
		}
	}
	ctx, cancel := context.WithTimeout(t.ctx, storeTimeout)
	defer cancel()
	if err := t.manager.Store.Apply(ctx, t.owner, t.id, update); err != nil {
		return err
	}
	if len(update.Notifications) > 0 {
		t.wakeWebhooks()
	}
	return nil
}

func (t *task) statusFrames(status *a2a.TaskStatus, metadata map[string]any) []stream.Frame {
	if status == nil {
		return nil
	}
	return []stream.Frame{stream.Status(&a2a.TaskStatusUpdateEvent{TaskID: t.id, ContextID: t.contextID, Status: *status, Metadata: metadata})}
}
