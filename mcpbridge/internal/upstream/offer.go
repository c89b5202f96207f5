package upstream

import (
	"context"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/shared/options"
)

// Offer returns what the card lets a caller choose, and whether the agent takes options at all.
func (c *Card) Offer() (options.Offer, bool) {
	return options.Offered(&a2a.AgentCard{Capabilities: c.Capabilities})
}

// Rediscover is Endpoint with no card from the cache, however young.
func (a *Agent) Rediscover(ctx context.Context) (*Endpoint, error) {
	a.endpoint.Store(nil)
	return a.FreshEndpoint(ctx)
}
