package postgres

import (
	"context"
	"encoding/base64"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
)

// channel carries every wake. A payload is topics with spaces between them, and never the news itself: whoever wakes reads that.
const channel = "ambassy"

// A topic is something to wait for. It has a letter for its kind, and a digest.
type topic string

func topicOf(kind byte, key []byte) topic {
	return topic(string(kind) + base64.RawURLEncoding.EncodeToString(key[:12]))
}

// topicsInPayload of that length fit PostgreSQL's 8,000 bytes.
const topicsInPayload = 400

// wakes is the process's one listening connection.
type wakes struct {
	stop    context.CancelFunc
	stopped chan struct{}

	mu      sync.Mutex
	waiters map[topic]map[chan struct{}]bool
	changed func(group int, version uint64)
}

func listenForWakes(config *pgx.ConnConfig) *wakes {
	ctx, stop := context.WithCancel(context.Background())
	w := &wakes{stop: stop, stopped: make(chan struct{}), waiters: map[topic]map[chan struct{}]bool{}}
	go func() {
		defer close(w.stopped)
		for w.listen(ctx, config); pause(ctx); w.listen(ctx, config) {
			w.wakeAll() // so that they find the outage themselves
		}
	}()
	return w
}

// listen returns when the connection has broken.
func (w *wakes) listen(ctx context.Context, config *pgx.ConnConfig) {
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return
	}
	defer hangUp(conn)
	within := func(do func(context.Context) error) error {
		ctx, cancel := context.WithTimeout(ctx, shortTimeout)
		defer cancel()
		return do(ctx)
	}
	err = within(func(ctx context.Context) error {
		_, err := conn.Exec(ctx, "LISTEN "+channel+"; "+announcement())
		return err
	})
	w.wakeAll() // for what they have missed
	for err == nil && ctx.Err() == nil {
		if within(func(ctx context.Context) error { return w.next(ctx, conn) }) != nil {
			err = within(conn.Ping) // a quiet connection may be a dead one
		}
	}
}

func (w *wakes) next(ctx context.Context, conn *pgx.Conn) error {
	notification, err := conn.WaitForNotification(ctx)
	if err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for name := range strings.FieldsSeq(notification.Payload) {
		w.wake(topic(name))
		w.tellChange(topic(name))
	}
	return nil
}

func (w *wakes) wakeAll() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for name := range w.waiters {
		w.wake(name)
	}
}

func (w *wakes) wake(name topic) {
	for waiter := range w.waiters[name] {
		signal(waiter)
	}
}

// watch comes before the read that it may have to repeat. A wake can be for nothing.
func (w *wakes) watch(name topic) (woken <-chan struct{}, stop func()) {
	waiter := make(chan struct{}, 1)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.waiters[name] == nil {
		w.waiters[name] = map[chan struct{}]bool{}
	}
	w.waiters[name][waiter] = true
	return waiter, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if delete(w.waiters[name], waiter); len(w.waiters[name]) == 0 {
			delete(w.waiters, name)
		}
	}
}

func (w *wakes) close() {
	w.stop()
	<-w.stopped
}

// signal leaves one token in a channel that has room for one.
func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// pause waits before another attempt, and reports whether to make it.
func pause(ctx context.Context) bool {
	select {
	case <-time.After(retryWait):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

func hangUp(conn *pgx.Conn) {
	ctx, cancel := context.WithTimeout(context.Background(), retryWait)
	defer cancel()
	_ = conn.Close(ctx) // the socket is closed either way
}
