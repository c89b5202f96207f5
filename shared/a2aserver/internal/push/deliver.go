package push

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"

	"github.com/ambassy/ambassy/shared/parts"
	"github.com/ambassy/ambassy/shared/taskstore"
)

const (
	postTimeout = 10 * time.Second
	// A notification is given up once it is this old and has had this many attempts
	// since the server started, so that time in which the server was down is not enough.
	giveUpAge   = 24 * time.Hour
	minAttempts = 6
	// A body over this size is held in memory only by one of its receiver's few large requests.
	smallBodyBytes = 16 << 10
)

var errQueueEmpty = errors.New("no notification is waiting")

// A refusal is a failure that another attempt would not mend.
type refusal struct{ error }

// A request is a notification as its webhook is sent it. With no body, the webhook has no use for it.
type request struct {
	taskstore.Notification
	contentType string
	body        []byte
}

// deliverFirst makes one attempt at the first notification of a queue. It returns nil if that has left the queue.
func (s *Sender) deliverFirst(ctx context.Context, to *receiver, config taskstore.PushConfig, attempt int) error {
	r, err := s.prepare(ctx, to.key.owner, config)
	if len(r.body) > smallBodyBytes {
		if id := r.ID; !to.large.TryAcquire(1) {
			if err := s.awaitRoom(ctx, to); err != nil {
				return err
			}
			r, err = s.prepare(ctx, to.key.owner, config)    // so that the first copy is not kept during the wait
			if err == nil && s.shared != nil && r.ID != id { // another server has replaced the config
				err = errNoAttempt
			}
		}
		defer to.large.Release(1)
	}
	if err != nil {
		return err
	}

	if r.Kind == taskstore.KindOverflow {
		err = refusal{errors.New("its webhook fell too far behind")}
	} else if r.body != nil {
		err = s.post(ctx, &config.PushConfig, r)
	}
	if err != nil {
		_, refused := errors.AsType[refusal](err)
		if expired := attempt >= minAttempts && time.Since(r.Created) >= giveUpAge; !refused && !expired || ctx.Err() != nil {
			return err
		}
		s.report(fmt.Errorf("task %s: a push notification was given up: %w", config.TaskID, err))
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), postTimeout)
	defer cancel()
	return s.store.Dequeue(ctx, config.TaskID, r.Notification, err != nil)
}

// prepare reads the first notification of a queue.
func (s *Sender) prepare(ctx context.Context, owner string, config taskstore.PushConfig) (request, error) {
	if err := s.preparing.Acquire(ctx, 1); err != nil {
		return request{}, err
	}
	defer s.preparing.Release(1)
	first, more, err := s.store.NextNotification(ctx, config.TaskID, config.ID)
	switch {
	case errors.Is(err, taskstore.ErrNotFound):
		return request{}, errQueueEmpty
	case err != nil:
		return request{}, err
	case config.Version != a2av0.Version:
		return request{first, "application/a2a+json", first.Body}, nil
	case first.Body == nil, first.Kind == taskstore.KindArtifact, first.Kind == taskstore.KindProgress && more:
		return request{Notification: first}, nil // 0.3 is sent the whole task each time, so a later status does for these
	}
	body, err := s.wholeTask(ctx, owner, first)
	return request{first, "application/json", body}, err
}

// wholeTask is the body for 0.3: the task as it is now, with the status that the notification reports.
func (s *Sender) wholeTask(ctx context.Context, owner string, n taskstore.Notification) ([]byte, error) {
	var stored a2a.StreamResponse
	if err := parts.Unmarshal(n.Body, &stored); err != nil {
		return nil, err
	}
	then, _ := stored.Event.(*a2a.Task)
	if update, ok := stored.Event.(*a2a.TaskStatusUpdateEvent); ok {
		then = &a2a.Task{ID: update.TaskID, ContextID: update.ContextID, Status: update.Status}
	}
	task, err := s.store.Get(ctx, owner, then.ID, taskstore.View{})
	switch {
	case errors.Is(err, taskstore.ErrNotFound): // a store in memory has forgotten it
		task = then
	case err != nil:
		return nil, err
	case n.Kind != taskstore.KindEnding: // the task has its ending still, and not cut to the size of an event
		task.Status = then.Status
	}
	return parts.Marshal(a2av0.FromV1Task(task))
}

// post returns errors that name the host only: a webhook's path is often a secret.
func (s *Sender) post(ctx context.Context, config *a2a.PushConfig, r request) error {
	if s.CheckURL(config.URL) != nil { // the next start may list it again
		return fmt.Errorf("%s is not in A2A_PUSH_HOSTS", hostOf(config))
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, config.URL, bytes.NewReader(r.body))
	if err != nil {
		return refusal{errors.New("its URL is unusable")}
	}
	req.Header.Set("Content-Type", r.contentType)
	req.Header.Set("X-A2A-Notification-Id", r.ID)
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
		return refusal{err}
	}
	return err
}
