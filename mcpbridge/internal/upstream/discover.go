package upstream

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// maxCardAge is short because a card can change while its agent runs.
const maxCardAge = time.Minute

// Endpoint is an agent's card, and the interface of it that the bridge uses.
type Endpoint struct {
	Card      *Card
	Interface a2a.AgentInterface // its version is "1.0" or "0.3"

	address *url.URL
	client  client
	all     []*Endpoint // of this card, best first
}

// Endpoint discovers the agent if need be. The end of ctx ends this caller's
// wait, not the discovery, which others may share. Every error is Unreachable.
func (a *Agent) Endpoint(ctx context.Context) (*Endpoint, error) {
	if known := a.endpoint.Load(); known != nil && time.Since(known.Card.fetched) < maxCardAge {
		return known, nil
	}
	return a.FreshEndpoint(ctx)
}

// FreshEndpoint is for a caller who will show the card: it is no older than its
// agent allows. Endpoint does not heed that, or each poll might cost a card as well.
func (a *Agent) FreshEndpoint(ctx context.Context) (*Endpoint, error) {
	discovery := a.discovery.DoChan("", func() (any, error) {
		if known := a.endpoint.Load(); known != nil && time.Since(known.Card.fetched) < known.Card.maxAge {
			return known, nil
		}
		endpoint, err := a.discoverOrStart(context.WithoutCancel(ctx))
		a.endpoint.Store(endpoint)
		return endpoint, err
	})
	select {
	case found := <-discovery:
		if found.Err != nil {
			return nil, a.failed(ctx, faultf(Unreachable, "%w", plain(found.Err)))
		}
		return found.Val.(*Endpoint), nil
	case <-ctx.Done():
		return nil, faultf(Unreachable, "no card yet from %s: %w", redact(a.target.URL), context.Cause(ctx))
	}
}

func (a *Agent) discover(ctx context.Context) (*Endpoint, error) {
	ctx, cancel := context.WithTimeout(ctx, a.opts.DiscoveryTimeout)
	defer cancel()
	defer context.AfterFunc(a.lifetime, cancel)()
	card, err := a.findCard(ctx)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return nil, fmt.Errorf("no card from %s within %s (MCP_DISCOVERY_TIMEOUT_MS)", redact(a.target.URL), a.opts.DiscoveryTimeout)
	} else if err != nil {
		return nil, err
	}
	all, err := a.target.endpointsOf(card)
	if err != nil {
		return nil, err
	}
	for _, e := range all {
		e.all, e.client = all, httpClient{a, e}
		if e.Interface.ProtocolBinding == a2a.TransportProtocolGRPC {
			if e.client, err = a.newGRPCClient(ctx, e); err != nil {
				return nil, err
			}
		}
		e.client = a.traced(e)
	}
	return a.learnt.recall(all), nil
}
