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

// linkLifetime is short because a card can change while its agent runs.
const linkLifetime = time.Minute

// Link is a discovered way to an agent.
type Link struct {
	Card *Card
	// Interface is the entry of the card that is in use, its version reduced
	// to "1.0" or "0.3".
	Interface a2a.AgentInterface

	client *a2aclient.Client
}

// A discovery is one search for the card, shared by all who need it. The other
// fields are set when done is closed.
type discovery struct {
	done  chan struct{}
	link  *Link
	err   error
	ended time.Time
}

func (d *discovery) stale(lifetime func(*Card) time.Duration) bool {
	select {
	case <-d.done:
		return d.err != nil || time.Since(d.ended) >= lifetime(d.link.Card)
	default:
		return false
	}
}

// Link returns the way to the agent, discovering it if need be. The end of ctx
// ends this caller's wait, not the discovery. Every error is Unreachable.
func (a *Agent) Link(ctx context.Context) (*Link, error) {
	return a.link(ctx, func(*Card) time.Duration { return linkLifetime })
}

// FreshLink is Link for a caller who will show the card: it is no older than its
// agent allows. Link does not heed that, or each poll might cost a card as well.
func (a *Agent) FreshLink(ctx context.Context) (*Link, error) {
	return a.link(ctx, func(card *Card) time.Duration { return card.lifetime })
}

func (a *Agent) link(ctx context.Context, lifetime func(*Card) time.Duration) (*Link, error) {
	a.mu.Lock()
	if a.discovery == nil || a.discovery.stale(lifetime) {
		a.discovery = a.startDiscovery()
	}
	current := a.discovery
	a.mu.Unlock()

	select {
	case <-current.done:
		return current.link, current.err
	case <-ctx.Done():
		return nil, &faultError{Unreachable, fmt.Errorf("no card yet from %s: %w", shown(a.target.URL), context.Cause(ctx))}
	}
}

func (a *Agent) startDiscovery() *discovery {
	d := &discovery{done: make(chan struct{})}
	a.directory.discoveries.Go(func() {
		defer close(d.done)
		limit := a.directory.opts.DiscoveryTimeout
		ctx, cancel := context.WithTimeout(a.directory.life, limit)
		defer cancel()
		link, err := a.discover(ctx)
		if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
			err = fmt.Errorf("no card from %s within %s (MCP_DISCOVERY_TIMEOUT_MS)", shown(a.target.URL), limit)
		}
		if err != nil {
			d.err = &faultError{Unreachable, err}
		}
		d.link, d.ended = link, time.Now()
	})
	return d
}

// forget drops a link that failed, unless a newer one has taken its place.
func (a *Agent) forget(link *Link) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.discovery == nil {
		return
	}
	select {
	case <-a.discovery.done:
		if a.discovery.link == link {
			a.discovery = nil
		}
	default:
	}
}

func (a *Agent) discover(ctx context.Context) (*Link, error) {
	card, err := findCard(ctx, a.httpClient(""), a.target.URL)
	if err != nil {
		return nil, err
	}
	chosen, address, err := choose(card.interfaces, a.target)
	if err != nil {
		return nil, err
	}
	transport, err := a.transport(chosen, address)
	if err != nil {
		return nil, err
	}
	factory := a2aclient.TransportFactoryFn(func(context.Context, *a2a.AgentCard, *a2a.AgentInterface) (a2aclient.Transport, error) {
		return transport, nil
	})
	client, err := a2aclient.NewFromEndpoints(ctx, []*a2a.AgentInterface{&chosen},
		a2aclient.WithDefaultsDisabled(),
		a2aclient.WithCompatTransport(chosen.ProtocolVersion, chosen.ProtocolBinding, factory))
	if err != nil {
		return nil, err
	}
	return &Link{Card: card, Interface: chosen, client: client}, nil
}

