// Package push sends a task's events to the webhooks that its caller has set.
// They wait in the store, which took them with the changes that they report,
// and leave it one at a time as the webhook takes them.
package push

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"golang.org/x/sync/semaphore"

	"github.com/ambassy/ambassy/shared/a2aserver/internal/a2aerr"
	"github.com/ambassy/ambassy/shared/taskstore"
)

const (
	// The webhooks with something to deliver that one caller may have, at one receiver and in all.
	maxAtReceiver = 4096
	maxForCaller  = 2 * maxAtReceiver

	maxLargeRequests = 4 // to one receiver at once
	maxPreparing     = 4

	firstPause = 500 * time.Millisecond // doubled after each attempt
	maxPause   = time.Minute
)

// A Sender delivers push notifications. A webhook has a goroutine of its own while
// its queue is not empty, so it slows neither its task nor another webhook.
type Sender struct {
	Client    *http.Client
	hosts     []Host
	barred    func(host string, port int) bool // may be nil
	store     taskstore.Reliable
	shared    taskstore.Shared // nil unless other servers deliver too (shared.go)
	report    func(error)
	preparing *semaphore.Weighted

	closing chan struct{}
	running sync.WaitGroup

	mu        sync.Mutex
	closed    bool
	active    map[webhookKey]*webhook
	receivers map[receiverKey]*receiver
	forCaller map[string]int
}

type webhookKey struct {
	task a2a.TaskID
	id   string
}

type webhook struct {
	owner    string
	receiver *receiver
	stop     context.CancelFunc

	// Sender.mu guards these.
	config taskstore.PushConfig
	woken  bool // its queue may have grown since it last looked
}

type receiverKey struct{ owner, host string }

// A receiver is a host and port, as one caller's active webhooks use it.
type receiver struct {
	key      receiverKey
	webhooks int
	large    *semaphore.Weighted
}

// NewSender takes hosts that have passed [ParseHosts]. report is told of a
// webhook that keeps failing, and of a notification that was given up.
func NewSender(hosts []string, barred func(host string, port int) bool, store taskstore.Reliable, report func(error)) *Sender {
	s := &Sender{
		barred: barred, store: store, report: report, preparing: semaphore.NewWeighted(maxPreparing), closing: make(chan struct{}),
		active: map[webhookKey]*webhook{}, receivers: map[receiverKey]*receiver{}, forCaller: map[string]int{},
		Client: &http.Client{
			// No proxy and no redirect: a request goes to a listed host, or nowhere.
			Transport:     &http.Transport{IdleConnTimeout: time.Minute, MaxIdleConns: 100, MaxResponseHeaderBytes: 64 << 10},
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
			Timeout:       postTimeout,
		},
	}
	s.hosts, _ = ParseHosts(hosts)
	return s
}

// Restore takes up what the store's last server did not deliver.
func (s *Sender) Restore(ctx context.Context) error {
	webhooks, err := s.store.Undelivered(ctx)
	for _, w := range webhooks {
		s.Wake(ctx, w.Owner, w.Config)
	}
	return err
}

func hostOf(config *a2a.PushConfig) string { return taskstore.PushConfig{PushConfig: *config}.Host() }

