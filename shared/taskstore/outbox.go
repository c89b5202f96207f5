package taskstore

import (
	"context"
	"slices"
	"sync"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// Past either limit, a queue in memory keeps only what is essential.
const (
	maxQueueBytes  = 32 << 20
	maxOutboxBytes = 256 << 20
)

// outbox holds notifications in memory. They stay until they are dequeued, even if their task is forgotten.
type outbox struct {
	mu     sync.Mutex
	queues map[queueKey]*queue
	bytes  int
}

type queueKey struct {
	task     a2a.TaskID
	configID string
}

type queue struct {
	waiting []Notification
	bytes   int
	behind  bool // it has lost a notification
}

func (o *outbox) add(task a2a.TaskID, notifications []Notification) {
	if len(notifications) == 0 {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.queues == nil {
		o.queues = map[queueKey]*queue{}
	}
	for _, n := range notifications {
		key := queueKey{task, n.ConfigID}
		if o.queues[key] == nil {
			o.queues[key] = &queue{}
		}
		q := o.queues[key]
		// A receiver that keeps up does not pay for those that have filled the outbox.
		if !q.behind && (q.bytes > maxQueueBytes || o.bytes > maxOutboxBytes && q.bytes > o.bytes/len(o.queues)) {
			o.fallBehind(q)
			q.waiting = append(q.waiting, Notification{ConfigID: n.ConfigID, ID: "overflow", Kind: KindOverflow})
		}
		if !q.behind || n.Kind.Essential() {
			q.waiting = append(q.waiting, n)
			o.count(q, len(n.Body))
		}
	}
}

func (o *outbox) count(q *queue, bytes int) {
	q.bytes += bytes
	o.bytes += bytes
}

func (o *outbox) fallBehind(q *queue) {
	q.behind = true
	q.waiting = slices.DeleteFunc(q.waiting, func(n Notification) bool {
		if !n.Kind.Essential() {
			o.count(q, -len(n.Body))
		}
		return !n.Kind.Essential()
	})
}

func (o *outbox) drop(task a2a.TaskID, configID string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if q := o.queues[queueKey{task, configID}]; q != nil {
		o.bytes -= q.bytes
		delete(o.queues, queueKey{task, configID})
	}
}

// NextNotification implements [Outbox].
func (o *outbox) NextNotification(_ context.Context, task a2a.TaskID, configID string) (first Notification, more bool, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	q := o.queues[queueKey{task, configID}]
	if q == nil || len(q.waiting) == 0 {
		return Notification{}, false, ErrNotFound
	}
	return q.waiting[0], len(q.waiting) > 1, nil
}

// Dequeue implements [Outbox].
func (o *outbox) Dequeue(_ context.Context, task a2a.TaskID, first Notification, lost bool) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	key := queueKey{task, first.ConfigID}
	q := o.queues[key]
	if q == nil || len(q.waiting) == 0 || q.waiting[0].ID != first.ID {
		return nil
	}
	o.count(q, -len(q.waiting[0].Body))
	q.waiting[0], q.waiting = Notification{}, q.waiting[1:]
	if lost {
		o.fallBehind(q)
	}
	if len(q.waiting) == 0 && (!q.behind || first.Kind == KindEnding) {
		delete(o.queues, key)
	}
	return nil
}
