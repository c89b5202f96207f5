package conversation

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/acpbridge/internal/core/pool"
	"github.com/ambassy/ambassy/acpbridge/internal/core/translate"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

// conversation is one caller's context.
type conversation struct {
	key domain.Key
	// record is the stored record once it has been read. It is replaced, never changed.
	record atomic.Pointer[domain.Conversation]

	// Guarded by the manager's lock, and changed only through Manager.change.
	queue  []*place   // the first has the floor
	asking a2a.TaskID // the task whose turn waits on the caller
	agent  *agent
}

// place is a place in a conversation's queue.
type place struct {
	conversation *conversation
	task         a2a.TaskID
	// turn gets nil when the floor is this place's, or the reason for a rejection.
	turn   chan error
	called bool
}

func (c *conversation) blocked() error {
	if c.asking == "" {
		return nil
	}
	return translate.Rejection(fmt.Sprintf("Task %s in this context waits for the answer to a question. Reply to that task or cancel it, then send this message again.", c.asking))
}

// change is the only way in which a conversation's queue, question and agent
// change. Afterwards it gives the floor to whoever is first, and forgets a
// conversation that has nothing left in memory.
func (m *Manager) change(key domain.Key, apply func(*conversation)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	c := m.conversations[key]
	if c == nil {
		c = &conversation{key: key}
		m.conversations[key] = c
	}
	apply(c)

	if err := c.blocked(); err != nil {
		// Those already queued go too: their caller may be the one who has to
		// answer, and would wait for them for ever.
		for _, p := range c.queue[1:] {
			p.turn <- err
		}
		c.queue = c.queue[:1]
	}
	if len(c.queue) > 0 && !c.queue[0].called {
		c.queue[0].called = true
		c.queue[0].turn <- nil
	}
	if len(c.queue) == 0 && c.agent == nil {
		delete(m.conversations, key)
	}
}

func (c *conversation) join(task a2a.TaskID) *place {
	p := &place{conversation: c, task: task, turn: make(chan error, 1)}
	c.queue = append(c.queue, p)
	return p
}

// enter queues a task, or rejects it.
func (m *Manager) enter(key domain.Key, task a2a.TaskID) (p *place, err error) {
	m.change(key, func(c *conversation) {
		switch err = c.blocked(); {
		case err != nil:
		case m.running.Err() != nil:
			err = context.Cause(m.running)
		case len(c.queue) > m.cfg.MaxQueued:
			err = translate.Rejection(fmt.Sprintf("This context already has %d tasks queued, which is ACP_MAX_QUEUED. Send this message again when one has ended.", m.cfg.MaxQueued))
		default:
			p = c.join(task)
		}
	})
	return p, err
}

// enterIfIdle takes the floor if nobody has it, and otherwise returns nil.
func (m *Manager) enterIfIdle(key domain.Key) (p *place) {
	m.change(key, func(c *conversation) {
		if len(c.queue) == 0 {
			p = c.join("")
		}
	})
	return p
}

// leave gives up a place, with the floor or without. The last to leave starts the agent's idle clock.
func (m *Manager) leave(p *place) {
	m.change(p.conversation.key, func(c *conversation) {
		i := slices.Index(c.queue, p)
		if i < 0 {
			return
		}
		if c.queue = slices.Delete(c.queue, i, i+1); len(c.queue) == 0 && c.agent != nil {
			c.agent.seat.Offer(pool.Idle, m.cfg.IdleTimeout)
		}
	})
}

// setAsking records that the holder of the floor waits on its caller, or no longer does.
func (m *Manager) setAsking(p *place, asking bool) {
	m.change(p.conversation.key, func(c *conversation) {
		if c.asking = ""; asking {
			c.asking = p.task
		}
	})
}

// ahead counts the places before p.
func (m *Manager) ahead(p *place) int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return max(0, slices.Index(p.conversation.queue, p))
}

func (m *Manager) agentOf(c *conversation) *agent {
	m.mu.Lock()
	defer m.mu.Unlock()
	return c.agent
}
