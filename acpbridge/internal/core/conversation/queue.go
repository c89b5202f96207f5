package conversation

import (
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/acpbridge/internal/core/pool"
	"github.com/ambassy/ambassy/acpbridge/internal/core/report"
	"github.com/ambassy/ambassy/acpbridge/internal/core/translate"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

// conversation is one caller's context.
type conversation struct {
	key domain.Key
	// permit is held from a turn's start until the queue is empty, except while the turn waits on its caller.
	permit *pool.Permit
	// record is the stored record once an adapter has been found for it. It is replaced, never changed.
	record atomic.Pointer[domain.Conversation]
	// memory is how the next turn will find the session.
	memory report.Memory
	// briefing is what the next prompt is to say of an update.
	briefing string
	// ending is closed once the ending of the last task that had a turn is stored. It may be nil.
	ending <-chan struct{}

	// Guarded by the manager's lock, and changed only through Manager.change.
	queue    []*entry
	asking   a2a.TaskID // the task whose turn waits on the caller
	instance *pool.Instance
}

// entry is a task in a conversation's queue.
type entry struct {
	conversation *conversation
	task         a2a.TaskID
	// first gets nil when the entry has become the first, or the reason for a rejection.
	first chan error
	told  bool
}

func (c *conversation) blocked() error {
	if c.asking == "" {
		return nil
	}
	return translate.Rejection(fmt.Sprintf("Task %s in this context waits for the answer to a question. Reply to that task or cancel it, then send this message again.", c.asking))
}

// change is the only way in which a conversation's queue, question and adapter
// change. Afterwards it lets the first entry go ahead, and forgets a conversation
// that has nothing left in memory.
func (m *Manager) change(key domain.Key, apply func(*conversation)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	c := m.conversations[key]
	if c == nil {
		c = &conversation{key: key, permit: m.cfg.Pool.NewPermit(key.Owner)}
		m.conversations[key] = c
	}
	apply(c)

	if err := c.blocked(); err != nil {
		// Those already queued go too: their caller may be the one who has to
		// answer, and would wait for them for ever.
		for _, e := range c.queue[1:] {
			e.first <- err
		}
		c.queue = c.queue[:1]
	}
	if len(c.queue) > 0 && !c.queue[0].told {
		c.queue[0].told = true
		c.queue[0].first <- nil
	}
	if len(c.queue) == 0 || c.asking != "" {
		c.permit.Release()
	}
	if len(c.queue) == 0 && c.instance == nil {
		delete(m.conversations, key)
	}
}

func (c *conversation) add(task a2a.TaskID) *entry {
	e := &entry{conversation: c, task: task, first: make(chan error, 1)}
	c.queue = append(c.queue, e)
	return e
}

// enqueue queues a task, or rejects it.
func (m *Manager) enqueue(key domain.Key, task a2a.TaskID) (e *entry, err error) {
	m.change(key, func(c *conversation) {
		switch err = c.blocked(); {
		case err != nil:
		case m.closed:
			err = pool.ErrShutdown
		case len(c.queue) > m.cfg.MaxQueued:
			err = translate.Rejection(fmt.Sprintf("This context already has %d tasks queued, which is ACP_MAX_QUEUED. Send this message again when one has ended.", m.cfg.MaxQueued))
		default:
			e = c.add(task)
		}
	})
	return e, err
}

// enqueueIfIdle returns the first entry of a queue that was empty, and otherwise nil.
func (m *Manager) enqueueIfIdle(key domain.Key) (e *entry) {
	m.change(key, func(c *conversation) {
		if len(c.queue) == 0 {
			e = c.add("")
		}
	})
	return e
}

// dequeue removes an entry, wherever it stands. The last to go starts the adapter's idle clock.
func (m *Manager) dequeue(e *entry) {
	m.change(e.conversation.key, func(c *conversation) {
		i := slices.Index(c.queue, e)
		if i < 0 {
			return
		}
		if c.queue = slices.Delete(c.queue, i, i+1); len(c.queue) == 0 && c.instance != nil {
			c.instance.Rest(m.cfg.IdleTimeout)
		}
	})
}

// setAsking records that the first entry waits on its caller, or no longer does.
func (m *Manager) setAsking(e *entry, asking bool) {
	m.change(e.conversation.key, func(c *conversation) {
		if c.asking = ""; asking {
			c.asking = e.task
		} else {
			c.permit.Resume()
		}
	})
}

// attach makes an instance the conversation's, until it stops.
func (m *Manager) attach(key domain.Key, instance *pool.Instance) {
	m.change(key, func(c *conversation) { c.instance = instance })
	m.goroutines.Go(func() {
		<-instance.Stopped()
		var record *domain.Conversation
		m.change(key, func(c *conversation) {
			if c.instance == instance {
				c.instance, record = nil, c.record.Load()
			}
		})
		m.standBy(record, instance)
	})
}

func (m *Manager) instanceOf(c *conversation) *pool.Instance {
	m.mu.Lock()
	defer m.mu.Unlock()
	return c.instance
}

// ahead counts the entries before e.
func (m *Manager) ahead(e *entry) int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return max(0, slices.Index(e.conversation.queue, e))
}

// Queued returns the tasks of a conversation that wait for an earlier one.
func (m *Manager) Queued(key domain.Key) (tasks []a2a.TaskID) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if c := m.conversations[key]; c != nil && len(c.queue) > 0 {
		for _, e := range c.queue[1:] {
			tasks = append(tasks, e.task)
		}
	}
	return tasks
}
