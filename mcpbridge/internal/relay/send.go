package relay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/mcpbridge/internal/state"
	"github.com/ambassy/ambassy/mcpbridge/internal/upstream"
	"github.com/ambassy/ambassy/shared/tracing"
)

const (
	// drainTime is how long a stream gets to close, or to bring more output, once its task has
	// halted. Reading it to its end is also what lets the connection serve the next call.
	drainTime = 250 * time.Millisecond
	// secondMessageTime is how long a stream may stay open and quiet after one direct message.
	secondMessageTime = 5 * time.Second

	noteLeftOpen = "The agent left its stream open after this message, and sent no more for 5 seconds."
)

var (
	errEmptyStream = errors.New("the agent's stream ended without a single event")
	errStillAsks   = errors.New("the task still shows its question")
	errLeftOpen    = errors.New("the agent left its stream open")
)

// A sender delivers one message. It runs apart from its caller and goes on
// without them until the agent names the task, because a task whose id nobody
// has is lost.
type sender struct {
	*follower
	request *state.Request
	message *a2a.Message
	traceID string

	answered chan struct{} // closed at the agent's first event
	done     chan struct{} // closed when there is no more to learn
	// resends is set once the message has had to be sent again.
	resends atomic.Bool

	inDoubt  bool // an attempt may have arrived
	abridged bool // the stream of an agent of ours did not carry everything

	// Set before done is closed.
	err       error // why the task was not seen to halt
	withdrawn bool  // the agent certainly started nothing
}

// startSender sends a message. inDoubt says that an earlier call may have delivered it.
func (r *Relay) startSender(caller context.Context, agent *upstream.Agent, view *view, request *state.Request, message *a2a.Message, inDoubt bool) *sender {
	ctx, f := r.newFollower(context.WithoutCancel(caller), agent, view)
	s := &sender{follower: f, request: request, message: message, traceID: tracing.ID(ctx), inDoubt: inDoubt, answered: make(chan struct{}), done: make(chan struct{})}
	s.afterEvent = s.recordAcceptance
	r.work.Go(func() {
		defer s.stop(nil)
		defer context.AfterFunc(r.lifetime, func() { s.stop(errStopping) })()
		s.finish(s.conclude(ctx, s.deliver(ctx, caller)))
	})
	return s
}

// deliver sends until the agent answers. It sends again only what a busy agent
// has put off, or what the agent will know for the same message.
func (s *sender) deliver(ctx, caller context.Context) error {
	once := s.relay.sendsOnce(s.agent)
	for tries := s.relay.newAttempts(s.agent); ; s.resends.Store(true) {
		var err error
		if s.resends.Load() {
			if _, err = s.relay.endpoint(ctx, s.agent); err == nil && s.inDoubt && !s.relay.sendsOnce(s.agent) {
				return errors.New("contact was lost, and another agent has taken this one's place")
			}
		}
		if err == nil {
			err = s.stream(ctx)
		}
		if closed(s.answered) || ctx.Err() != nil {
			return err
		}
		err = cmp.Or(err, errEmptyStream)
		cut := upstream.FaultOf(err) == upstream.Broken && !upstream.TryAgain(err)
		s.inDoubt = s.inDoubt || cut
		tries.restarts = once && (s.inDoubt || upstream.ShuttingDown(err) || s.resends.Load() && tries.restarts)

		pause, again := tries.next(err)
		switch {
		case !again, !isBusy(err) && (!once || !cut && !upstream.Away(err) || errors.Is(err, a2a.ErrInternalError)):
			return err
		case s.inDoubt:
			again = sleep(ctx, pause)
		default: // nothing has started, so nothing should once the caller has gone
			again = inTime(caller, pause) && sleep(caller, pause)
		}
		if !again {
			return err
		}
	}
}

