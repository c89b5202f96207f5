package admin

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
	"github.com/ambassy/ambassy/shared/parts"
	"github.com/ambassy/ambassy/shared/taskstore"
)

// actTimeout bounds an action. The longest is a cancel, which waits for the agent's work.
const actTimeout = 2 * time.Minute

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
	acted := telemetry.Acted{Actor: actor, Action: telemetry.ActionAnswer, MessageID: reply.ID}
	return api.act(ctx, acted, &ref, &task, func(ctx context.Context, s *Services) error {
		message := reply.in(ref.ContextID, task)
		if reply.Fields != nil {
			data, err := parts.Data(reply.Fields)
			if err != nil {
				return err
			}
			message.Parts = a2a.ContentParts{data}
		}
		return s.sendToTask(ctx, ref.Key, message, func(status a2a.TaskStatus) error {
			switch question := questionIn(status); {
			case question == nil:
				return errors.New("the question is no longer open")
			case question.ID != reply.Question:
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
	})
}

// Steer gives a message to a task that is at work. It never becomes the reply to a question that has come meanwhile.
func (api *API) Steer(ctx context.Context, actor string, ref domain.Ref, task a2a.TaskID, message Message) error {
	acted := telemetry.Acted{Actor: actor, Action: telemetry.ActionSteer, MessageID: message.ID}
	return api.act(ctx, acted, &ref, &task, func(ctx context.Context, s *Services) error {
		if strings.TrimSpace(message.Text) == "" {
			return errEmpty
		}
		return s.sendToTask(ctx, ref.Key, message.in(ref.ContextID, task), func(status a2a.TaskStatus) error {
			if taskstore.Parked(status.State) {
				return errors.New("the agent has asked a question meanwhile, so this was not sent; answer that first")
			}
			return nil
		})
	})
}

// FollowUp adds a task to a conversation. It runs when those before it have ended.
func (api *API) FollowUp(ctx context.Context, actor string, ref domain.Ref, message Message) (task a2a.TaskID, err error) {
	acted := telemetry.Acted{Actor: actor, Action: telemetry.ActionFollowUp, MessageID: message.ID}
	err = api.act(ctx, acted, &ref, &task, func(ctx context.Context, s *Services) error {
		if page, err := s.Tasks.List(ctx, ref.Owner, taskstore.Query{ContextID: ref.ContextID, Limit: 1, View: statusOnly}); err != nil {
			return err
		} else if page.Total == 0 || ref.ContextID == "" {
			return errNoConversation
		}
		made, err := s.sendAsNewTask(ctx, ref.Owner, message.in(ref.ContextID, ""))
		task = made.TaskID
		return err
	})
	return task, err
}

// Cancel ends a task that is queued, at work or parked, and waits until it has.
func (api *API) Cancel(ctx context.Context, actor string, ref domain.Ref, task a2a.TaskID) error {
	if s, err := api.serving(ref.Agent); err == nil {
		if stored, err := s.task(ctx, ref.Key, task, statusOnly); err == nil && stored.Status.State == a2a.TaskStateCanceled {
			return nil // a second tap
		}
	}
	return api.act(ctx, telemetry.Acted{Actor: actor, Action: telemetry.ActionCancel}, &ref, &task, func(ctx context.Context, s *Services) error {
		if _, err := s.task(ctx, ref.Key, task, statusOnly); err != nil {
			return err
		}
		err := s.Server.Cancel(ctx, ref.Owner, task)
		if errors.Is(err, a2a.ErrTaskNotCancelable) {
			return errors.New("the task has already ended")
		}
		return err
	})
}

// act does something in an operator's name, and puts it on the record, with the ids that ref and task have
// afterwards. An operator who hangs up stops nothing, or the record could tell of a refusal that was none.
func (api *API) act(ctx context.Context, acted telemetry.Acted, ref *domain.Ref, task *a2a.TaskID, do func(context.Context, *Services) error) error {
	ctx, cancel := context.WithTimeout(domain.WithActor(context.WithoutCancel(ctx), acted.Actor), actTimeout)
	defer cancel()
	s, err := api.serving(ref.Agent)
	if err == nil {
		err = do(ctx, s)
	}
	acted.Err = err
	api.record(*ref, *task, acted)
	return err
}

// record tells the agent's stream of an action. One that names no agent goes to that of the first.
func (api *API) record(ref domain.Ref, task a2a.TaskID, acted telemetry.Acted) {
	agent, err := api.agent(ref.Agent)
	if err != nil {
		agent = api.Agents[0]
	}
	agent.Events.For(telemetry.IDs{Caller: ref.Owner, ContextID: ref.ContextID, TaskID: string(task)}).Emit(acted)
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
