package relay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/mcpbridge/internal/ledger"
	"github.com/ambassy/ambassy/mcpbridge/internal/result"
	"github.com/ambassy/ambassy/mcpbridge/internal/upstream"
)

// drainTime is how long a finished stream gets to close. Reading it to its end
// is what lets the connection serve the next call.
const drainTime = time.Second

var (
	errEmptyStream = errors.New("the agent's stream ended without a single event")
	errLetGo       = errors.New("the caller has left")
)

// A send is one message on its way. It runs apart from its caller and goes on
// without them until the agent names the task, because a task whose id nobody
// has is lost.
type send struct {
	follower
	entry   *ledger.Entry
	entered bool // the ledger has the task id

	heard chan struct{} // closed at the agent's first word
	done  chan struct{} // closed when there is no more to learn

	// Set before done is closed.
	err       error // why the task is not at rest
	withdrawn bool  // the agent certainly started nothing
}

func (r *Relay) startSend(agent *upstream.Agent, view *view, entry *ledger.Entry, message *a2a.Message, streaming bool) *send {
	s := &send{
		follower: follower{relay: r, agent: agent, view: view},
		entry:    entry, heard: make(chan struct{}), done: make(chan struct{}),
	}
	s.applied = s.noteProgress
	ctx := s.start(r.life)
	r.work.Go(func() {
		defer s.abort(nil)
		s.run(ctx, message, streaming)
	})
	return s
}

func (s *send) run(ctx context.Context, message *a2a.Message, streaming bool) {
	var broken error
	for event, err := range s.agent.Send(ctx, message) {
		switch {
		case closed(s.done): // draining
		case err != nil:
			broken = err
		default:
			if task, isSnapshot := event.(*a2a.Task); isSnapshot && streaming && s.view.ends(task) {
				// The rest of a large snapshot may follow as appends.
				s.apply(&a2a.Task{ID: task.ID, ContextID: task.ContextID})
				s.hear()
				s.confirm(ctx, task)
			} else {
				s.apply(event)
				s.hear()
			}
			if s.view.mark().ended {
				s.finish(nil)
				s.quiet.Reset(drainTime)
			}
		}
	}
	if !closed(s.done) {
		s.relay.count(ctx, s.agent, broken)
		s.finish(s.pickUp(ctx, broken, streaming))
	}
}

// pickUp deals with an answer that stopped short of an ending. Whatever it
// does, it does not send the message again.
func (s *send) pickUp(ctx context.Context, broken error, streaming bool) error {
	heard := closed(s.heard)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case !heard && broken != nil && upstream.FaultOf(broken) != upstream.Broken:
		s.withdrawn = true
		return broken
	case s.view.mark().TaskID == "":
		return cmp.Or(broken, errEmptyStream)
	case !heard:
		// A reply: only the task can show whether it arrived.
		broken = cmp.Or(broken, errEmptyStream)
		if err := s.awaitMove(ctx); err != nil {
			return fmt.Errorf("%w; %w", broken, err)
		}
		if s.view.mark().ended {
			return nil
		}
	}
	if !streaming {
		return s.poll(ctx)
	}
	s.relay.Metrics.Recoveries.WithLabelValues(s.agent.Alias()).Inc()
	if broken == nil {
		return s.follow(ctx, errEndedEarly)
	}
	return s.follow(ctx, fmt.Errorf("the agent's stream broke: %w", broken))
}

// awaitMove reads a task until it has left the question that was replied to.
func (s *send) awaitMove(ctx context.Context) error {
	for attempt := 0; ; attempt++ {
		err := s.read(ctx)
		if s.view.mark().taken {
			s.hear()
			return nil
		}
		if hopeless(err) || attempt == len(s.relay.Retries) {
			return cmp.Or(err, errors.New("the task still shows its question"))
		}
		if err := sleep(ctx, s.relay.Retries[attempt]); err != nil {
			return err
		}
	}
}

func (s *send) hear() {
	if !closed(s.heard) {
		close(s.heard)
	}
}

// noteProgress enters the task in the ledger, and stops if that was all that
// the send still ran for.
func (s *send) noteProgress() {
	if s.entered {
		return
	}
	now := s.view.mark()
	if !now.taken || now.TaskID == "" && !now.ended {
		return
	}
	s.entered = true
	s.enter()
	withIDs(s.relay.Log.Info(), now.IDs).Msg("mcp.ask.accepted")
	s.letGo()
}

// letGo ends a send whose caller has left and whose task can be found again.
// The caller and the send each call it after doing their half.
func (s *send) letGo() {
	if now := s.view.mark(); now.left && !now.ended && closed(s.entry.Settled()) {
		s.abort(errLetGo)
	}
}

func (s *send) enter() {
	now, answer := s.view.mark(), ""
	if now.ended && !rests(now.state) {
		book := result.NewBook(s.view.snapshot())
		s.relay.shelf.Put(book)
		answer = book.Edition()
	}
	s.entry.Settle(func(record *ledger.Record) {
		record.IDs, record.State, record.Accepted, record.Answer = now.IDs, now.state, now.taken, answer
	})
}

func (s *send) finish(err error) {
	if s.withdrawn {
		s.entry.Withdraw()
	} else {
		s.enter()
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
