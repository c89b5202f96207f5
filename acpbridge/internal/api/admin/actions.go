package admin

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
	"github.com/ambassy/ambassy/shared/parts"
	"github.com/ambassy/ambassy/shared/taskstore"
)

// Server is an agent's A2A server, as the operator enters it. See a2aserver.Member.
type Server interface {
	Send(ctx context.Context, caller string, message *a2a.Message, fits func(a2a.TaskStatus) error) (*a2a.Task, error)
	Cancel(ctx context.Context, caller string, id a2a.TaskID) error
}

// Message is what an operator writes to an agent. Sent again with the same ID, it acts once.
type Message struct {
	ID, Text string
}

// Reply answers the question with the id Question: by Fields if the question is a form, or else by Text.
type Reply struct {
	Message
	Question string
	// Fields has, by name, a string for each field that was filled in, or strings for an array.
	Fields map[string]any
}

var errEmpty = errors.New("the message is empty")

// in makes the A2A message for a conversation and, unless it is "", a task. A browser ends each line with CRLF.
func (m Message) in(contextID string, task a2a.TaskID) *a2a.Message {
	text := strings.TrimSpace(strings.ReplaceAll(strings.ToValidUTF8(m.Text, "\uFFFD"), "\r\n", "\n"))
	return &a2a.Message{ID: m.ID, Role: a2a.MessageRoleUser, ContextID: contextID, TaskID: task, Parts: a2a.ContentParts{parts.Text(text)}}
}

// Answer replies to a parked task, if it still asks the same question. A reply that
// does not fit is refused here, so the question stays as it is.
func (api *API) Answer(ctx context.Context, actor string, ref domain.Ref, task a2a.TaskID, reply Reply) error {
	_, err := api.act(ctx, order{Action: telemetry.ActionAnswer, Actor: actor, Ref: ref, Task: task, Reply: reply})
	return err
}

func (s *Services) answer(ctx context.Context, o order) error {
	message := o.Reply.in(o.Ref.ContextID, o.Task)
	if o.Reply.Fields != nil {
		data, err := parts.Data(o.Reply.Fields)
		if err != nil {
			return err
		}
		message.Parts = a2a.ContentParts{data}
	}
	return s.sendToTask(ctx, o.Ref.Key, message, func(status a2a.TaskStatus) error {
		switch question := questionIn(status); {
		case question == nil:
			return errors.New("the question is no longer open")
		case question.ID != o.Reply.Question:
			return errors.New("the question has changed since this answer was written, so it was not sent")
		case question.Form != nil:
			if _, err := question.Form.Answer(message.Parts); err != nil {
				return fmt.Errorf("that answer does not fit: %w", err)
			}
		case parts.Blank(message.Parts):
			return errEmpty
		}
		return nil
	})
}

// Steer gives a message to a task that is at work. It never becomes the reply to a question that has come meanwhile.
func (api *API) Steer(ctx context.Context, actor string, ref domain.Ref, task a2a.TaskID, message Message) error {
	_, err := api.act(ctx, order{Action: telemetry.ActionSteer, Actor: actor, Ref: ref, Task: task, Reply: Reply{Message: message}})
	return err
}

func (s *Services) steer(ctx context.Context, o order) error {
	if strings.TrimSpace(o.Reply.Text) == "" {
		return errEmpty
	}
	return s.sendToTask(ctx, o.Ref.Key, o.Reply.in(o.Ref.ContextID, o.Task), func(status a2a.TaskStatus) error {
		if taskstore.Parked(status.State) {
			return errors.New("the agent has asked a question meanwhile, so this was not sent; answer that first")
		}
		return nil
	})
}

// FollowUp adds a task to a conversation. It runs when those before it have ended.
func (api *API) FollowUp(ctx context.Context, actor string, ref domain.Ref, message Message) (a2a.TaskID, error) {
	made, err := api.act(ctx, order{Action: telemetry.ActionFollowUp, Actor: actor, Ref: ref, Reply: Reply{Message: message}})
	return made.TaskID, err
}

func (s *Services) followUp(ctx context.Context, o order) (a2a.TaskInfo, error) {
	if page, err := s.Tasks.List(ctx, o.Ref.Owner, taskstore.Query{ContextID: o.Ref.ContextID, Limit: 1, View: statusOnly}); err != nil {
		return a2a.TaskInfo{}, err
	} else if page.Total == 0 || o.Ref.ContextID == "" {
		return a2a.TaskInfo{}, errNoConversation
	}
	return s.sendAsNewTask(ctx, o.Ref.Owner, o.Reply.in(o.Ref.ContextID, ""))
}

// Cancel ends a task that is queued, at work or parked, and waits until it has.
func (api *API) Cancel(ctx context.Context, actor string, ref domain.Ref, task a2a.TaskID) error {
	_, err := api.act(ctx, order{Action: telemetry.ActionCancel, Actor: actor, Ref: ref, Task: task})
	return err
}

func (s *Services) cancel(ctx context.Context, o order) error {
	if stored, err := s.task(ctx, o.Ref.Key, o.Task, statusOnly); err != nil {
		return err
	} else if stored.Status.State == a2a.TaskStateCanceled {
		return errDoneBefore
	}
	err := s.Server.Cancel(ctx, o.Ref.Owner, o.Task)
	if errors.Is(err, a2a.ErrTaskNotCancelable) {
		return errors.New("the task has already ended")
	}
	return err
}

func (s *Services) sendToTask(ctx context.Context, key domain.Key, message *a2a.Message, fits func(a2a.TaskStatus) error) error {
	if _, err := s.task(ctx, key, message.TaskID, statusOnly); err != nil {
		return err
	}
	_, err := s.Server.Send(ctx, key.Owner, message, fits)
	if errors.Is(err, a2a.ErrUnsupportedOperation) {
		if now, readErr := s.task(ctx, key, message.TaskID, statusOnly); readErr == nil && now.Status.State.Terminal() {
			return errors.New("the task has ended meanwhile, so this was not sent; send it as a follow-up")
		}
	}
	return forPerson(err)
}

// sendAsNewTask reports a task that was turned away at once as an error.
func (s *Services) sendAsNewTask(ctx context.Context, caller string, message *a2a.Message) (a2a.TaskInfo, error) {
	if parts.Blank(message.Parts) {
		return a2a.TaskInfo{}, errEmpty
	}
	task, err := s.Server.Send(ctx, caller, message, nil)
	if err != nil {
		return a2a.TaskInfo{}, forPerson(err)
	}
	if task.Status.State == a2a.TaskStateRejected {
		err = forPerson(errors.New(parts.MessageText(task.Status.Message)))
	}
	return task.TaskInfo(), err
}