// transport is the table of two protocol generations by three bindings.
func (a *Agent) transport(chosen a2a.AgentInterface, address *url.URL) (a2aclient.Transport, error) {
	old := chosen.ProtocolVersion == a2av0.Version
	client := a.httpClient(chosen.ProtocolBinding)
	switch binding := chosen.ProtocolBinding; {
	case binding == a2a.TransportProtocolGRPC:
		return a.grpc.transport(a.target, address, old)
	case binding == a2a.TransportProtocolHTTPJSON && old:
		return a2av0.NewRESTTransport(a2av0.RESTTransportConfig{URL: address.String(), Client: client})
	case binding == a2a.TransportProtocolHTTPJSON:
		return a2aclient.NewRESTTransport(address, client), nil
	case old:
		return a2av0.NewJSONRPCTransport(a2av0.JSONRPCTransportConfig{URL: address.String(), Client: client}), nil
	default:
		return a2aclient.NewJSONRPCTransport(address.String(), client), nil
	}
}

// choose picks among a card's interfaces: one that the token may go to before
// one that it may not, then 1.0 before 0.3, then one that carries files
// faithfully, then the card's own order.
func choose(offered []a2a.AgentInterface, target Target) (a2a.AgentInterface, *url.URL, error) {
	var (
		best        a2a.AgentInterface
		bestAddress *url.URL
		bestScore   = -1
		unusable    []string
	)
	for _, offer := range offered {
		usable, address := normalize(offer, target.URL)
		if address == nil {
			unusable = append(unusable, fmt.Sprintf("%.20s %.20s at %.200q", offer.ProtocolBinding, offer.ProtocolVersion, offer.URL))
			continue
		}
		score := 0
		if target.Token != "" && origin(address) == origin(target.URL) {
			score += 4
		}
		if usable.ProtocolVersion == a2a.Version {
			score += 2
		}
		if !garblesFiles(usable) {
			score++
		}
		if score > bestScore {
			best, bestAddress, bestScore = usable, address, score
		}
	}
	if bestAddress == nil {
		return best, nil, fmt.Errorf("the card offers only %s; the bridge speaks A2A 1.0 and 0.3 over JSONRPC, HTTP+JSON and GRPC",
			strings.Join(unusable[:min(len(unusable), 6)], ", "))
	}
	return best, bestAddress, nil
}

// garblesFiles reports whether SDKs disagree on a file's bytes. On the two 0.3
// bindings that derive from protobuf, a2a-go encodes them in base64 once more
// than @a2a-js/sdk does, and nothing tells which kind a peer is.
func garblesFiles(offer a2a.AgentInterface) bool {
	return offer.ProtocolVersion == a2av0.Version && offer.ProtocolBinding != a2a.TransportProtocolJSONRPC
}

// GarblesFiles reports whether the agent may misread the bytes of a file.
func (l *Link) GarblesFiles() bool { return garblesFiles(l.Interface) }

var bindings = []a2a.TransportProtocol{a2a.TransportProtocolJSONRPC, a2a.TransportProtocolHTTPJSON, a2a.TransportProtocolGRPC}

// normalize returns an interface as the SDK spells it, and its address. The
// address is nil if the bridge cannot speak to it.
func normalize(offer a2a.AgentInterface, configured *url.URL) (a2a.AgentInterface, *url.URL) {
	switch major, _, _ := strings.Cut(string(offer.ProtocolVersion), "."); major {
	case "1", "":
		offer.ProtocolVersion = a2a.Version
	case "0":
		offer.ProtocolVersion = a2av0.Version
	default:
		return offer, nil
	}
	offer.ProtocolBinding = a2a.TransportProtocol(strings.ToUpper(string(offer.ProtocolBinding)))
	if !slices.Contains(bindings, offer.ProtocolBinding) {
		return offer, nil
	}
	raw := offer.URL
	if offer.ProtocolBinding == a2a.TransportProtocolGRPC && !strings.Contains(raw, "://") {
		// A bare host:port uses TLS if the card came by TLS.
		raw = configured.Scheme + "://" + raw
	}
	address, err := configured.Parse(raw)
	if err != nil || address.Hostname() == "" || address.Scheme != "http" && address.Scheme != "https" {
		return offer, nil
	}
	return offer, address
}