// waiting counts a caller's webhooks with something to deliver.
func (s *Sender) waiting(ctx context.Context, at receiverKey) (atReceiver, inAll int, err error) {
	if s.shared != nil {
		return s.shared.WaitingWebhooks(ctx, at.owner, at.host)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if r := s.receivers[at]; r != nil {
		atReceiver = r.webhooks
	}
	return atReceiver, s.forCaller[at.owner], nil
}

func (s *Sender) checkRoom(ctx context.Context, at receiverKey) error {
	atReceiver, inAll, err := s.waiting(ctx, at)
	if err != nil {
		return a2aerr.New(a2a.ErrServerError, "%v; try again", err)
	}
	if atReceiver >= maxAtReceiver {
		return a2aerr.New(a2a.ErrServerError, "you have %d webhooks at %s with notifications waiting, which is the limit; try again once they are delivered", maxAtReceiver, at.host)
	}
	if inAll >= maxForCaller {
		return a2aerr.New(a2a.ErrServerError, "you have %d webhooks with notifications waiting, which is the limit; try again once they are delivered", maxForCaller)
	}
	return nil
}

// Wake has a config's queue delivered. Call it when the queue has grown, or the config has changed.
func (s *Sender) Wake(ctx context.Context, owner string, config taskstore.PushConfig) {
	if s.shared != nil {
		return
	}
	key := webhookKey{config.TaskID, config.ID}
	s.mu.Lock()
	defer s.mu.Unlock()
	if w := s.active[key]; w != nil && w.config.URL == config.URL {
		w.config, w.woken = config, true
		return
	}
	if s.remove(key); s.closed {
		return
	}
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	w := &webhook{owner: owner, receiver: s.useReceiver(receiverKey{owner, config.Host()}), stop: stop, config: config}
	s.active[key] = w
	s.forCaller[owner]++
	s.running.Go(func() { s.serve(ctx, w) })
}

// useReceiver and leaveReceiver have the lock.
func (s *Sender) useReceiver(at receiverKey) *receiver {
	if s.receivers[at] == nil {
		s.receivers[at] = &receiver{key: at, large: semaphore.NewWeighted(maxLargeRequests)}
	}
	s.receivers[at].webhooks++
	return s.receivers[at]
}

func (s *Sender) leaveReceiver(r *receiver) {
	if r.webhooks--; r.webhooks == 0 {
		delete(s.receivers, r.key)
	}
}

// Stop ends the attempts for a config that has been deleted.
func (s *Sender) Stop(task a2a.TaskID, id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.remove(webhookKey{task, id})
}

func (s *Sender) remove(key webhookKey) {
	w := s.active[key]
	if w == nil {
		return
	}
	w.stop()
	delete(s.active, key)
	s.forCaller[w.owner]--
	s.leaveReceiver(w.receiver)
}

// Close gives each webhook until ctx ends, or an attempt fails, to take what is queued.
// The rest stays in the store. Every task is over.
func (s *Sender) Close(ctx context.Context) {
	s.mu.Lock()
	if s.closed {
		s.mu.Unlock()
		return
	}
	s.closed = true
	close(s.closing)
	for _, w := range s.active {
		defer context.AfterFunc(ctx, w.stop)()
	}
	s.mu.Unlock()
	s.running.Wait()
	s.Client.CloseIdleConnections()

	s.mu.Lock()
	defer s.mu.Unlock()
	if left := len(s.active); left > 0 {
		s.report(fmt.Errorf("at the shutdown, %d webhook(s) had push notifications waiting", left))
	}
}

// serve delivers a webhook's queue in order, until it is empty.
func (s *Sender) serve(ctx context.Context, w *webhook) {
	for attempt := 1; ctx.Err() == nil; attempt++ {
		s.mu.Lock()
		config := w.config
		w.woken = false
		s.mu.Unlock()

		switch err := s.deliverFirst(ctx, w.receiver, config, attempt); {
		case err == nil, errors.Is(err, errQueueEmpty):
			if err != nil {
				s.removeUnlessWoken(w)
			}
			attempt = 0
		case !s.pause(ctx, pauseAfter(attempt)):
			return
		case attempt == minAttempts:
			s.reportDelay(config.TaskID, err)
		}
	}
}

func pauseAfter(attempt int) time.Duration { return min(firstPause<<min(attempt-1, 16), maxPause) }

func (s *Sender) reportDelay(task a2a.TaskID, err error) {
	s.report(fmt.Errorf("task %s: a push notification is not getting through, and is kept for further attempts: %w", task, err))
}

func (s *Sender) removeUnlessWoken(w *webhook) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if key := (webhookKey{w.config.TaskID, w.config.ID}); !w.woken && s.active[key] == w {
		s.remove(key)
	}
}

// pause reports whether another attempt is to follow. A shutdown cuts one pause short, and allows no other.
func (s *Sender) pause(ctx context.Context, length time.Duration) bool {
	select {
	case <-s.closing:
		return false
	default:
	}
	select {
	case <-time.After(length):
	case <-s.closing:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
