// Package push sends a task's events to the webhooks that its caller has set.
package push

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	"github.com/cenkalti/backoff/v5"

	"github.com/ambassy/ambassy/shared/a2aserver/internal/a2aerr"
	"github.com/ambassy/ambassy/shared/a2aserver/internal/stream"
	"github.com/ambassy/ambassy/shared/taskstore"
)

const (
	maxWebhooks = 4096 // being served at once, over all tasks
	postTimeout = 10 * time.Second
	maxAttempts = 6
	firstPause  = 500 * time.Millisecond // doubled after each attempt
)

// A Sender delivers push notifications. Each config of a live task is a lossy
// stream with a goroutine of its own, so a webhook slows neither its task nor
// another webhook.
type Sender struct {
	Client *http.Client
	hosts  []Host
	report func(error)

	closing      context.Context
	beginClosing context.CancelFunc
	running      sync.WaitGroup

	mu     sync.Mutex
	active map[webhookKey]*webhook
}

type webhookKey struct {
	task a2a.TaskID
	id   string
}

type webhook struct {
	config taskstore.PushConfig
	read   func(context.Context) (*a2a.Task, error)
	stream *stream.Stream
	stop   context.CancelFunc
}

// NewSender takes hosts that have passed [ParseHosts]. report is told of a
// webhook that was given up.
func NewSender(hosts []string, report func(error)) *Sender {
	s := &Sender{report: report, active: map[webhookKey]*webhook{}, Client: &http.Client{
		// No proxy and no redirect: a request goes to a listed host, or nowhere.
		Transport:     &http.Transport{IdleConnTimeout: time.Minute, MaxIdleConns: 100, MaxResponseHeaderBytes: 64 << 10},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Timeout:       postTimeout,
	}}
	s.hosts, _ = ParseHosts(hosts)
	s.closing, s.beginClosing = context.WithCancel(context.Background())
	return s
}

func (s *Sender) checkRoom() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.active) >= maxWebhooks {
		return a2aerr.New(a2a.ErrServerError, "the agent is at its limit of %d webhooks; try again later", maxWebhooks)
	}
	return nil
}

// Start returns a stream whose events go to a config's webhook, instead of any
// earlier one with its id. read gives the whole task, which is what 0.3 is sent.
func (s *Sender) Start(ctx context.Context, config taskstore.PushConfig, read func(context.Context) (*a2a.Task, error)) *stream.Stream {
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	key, w := webhookKey{config.TaskID, config.ID}, &webhook{config, read, stream.New(true), stop}
	s.Stop(config.TaskID, config.ID)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.active[key] = w
	s.running.Go(func() {
		defer stop()
		s.serve(ctx, w)
		w.stream.Leave()
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.active[key] == w {
			delete(s.active, key)
		}
	})
	return w.stream
}

// Stop ends a webhook at once, queue and retries included.
func (s *Sender) Stop(task a2a.TaskID, id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if w := s.active[webhookKey{task, id}]; w != nil {
		w.stop()
	}
}

// Close gives each webhook until ctx ends to take what is queued. Every task is over.
func (s *Sender) Close(ctx context.Context) {
	s.beginClosing()
	s.mu.Lock()
	for _, w := range s.active {
		defer context.AfterFunc(ctx, w.stop)()
	}
	s.mu.Unlock()
	s.running.Wait()
	s.Client.CloseIdleConnections()
}

// serve delivers a webhook's events in order. Once one is lost, artifacts would
// have holes, so from then on the webhook gets only the latest status.
func (s *Sender) serve(ctx context.Context, w *webhook) {
	failed := false
	giveUp := func(err error) {
		if !failed {
			failed = true
			s.report(fmt.Errorf("task %s: a push notification was given up: %w", w.config.TaskID, err))
		}
	}
	for {
		events, err := w.stream.Next(ctx)
		if err != nil {
			return
		}
		latest := -1
		for i, event := range events {
			if _, isArtifact := event.(*a2a.TaskArtifactUpdateEvent); !isArtifact {
				latest = i
			}
		}
		// 0.3 is sent the whole task each time, so the latest is all that it needs too.
		brief := w.config.Version == a2av0.Version
		if !brief && w.stream.Lost() {
			giveUp(errors.New("its webhook fell too far behind"))
		}
		for i, event := range events {
			if (failed || brief) && i != latest {
				continue
			}
			err := s.deliver(ctx, w, event)
			if ctx.Err() != nil {
				return
			}
			if err != nil {
				giveUp(err)
			}
		}
	}
}

// deliver posts one event until it is taken, refused for good, or out of attempts.
func (s *Sender) deliver(ctx context.Context, w *webhook, event a2a.Event) error {
	var payload any = a2a.StreamResponse{Event: event}
	contentType := "application/a2a+json"
	if w.config.Version == a2av0.Version {
		task, err := w.read(ctx)
		if err != nil {
			return err
		}
		payload, contentType = a2av0.FromV1Task(task), "application/json"
	}
	body, err := json.Marshal(payload)
	if err != nil {
		return err
	}
	attempt := func() (any, error) { return nil, s.post(ctx, &w.config.PushConfig, contentType, body) }
	pauses, endPauses := context.WithCancel(ctx)
	defer endPauses()
	defer context.AfterFunc(s.closing, endPauses)()
	_, err = backoff.Retry(pauses, attempt, backoff.WithMaxTries(maxAttempts),
		backoff.WithBackOff(&backoff.ExponentialBackOff{InitialInterval: firstPause, Multiplier: 2, MaxInterval: time.Minute}))
	if errors.Is(err, context.Canceled) && ctx.Err() == nil {
		_, err = attempt() // a shutdown leaves time for one more, but not for a pause
	}
	return err
}

// post returns errors that name the host only: a webhook's path is often a secret.
func (s *Sender) post(ctx context.Context, config *a2a.PushConfig, contentType string, body []byte) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, config.URL, bytes.NewReader(body))
	if err != nil {
		return backoff.Permanent(errors.New("its URL is unusable"))
	}
	req.Header.Set("Content-Type", contentType)
	if config.Token != "" {
		req.Header.Set("X-A2A-Notification-Token", config.Token)
		req.Header.Set("A2A-Notification-Token", config.Token) // the Go SDK's name for it
	}
	if auth := config.Auth; auth != nil && auth.Credentials != "" {
		req.Header.Set("Authorization", cmp.Or(auth.Scheme, "Bearer")+" "+auth.Credentials)
	}
	resp, err := s.Client.Do(req)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("%s: %w", req.URL.Host, failure.Err)
	}
	defer resp.Body.Close()
	_, _ = io.CopyN(io.Discard, resp.Body, 4<<10) // lets the connection be used again
	code := resp.StatusCode
	if code/100 == 2 {
		return nil
	}
	err = fmt.Errorf("%s answered %d", req.URL.Host, code)
	if code < 500 && code != http.StatusRequestTimeout && code != http.StatusTooManyRequests {
		return backoff.Permanent(err)
	}
	return err
}
