package push

import (
	"context"
	"errors"
	"time"

	"github.com/ambassy/ambassy/shared/taskstore"
)

// This file is for servers that share a store. Their program chooses which of them delivers, and when.

var errNoAttempt = errors.New("the webhook has not been asked")

// Share has the sender deliver only in [Sender.Deliver], and count the webhooks of all servers. Call it first.
func (s *Sender) Share(store taskstore.Shared) { s.shared = store }

// Deliver is a2aserver.Member.Deliver.
func (s *Sender) Deliver(ctx context.Context, w taskstore.Webhook, attempt int) (retryIn time.Duration, _ error) {
	s.mu.Lock()
	to := s.useReceiver(receiverKey{w.Owner, w.Config.Host()})
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.leaveReceiver(to)
	}()
	switch err := s.deliverFirst(ctx, to, w.Config, attempt); {
	case err == nil, errors.Is(err, errQueueEmpty), errors.Is(err, errNoAttempt):
		return 0, nil
	case ctx.Err() != nil, errors.Is(err, taskstore.ErrUnavailable):
		return 0, err
	case attempt == minAttempts:
		s.reportDelay(w.Config.TaskID, err)
	}
	return pauseAfter(attempt), nil
}

// awaitRoom waits until a receiver may have one more large request. In Deliver it leaves time for that request.
func (s *Sender) awaitRoom(ctx context.Context, at *receiver) error {
	if s.shared == nil {
		return at.large.Acquire(ctx, 1)
	}
	ctx, cancel := context.WithTimeout(ctx, postTimeout)
	defer cancel()
	if at.large.Acquire(ctx, 1) != nil {
		return errNoAttempt
	}
	return nil
}
