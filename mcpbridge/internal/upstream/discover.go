package upstream

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
)

// maxCardAge is short because a card can change while its agent runs.
const maxCardAge = time.Minute

// Endpoint is an agent's card, and the interface of it that the bridge uses.
type Endpoint struct {
	Card      *Card
	Interface a2a.AgentInterface // its version is "1.0" or "0.3"

	address *url.URL
	client  *a2aclient.Client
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
	card, err := findCard(ctx, a.httpClient(""), a.target.URL)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return nil, fmt.Errorf("no card from %s within %s (MCP_DISCOVERY_TIMEOUT_MS)", redact(a.target.URL), a.opts.DiscoveryTimeout)
	} else if err != nil {
		return nil, err
	}
	e, err := a.choose(card)
	if err != nil {
		return nil, err
	}
	factory := a2aclient.TransportFactoryFn(func(context.Context, *a2a.AgentCard, *a2a.AgentInterface) (a2aclient.Transport, error) {
		return a.transport(e)
	})
	e.client, err = a2aclient.NewFromEndpoints(ctx, []*a2a.AgentInterface{&e.Interface},
		a2aclient.WithDefaultsDisabled(),
		a2aclient.WithCompatTransport(e.Interface.ProtocolVersion, e.Interface.ProtocolBinding, factory))
	if err != nil {
		return nil, err
	}
	return e, nil
}

// bindings are those that the bridge speaks. On the other two of 0.3, a2a-go
// encodes a file in base64 once more than @a2a-js/sdk does, and nothing tells
// which kind an agent is.
var bindings = map[a2a.ProtocolVersion][]a2a.TransportProtocol{
	a2a.Version:   {a2a.TransportProtocolJSONRPC, a2a.TransportProtocolHTTPJSON, a2a.TransportProtocolGRPC},
	a2av0.Version: {a2a.TransportProtocolJSONRPC},
}

func (a *Agent) transport(e *Endpoint) (a2aclient.Transport, error) {
	switch binding := e.Interface.ProtocolBinding; {
	case binding == a2a.TransportProtocolGRPC:
		return a.grpc.transport(a.target, e.address)
	case binding == a2a.TransportProtocolHTTPJSON:
		return a2aclient.NewRESTTransport(e.address, a.httpClient(binding)), nil
	case e.Interface.ProtocolVersion == a2av0.Version:
		return a2av0.NewJSONRPCTransport(a2av0.JSONRPCTransportConfig{URL: e.address.String(), Client: a.httpClient(binding)}), nil
	default:
		return a2aclient.NewJSONRPCTransport(e.address.String(), a.httpClient(binding)), nil
	}
}

// choose picks among a card's interfaces: one that the token may go to before
// one that it may not, then 1.0 before 0.3, then the card's own order.
func (a *Agent) choose(card *Card) (*Endpoint, error) {
	var (
		usable   []*Endpoint
		unusable []string
	)
	for _, offer := range card.SupportedInterfaces {
		if normal, address := normalize(offer, a.target.URL); address != nil {
			usable = append(usable, &Endpoint{Card: card, Interface: normal, address: address})
		} else {
			unusable = append(unusable, fmt.Sprintf("%.20s %.20s at %.200q", offer.ProtocolBinding, offer.ProtocolVersion, offer.URL))
		}
	}
	if usable == nil {
		return nil, fmt.Errorf("the card offers only %s; the bridge speaks A2A 1.0 over JSONRPC, HTTP+JSON and GRPC, "+
			"and 0.3 over JSONRPC alone, because the other bindings of 0.3 garble files", strings.Join(unusable[:min(len(unusable), 6)], ", "))
	}
	rank := func(e *Endpoint) (rank int) {
		if a.target.authorization(e.address) != "" {
			rank += 2
		}
		if e.Interface.ProtocolVersion == a2a.Version {
			rank++
		}
		return rank
	}
	return slices.MaxFunc(usable, func(x, y *Endpoint) int { return rank(x) - rank(y) }), nil
}

// majorVersions gives the SDK's name for each generation of the protocol.
var majorVersions = map[string]a2a.ProtocolVersion{"": a2a.Version, "1": a2a.Version, "0": a2av0.Version}

// normalize returns an interface as the SDK spells it, and its address. The
// address is nil if the bridge cannot speak to it.
func normalize(offer a2a.AgentInterface, configured *url.URL) (a2a.AgentInterface, *url.URL) {
	major, _, _ := strings.Cut(string(offer.ProtocolVersion), ".")
	offer.ProtocolVersion = majorVersions[major]
	offer.ProtocolBinding = a2a.TransportProtocol(strings.ToUpper(string(offer.ProtocolBinding)))
	raw := offer.URL
	if offer.ProtocolBinding == a2a.TransportProtocolGRPC && !strings.Contains(raw, "://") {
		// A bare host:port uses TLS if the card came by TLS.
		raw = configured.Scheme + "://" + raw
	}
	address, err := configured.Parse(raw)
	if err != nil || address.Hostname() == "" || address.Scheme != "http" && address.Scheme != "https" ||
		!slices.Contains(bindings[offer.ProtocolVersion], offer.ProtocolBinding) {
		return offer, nil
	}
	return offer, address
}
