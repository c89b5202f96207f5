package a2aserver

import (
	"context"
	"time"

	"github.com/ambassy/ambassy/shared/taskstore"
)

// Deliver makes one attempt, of half a minute at most, at the first notification of a webhook. A member with
// [Options.Forward] sends none by itself: its program calls Deliver, at one server at a time for each config,
// until the queue is empty. If retryIn is not zero, the webhook has failed, and the next attempt is due after that time.
// attempt counts from 1 for each notification. An error is the server's own, and counts as no attempt.
func (m *Member) Deliver(ctx context.Context, webhook taskstore.Webhook, attempt int) (retryIn time.Duration, err error) {
	open, err := m.manager()
	if err != nil {
		return 0, err
	}
	return open.Push.Deliver(ctx, webhook, attempt)
}
