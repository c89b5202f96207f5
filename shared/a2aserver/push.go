package a2aserver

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

	"github.com/ambassy/ambassy/shared/taskstore"
)

const (
	maxWebhooks  = 4096 // being served at once, over all tasks
	pushTimeout  = 10 * time.Second
	pushAttempts = 6
	pushBackoff  = 500 * time.Millisecond // doubled after each attempt
)

// A pusher delivers push notifications. Each config of a live task is a lossy
// stream with a goroutine of its own, so a webhook slows neither its task nor
// another webhook.
type pusher struct {
	table  *table
	hosts  []pushHost
	client *http.Client

	running sync.WaitGroup
	mu      sync.Mutex
	active  map[webhookKey]*webhook
}

type webhookKey struct {
	task a2a.TaskID
	id   string
}

type webhook struct {
	owner  string
	config taskstore.PushConfig
	stream *stream
	stop   context.CancelFunc
}

func newPusher(tb *table) *pusher {
	p := &pusher{table: tb, active: map[webhookKey]*webhook{}, client: &http.Client{
		// No proxy and no redirect: a request goes to a listed host, or nowhere.
		Transport:     &http.Transport{IdleConnTimeout: time.Minute, MaxIdleConns: 100, MaxResponseHeaderBytes: 64 << 10},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Timeout:       pushTimeout,
	}}
	for _, entry := range tb.Settings.PushHosts {
		if host, ok := parsePushHost(entry); ok {
			p.hosts = append(p.hosts, host)
		}
	}
	return p
}

func (p *pusher) checkRoom() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.active) >= maxWebhooks {
		return errorf(a2a.ErrServerError, "the agent is at its limit of %d webhooks; try again later", maxWebhooks)
	}
	return nil
}

// attach stores a config, if there is one, and sends its webhook the opening
// snapshots and then the task's events. The task is locked.
func (p *pusher) attach(t *task, config *taskstore.PushConfig, opening ...*a2a.Task) error {
	if config == nil {
		return nil
	}
	if err := p.save(t.owner, config); err != nil || t.over {
		return err
	}
	s := p.start(t, *config)
	for _, snapshot := range opening {
		s.push(snapshotFrames(snapshot)...)
	}
	return nil
}

// restore takes up a task's stored configs, as far as their hosts are still listed.
func (p *pusher) restore(ctx context.Context, t *task) error {
	if p.checkOn() != nil {
		return nil // push is off, so there is nothing to take up
	}
	configs, err := p.table.Store.PushConfigs(ctx, t.owner, t.id)
	for _, config := range configs {
		if p.checkURL(config.URL) == nil {
			p.start(t, config)
		}
	}
	return err
}

func (p *pusher) start(t *task, config taskstore.PushConfig) *stream {
	ctx, stop := context.WithCancel(p.table.abandoned)
	w := &webhook{owner: t.owner, config: config, stream: newStream(), stop: stop}
	w.stream.lossy = true
	t.addStream(w.stream)

	p.detach(t.id, config.ID)
	key := webhookKey{t.id, config.ID}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.active[key] = w
	p.running.Go(func() {
		defer stop()
		p.serve(ctx, w)
		w.stream.leave()
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.active[key] == w {
			delete(p.active, key)
		}
	})
	return w.stream
}

// detach stops a webhook at once, queue and retries included.
func (p *pusher) detach(task a2a.TaskID, id string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if w := p.active[webhookKey{task, id}]; w != nil {
		w.stop()
	}
}

// close gives each webhook until ctx ends to take what is queued. Every task is over.
func (p *pusher) close(ctx context.Context) {
	defer context.AfterFunc(ctx, p.table.abandon)()
	p.running.Wait()
	p.client.CloseIdleConnections()
}

// serve delivers a webhook's events in order. Once one is lost, artifacts would
// have holes, so from then on the webhook gets only the latest status.
func (p *pusher) serve(ctx context.Context, w *webhook) {
	failed := false
	giveUp := func(err error) {
		if !failed {
			failed = true
			p.table.Report(fmt.Errorf("task %s: a push notification was given up: %w", w.config.TaskID, err))
		}
	}
	for {
		events, err := w.stream.next(ctx)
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
		if !brief && w.stream.hasLost() {
			giveUp(errors.New("its webhook fell too far behind"))
		}
		for i, event := range events {
			if (failed || brief) && i != latest {
				continue
			}
			err := p.deliver(ctx, w, event)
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
func (p *pusher) deliver(ctx context.Context, w *webhook, event a2a.Event) error {
	var payload any = a2a.StreamResponse{Event: event}
	contentType := "application/a2a+json"
	if w.config.Version == a2av0.Version {
		task, err := p.table.get(ctx, w.owner, w.config.TaskID, taskstore.View{})
		if err != nil {
			return err
		}
		payload, contentType = a2av0.FromV1Task(task), "application/json"
	}
	body, err := json.Marshal(payload)
	if err != nil {
		return err
	}
	for attempt := 1; ; attempt++ {
		retry, err := p.post(ctx, &w.config.PushConfig, contentType, body)
		if !retry || attempt == pushAttempts || p.table.isClosing() {
			return err
		}
		select {
		case <-time.After(pushBackoff << (attempt - 1)):
		case <-p.table.closing:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// post returns errors that name the host only: a webhook's path is often a secret.
func (p *pusher) post(ctx context.Context, config *a2a.PushConfig, contentType string, body []byte) (retry bool, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, config.URL, bytes.NewReader(body))
	if err != nil {
		return false, errors.New("its URL is unusable")
	}
	req.Header.Set("Content-Type", contentType)
	if config.Token != "" {
		req.Header.Set("X-A2A-Notification-Token", config.Token)
		req.Header.Set("A2A-Notification-Token", config.Token) // the Go SDK's name for it
	}
	if auth := config.Auth; auth != nil && auth.Credentials != "" {
		req.Header.Set("Authorization", cmp.Or(auth.Scheme, "Bearer")+" "+auth.Credentials)
	}
	resp, err := p.client.Do(req)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return true, fmt.Errorf("%s: %w", req.URL.Host, failure.Err)
	}
	defer resp.Body.Close()
	_, _ = io.CopyN(io.Discard, resp.Body, 4<<10) // lets the connection be used again
	code := resp.StatusCode
	if code/100 == 2 {
		return false, nil
	}
	return code >= 500 || code == http.StatusRequestTimeout || code == http.StatusTooManyRequests, fmt.Errorf("%s answered %d", req.URL.Host, code)
}