// stream makes one attempt, and applies its events.
func (s *sender) stream(ctx context.Context) error {
	ctx, hangUp := context.WithCancelCause(ctx)
	defer hangUp(nil)
	quiet := time.AfterFunc(Forever, func() { hangUp(errLeftOpen) })
	defer quiet.Stop()
	return s.agent.Send(ctx, s.message, func(event a2a.Event) bool {
		switch event := event.(type) {
		case *a2a.TaskArtifactUpdateEvent:
			s.abridged = s.abridged || event.Artifact != nil && isAbridged(event.Artifact.Parts)
		case *a2a.Message:
		default:
			if s.view.summary().halted {
				return true
			}
			// The rest of a large snapshot follows as appends, with nothing to mark their end.
			_, isSnapshot := event.(*a2a.Task)
			s.abridged = s.abridged || isSnapshot && s.view.halts(event)
		}
		s.apply(event)
		s.markAnswered()
		switch now := s.view.summary(); {
		case now.halted:
			s.abridged = s.abridged || now.message != nil && isAbridged(now.message.Parts)
			quiet.Reset(drainTime)
		case now.seemsWhole:
			quiet.Reset(secondMessageTime)
		default:
			quiet.Stop()
		}
		return true
	})
}

// conclude learns what the stream, which ended with broken, has left open.
func (s *sender) conclude(ctx context.Context, broken error) error {
	switch now := s.view.summary(); {
	case now.halted:
		if now.TaskID != "" && (s.abridged || !s.relay.sendsOnce(s.agent)) {
			s.readAtEnding(ctx)
		}
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case now.direct && broken != nil && !errors.Is(broken, errLeftOpen):
		return fmt.Errorf("the agent's stream broke: %w", broken)
	case now.direct:
		if s.view.edit(func() { s.view.ended = true }); broken != nil {
			s.view.addNote(noteLeftOpen)
		}
		return nil
	}
	return s.resume(ctx, broken)
}

// readAtEnding finds what the agent has stored and not streamed.
func (s *sender) readAtEnding(ctx context.Context) {
	task, err := patiently(ctx, s.relay, func() (*a2a.Task, error) { return s.relay.get(ctx, s.agent, s.view.summary().TaskID) })
	switch {
	case err == nil:
		s.view.supplement(task)
	case !upstream.Unsupported(err) && !errors.Is(err, a2a.ErrTaskNotFound):
		s.view.addNote(noteUnconfirmed(err))
	}
}

// resume deals with an answer that ended before its task halted.
func (s *sender) resume(ctx context.Context, broken error) error {
	answered := closed(s.answered)
	if !answered && !s.inDoubt {
		s.withdrawn = true
		return broken
	}
	if !answered && upstream.FaultOf(broken) != upstream.Broken {
		broken = fmt.Errorf("contact was lost while the message was sent, and sending it again failed: %s", broken.Error())
	}
	switch {
	case s.view.summary().TaskID == "":
		return cmp.Or(broken, errEmptyStream)
	case !answered && s.view.steers:
		if err := s.confirmSteering(ctx, s.message, broken); err != nil {
			return err
		}
	case !answered && s.relay.sendsOnce(s.agent) && s.resends.Load():
		return broken
	case !answered:
		// A reply: only the task can show whether it arrived.
		err := s.retry(ctx, func() (bool, error) {
			if err := s.read(ctx); !s.view.summary().accepted {
				return false, cmp.Or(err, errStillAsks)
			}
			return true, nil
		})
		if err != nil {
			return fmt.Errorf("%w; %w", broken, err)
		}
	}
	if s.markAnswered(); s.view.summary().halted {
		return nil
	}
	if !s.agent.Streams() {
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

// recordAcceptance leaves direct messages to finish, since only this stream has them.
func (s *sender) recordAcceptance(now summary) {
	if !closed(s.request.Settled) && now.accepted && !now.direct && now.TaskID != "" {
		s.record(now, nil)
	}
}

func (s *sender) record(now summary, err error) {
	if now.accepted && !closed(s.request.Settled) {
		withTrace(withIDs(s.relay.Log.Info(), now.IDs), s.traceID).Msg("mcp.ask.accepted")
	}
	record := *s.request.Record()
	record.IDs, record.State, record.Accepted, record.Steers = now.IDs, now.state, now.accepted, s.view.steers
	if now.direct {
		pages := s.view.report(err).Paginate()
		s.relay.cache.Put(pages)
		record.Answer = pages.Digest()
	}
	s.relay.Requests.Settle(s.request, record)
}

func (s *sender) finish(err error) {
	if s.withdrawn {
		s.relay.Requests.Withdraw(s.request)
	} else {
		s.record(s.view.summary(), err)
		s.relay.remember(s.view)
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
