package relay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/mcpbridge/internal/state"
	"github.com/ambassy/ambassy/mcpbridge/internal/upstream"
)

// drainTime is how long a finished stream gets to close. Reading it to its end
// is what lets the connection serve the next call.
const drainTime = time.Second

var (
	errEmptyStream = errors.New("the agent's stream ended without a single event")
	errStillAsks   = errors.New("the task still shows its question")
)

// A sender delivers one message. It runs apart from its caller and goes on
// without them until the agent names the task, because a task whose id nobody
// has is lost.
type sender struct {
	*follower
	request *state.Request

	answered chan struct{} // closed at the agent's first event
	done     chan struct{} // closed when there is no more to learn

	// Set before done is closed.
	err       error // why the task was not seen to halt
	withdrawn bool  // the agent certainly started nothing
}

func (r *Relay) startSender(ctx context.Context, agent *upstream.Agent, view *view, request *state.Request, message *a2a.Message, streaming bool) *sender {
	ctx, f := r.newFollower(context.WithoutCancel(ctx), agent, view)
	s := &sender{follower: f, request: request, answered: make(chan struct{}), done: make(chan struct{})}
	s.afterEvent = s.recordAcceptance
	r.work.Go(func() {
		defer s.stop(nil)
		defer context.AfterFunc(r.lifetime, func() { s.stop(errStopping) })()
		s.run(ctx, message, streaming)
	})
	return s
}

func (s *sender) run(ctx context.Context, message *a2a.Message, streaming bool) {
	broken := s.agent.Send(ctx, message, func(event a2a.Event) bool {
		if closed(s.done) {
			return true // draining
		}
		if task, isSnapshot := event.(*a2a.Task); isSnapshot && streaming && s.view.halts(task) {
			// The rest of a large snapshot may follow as appends.
			s.apply(&a2a.Task{ID: task.ID, ContextID: task.ContextID})
			s.markAnswered()
			s.confirm(ctx, task)
		} else {
			s.apply(event)
			s.markAnswered()
		}
		if s.view.summary().halted {
			s.finish(nil)
			s.silence.Reset(drainTime)
		}
		return true
	})
	if !closed(s.done) {
		s.finish(s.resume(ctx, message, broken, streaming))
	}
}

// resume deals with an answer that ended before its task halted. Whatever it
// does, it does not send the message again.
func (s *sender) resume(ctx context.Context, message *a2a.Message, broken error, streaming bool) error {
	answered := closed(s.answered)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case !answered && broken != nil && upstream.FaultOf(broken) != upstream.Broken:
		s.withdrawn = true
		return broken
	case s.view.summary().TaskID == "":
		return cmp.Or(broken, errEmptyStream)
	case !answered && s.view.steers:
		if err := s.confirmSteering(ctx, message, cmp.Or(broken, errEmptyStream)); err != nil {
			return err
		}
		if s.markAnswered(); s.view.summary().halted {
			return nil
		}
	case !answered:
		// A reply: only the task can show whether it arrived.
		broken = cmp.Or(broken, errEmptyStream)
		err := s.retry(ctx, func() (bool, error) {
			if err := s.read(ctx); !s.view.summary().accepted {
				return false, cmp.Or(err, errStillAsks)
			}
			return true, nil
		})
		if err != nil {
			return fmt.Errorf("%w; %w", broken, err)
		}
		if s.markAnswered(); s.view.summary().halted {
			return nil
		}
	}
	if !streaming {
		return s.poll(ctx)
	}
	recoveries.WithLabelValues(s.agent.Alias).Inc()
	if broken == nil {
		return s.follow(ctx, errEndedEarly)
	}
	return s.follow(ctx, fmt.Errorf("the agent's stream broke: %w", broken))
}

func (s *sender) markAnswered() {
	if !closed(s.answered) {
		close(s.answered)
	}
}

// stopOnceRecorded is for a caller who leaves early. The sender then runs only
// until the task can be found again.
func (s *sender) stopOnceRecorded() {
	s.relay.work.Go(func() {
		if <-s.request.Settled; !s.view.summary().halted {
			s.stop(errHungUp)
		}
	})
}

func (s *sender) recordAcceptance(now summary) {
	if !closed(s.request.Settled) && now.accepted && (now.TaskID != "" || now.halted) {
		s.record(now)
		withIDs(s.relay.Log.Info(), now.IDs).Msg("mcp.ask.accepted")
	}
}

func (s *sender) record(now summary) {
	record := *s.request.Record()
	record.IDs, record.State, record.Accepted, record.Steers = now.IDs, now.state, now.accepted, s.view.steers
	if now.direct && record.Answer == "" {
		pages := s.view.report(nil).Paginate()
		s.relay.cache.Put(pages)
		record.Answer = pages.Digest()
	}
	s.relay.Requests.Settle(s.request, record)
}

func (s *sender) finish(err error) {
	if s.withdrawn {
		s.relay.Requests.Withdraw(s.request)
	} else {
		s.record(s.view.summary())
	}
	s.err = err
	close(s.done)
}

func closed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}
