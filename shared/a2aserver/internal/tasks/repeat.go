package tasks

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"slices"
	"sync"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/shared/a2aserver/internal/a2aerr"
	"github.com/ambassy/ambassy/shared/a2aserver/internal/stream"
	"github.com/ambassy/ambassy/shared/parts"
	"github.com/ambassy/ambassy/shared/taskstore"
)

// This file makes a message that is sent again, as a retry is, give its first task.

// arrivals are the messages that have been neither stored nor refused yet.
type arrivals struct {
	settled sync.Map // arrival to chan struct{}
}

type arrival struct{ owner, messageID string }

// await returns once no other message with this id is on its way to the store,
// and keeps later ones waiting until settle is called.
func (a *arrivals) await(ctx context.Context, key arrival) (settle func(), err error) {
	mine := make(chan struct{})
	for {
		earlier, taken := a.settled.LoadOrStore(key, mine)
		if !taken {
			return sync.OnceFunc(func() {
				a.settled.Delete(key)
				close(mine)
			}), nil
		}
		select {
		case <-earlier.(chan struct{}):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// digest stands for a message. Its task implies its context, so a reply may name that or not.
// Digests are stored, so what goes into one must stay as it is.
func digest(message a2a.Message) string {
	if message.TaskID != "" {
		message.ContextID = ""
	}
	message.Parts = slices.Clone(message.Parts)
	for i, part := range message.Parts {
		_, isText := part.Content.(a2a.Text)
		_, isData := part.Content.(a2a.Data)
		if isText && part.MediaType == parts.MediaText || isData && part.MediaType == parts.MediaJSON { // 0.3 has no field for these
			message.Parts[i] = &a2a.Part{Content: part.Content, Filename: part.Filename, Metadata: part.Metadata}
		}
	}
	hash := sha256.New()
	_ = parts.MarshalTo(hash, &message) // it has passed check.Message
	return base64.RawStdEncoding.EncodeToString(hash.Sum(nil))
}

// receipt is for the store, once the execution's message has a task.
func (e *execution) receipt() *taskstore.Receipt {
	return &taskstore.Receipt{MessageID: e.request.Message.ID, TaskID: e.request.Message.TaskID, Digest: e.digest}
}

// firstTask returns the task that has taken this message before, or "".
func (m *Manager) firstTask(ctx context.Context, e *execution) (a2a.TaskID, error) {
	owner, message := e.request.User.Name, e.request.Message
	receipts, err := m.Store.Receipts(ctx, owner, message.ID)
	if err != nil {
		return "", m.storeError(message.TaskID, err)
	}
	candidates := receipts
	if !m.HasReceipts && message.TaskID != "" { // with no receipts, only this task's history can tell
		candidates = []taskstore.Receipt{{TaskID: message.TaskID}}
	}
	for _, receipt := range candidates {
		same := receipt.Digest == e.digest
		if receipt.Digest == "" {
			stored, err := m.Store.Get(ctx, owner, receipt.TaskID, taskstore.View{OmitArtifacts: true})
			if err != nil && !errors.Is(err, taskstore.ErrNotFound) {
				return "", m.storeError(receipt.TaskID, err)
			}
			same = err == nil && inHistory(stored, e)
		}
		if same {
			return receipt.TaskID, nil
		}
	}
	if len(receipts) > 0 {
		return "", a2aerr.New(a2a.ErrInvalidParams, "messageId %s was used before for another message, in task %s; give each message a new UUID, and send a retry unchanged",
			a2aerr.Quote(message.ID), receipts[len(receipts)-1].TaskID)
	}
	return "", nil
}

// inHistory looks for a message that has no digest. The server has filled in its ids:
// the first of a task came with no task, and perhaps with no context.
func inHistory(stored *a2a.Task, e *execution) bool {
	for i, earlier := range stored.History {
		if earlier.ID != e.request.Message.ID {
			continue
		}
		sent := *earlier
		if i == 0 {
			sent.TaskID = ""
		}
		if e.request.Message.ContextID == "" {
			sent.ContextID = ""
		}
		if digest(sent) == e.digest {
			return true
		}
	}
	return false
}

// repeat answers a message that a task has taken before.
func (m *Manager) repeat(ctx context.Context, e *execution, id a2a.TaskID) error {
	if t := m.find(ctx, id); t != nil {
		if err := t.addOtherPush(ctx, e.push); err != nil {
			return err
		}
		return t.join(ctx, e)
	} else if m.Forward != nil { // another server may be running it, and the sender's reads it from the store
		e.answer(&a2a.Task{ID: id}, nil)
		return nil
	}
	stored, err := m.get(ctx, e.request.User.Name, id, taskstore.View{})
	if err != nil {
		return err
	}
	return e.answerWith(stored)
}

// addOtherPush adds the config of a repeat, unless the task has its URL. The first message's may have got an id of the server's.
func (t *task) addOtherPush(ctx context.Context, config *taskstore.PushConfig) error {
	if config == nil {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	stored, err := t.manager.Store.PushConfigs(ctx, t.owner, t.id)
	if err != nil || slices.ContainsFunc(stored, func(c taskstore.PushConfig) bool { return c.URL == config.URL }) {
		return t.manager.storeError(t.id, err)
	}
	return t.addPush(ctx, config)
}

// answerWith gives a sender a task that is not at work here.
func (e *execution) answerWith(stored *a2a.Task) error {
	state := stored.Status.State
	if !state.Terminal() && !taskstore.Parked(state) {
		return errClosing()
	}
	if e.stream == nil {
		e.immediate = true
		e.sendSnapshot(stored)
		return nil
	}
	// A client may stop reading at the ending, so that must not come before artifacts that follow the snapshot.
	snapshot := *stored
	if len(stream.Snapshot(stored)) > 1 {
		snapshot.Status = a2a.TaskStatus{State: a2a.TaskStateWorking, Timestamp: stored.Status.Timestamp}
	}
	e.sendSnapshot(&snapshot)
	e.stream.Push(stream.Status(&a2a.TaskStatusUpdateEvent{TaskID: stored.ID, ContextID: stored.ContextID, Status: stored.Status, Metadata: stored.Metadata}))
	e.stream.Close(nil)
	return nil
}
