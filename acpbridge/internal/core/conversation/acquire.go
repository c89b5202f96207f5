package conversation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	acp "github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/acpbridge/internal/core/pool"
	"github.com/ambassy/ambassy/acpbridge/internal/core/translate"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/workspace"
)

// awaitFloor waits until the tasks that came earlier have ended.
func (j *Job) awaitFloor() error {
	select {
	case err := <-j.place.turn:
		return cmp.Or(context.Cause(j.ctx), err)
	default:
	}
	place := j.place
	defer j.sayWaiting(func() string {
		return fmt.Sprintf("Queued behind %d earlier task(s) in this context.", max(1, j.manager.ahead(place)))
	})()
	select {
	case err := <-place.turn:
		return cmp.Or(context.Cause(j.ctx), err)
	case <-j.ctx.Done():
		return context.Cause(j.ctx)
	}
}

// sayWaiting tells the caller why nothing happens, now and at each heartbeat,
// until the function that it returns is called.
func (j *Job) sayWaiting(why func() string) (stop func()) {
	j.out.progress(translate.KindWaiting, why(), nil)
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for beat := time.Tick(j.manager.cfg.Heartbeat); ; {
			select {
			case <-beat:
				j.out.progress(translate.KindWaiting, why(), nil)
			case <-stopping:
				return
			}
		}
	}()
	return func() { close(stopping); <-stopped }
}

// acquire returns the conversation's agent: the live one, else a spare if the
// conversation is new, else one started in the recorded workspace.
func (j *Job) acquire() (*agent, error) {
	m, c := j.manager, j.place.conversation
	if a := m.agentOf(c); a != nil {
		if a.cell.Stale() {
			a.seat.Leave("stale")
		}
		if a.seat.Keep() && a.adapter.Alive() {
			return a, nil
		}
		// Two processes must never share a session's history.
		if err := a.await(j.ctx); err != nil {
			return nil, err
		}
	}

	record, known, err := j.record()
	if err != nil {
		return nil, fmt.Errorf("the conversation could not be read: %w", err)
	}
	var ws *workspace.Workspace
	if known {
		if ws, err = m.cfg.Workspaces.Open(record.Workspace, record.Spec.Source); errors.Is(err, workspace.ErrGone) {
			j.journal.Trouble().Err(err).Msg("workspace.lost")
			j.notice("This conversation's workspace is gone, so the agent works in a new one.")
		} else if err != nil {
			return nil, err
		}
	}
	a, err := j.obtain(ws, acp.SessionId(record.SessionID))
	if err != nil {
		return nil, err
	}

	switch {
	case a.adapter.Restored:
		a.origin = sessionResumed
		a.meter.restore(record.Budget.CostUSD)
	case record.SessionID != "":
		a.origin = sessionRestarted
	default:
		a.origin = sessionNew
	}
	if ws == nil {
		record.Spec = m.cfg.Spec
		record.Workspace, record.Spec.Source = a.workspace.Name, a.workspace.Source
		if err := j.adopt(a, record); err != nil {
			return nil, err
		}
	}
	a.attach(j.key)
	return a, nil
}

func (j *Job) record() (record domain.Conversation, known bool, err error) {
	c := j.place.conversation
	if cached := c.record.Load(); cached != nil {
		return *cached, true, nil
	}
	if record, known, err = j.manager.cfg.Store.Conversation(j.ctx, j.key); known {
		c.record.Store(new(record))
	}
	record.Key = j.key
	return record, known, err
}

// obtain gets an agent that carries on a session in ws or, if that is nil, one in a new workspace.
func (j *Job) obtain(ws *workspace.Workspace, session acp.SessionId) (*agent, error) {
	if ws == nil {
		session = "" // its history went with the workspace
		if a, err := j.manager.claim(j.ctx); a != nil || err != nil {
			return a, err
		}
	}
	seat, err := j.takeSeat()
	if err != nil {
		return nil, err
	}
	return j.manager.start(j.ctx, seat, ws, session, j.journal.IDs())
}

func (j *Job) takeSeat() (*pool.Seat, error) {
	stop := func() {}
	defer func() { stop() }()
	return j.manager.seats.Take(j.ctx, func() {
		stop = j.sayWaiting(func() string {
			return fmt.Sprintf("Waiting for an adapter: all %d (ACP_MAX_ADAPTERS) are at work.", j.manager.cfg.MaxAdapters)
		})
	})
}

// adopt makes an agent's new workspace the conversation's.
func (j *Job) adopt(a *agent, record domain.Conversation) error {
	if !a.disposable.Swap(false) {
		return errors.New("the agent exited as soon as it had started")
	}
	if err := j.save(record); err != nil {
		a.disposable.Store(true)
		a.seat.Leave("unrecorded")
		return err
	}
	j.notice(a.workspace.Notice(j.ctx))
	return nil
}

func (j *Job) save(record domain.Conversation) error {
	if err := j.manager.cfg.Store.SaveConversation(context.WithoutCancel(j.ctx), record); err != nil {
		return fmt.Errorf("the conversation could not be saved: %w", err)
	}
	j.place.conversation.record.Store(&record)
	return nil
}
