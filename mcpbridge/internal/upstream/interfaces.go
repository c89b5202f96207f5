package upstream

import (
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"

	"github.com/ambassy/ambassy/shared/listen"
)

// bindings are those that the bridge speaks. On the other two of 0.3, a2a-go
// encodes a file in base64 once more than @a2a-js/sdk does, and nothing tells
// which kind an agent is.
var bindings = map[a2a.ProtocolVersion][]a2a.TransportProtocol{
	a2a.Version:   {a2a.TransportProtocolJSONRPC, a2a.TransportProtocolHTTPJSON, a2a.TransportProtocolGRPC},
	a2av0.Version: {a2a.TransportProtocolJSONRPC},
}

var otherVersion = map[a2a.ProtocolVersion]a2a.ProtocolVersion{a2a.Version: a2av0.Version, a2av0.Version: a2a.Version}

// maxInterfaces bounds the requests that one call may cost.
const maxInterfaces = 6

// endpointsOf orders a card's interfaces: one that the secrets may go to before
// one that they may not, then 1.0 before 0.3, then the card's own order. Last
// comes each JSON-RPC address in the version that the card does not claim for it.
func (t Target) endpointsOf(card *Card) (all []*Endpoint, err error) {
	var (
		offered  []*Endpoint
		unusable []string
	)
	for _, offer := range card.SupportedInterfaces {
		addresses := addressesOf(offer, t.URL)
		if addresses == nil || !slices.Contains(bindings[offer.ProtocolVersion], offer.ProtocolBinding) {
			unusable = append(unusable, fmt.Sprintf("%.20s %.20s at %.200q", offer.ProtocolBinding, offer.ProtocolVersion, offer.URL))
			continue
		}
		for _, address := range addresses {
			offered = append(offered, &Endpoint{Card: card, Interface: offer, address: address})
		}
	}
	if offered == nil {
		return nil, fmt.Errorf("the card offers only %s; the bridge speaks A2A 1.0 over JSONRPC, HTTP+JSON and GRPC, "+
			"and 0.3 over JSONRPC alone, because the other bindings of 0.3 garble files", strings.Join(unusable[:min(len(unusable), maxInterfaces)], ", "))
	}
	rank := func(e *Endpoint) (rank int) {
		if len(t.headersFor(e.address)) > 0 {
			rank += 2
		}
		if e.Interface.ProtocolVersion == a2a.Version {
			rank++
		}
		return rank
	}
	slices.SortStableFunc(offered, func(x, y *Endpoint) int { return rank(y) - rank(x) })
	offered = offered[:min(len(offered), maxInterfaces)]
	for _, e := range offered {
		if e.Interface.ProtocolBinding == a2a.TransportProtocolJSONRPC {
			other := *e
			other.Interface.ProtocolVersion = otherVersion[e.Interface.ProtocolVersion]
			offered = append(offered, &other)
		}
	}
	for i, e := range offered {
		// An agent has one gRPC connection, and none that it will hardly use.
		spare := i > 0 && e.Interface.ProtocolBinding == a2a.TransportProtocolGRPC
		if !spare && !slices.ContainsFunc(all, e.same) {
			all = append(all, e)
		}
	}
	return all, nil
}

func (e *Endpoint) same(other *Endpoint) bool {
	return e.Interface.ProtocolVersion == other.Interface.ProtocolVersion && e.Interface.ProtocolBinding == other.Interface.ProtocolBinding &&
		e.address.String() == other.address.String()
}

var hostAndPort = regexp.MustCompile(`^([\w.-]+|\[[\w:.]+\]):\d+(/|$)`)

// addressesOf returns where an interface may be, likeliest first, or nil if its URL is of no use.
func addressesOf(offer a2a.AgentInterface, configured *url.URL) []*url.URL {
	raw, grpc := offer.URL, offer.ProtocolBinding == a2a.TransportProtocolGRPC
	// Python's f"http://{host}:{port}" leaves an IPv6 wildcard without its brackets.
	raw = strings.Replace(raw, "//:::", "//[::]:", 1)
	if !strings.Contains(raw, "://") && (grpc || hostAndPort.MatchString(raw)) {
		raw = configured.Scheme + "://" + raw // it uses TLS if the card came by TLS
	}
	base := baseOf(configured)
	named, err := base.Parse(raw)
	if err != nil || named.Host == "" || named.Scheme != "http" && named.Scheme != "https" {
		return nil
	}
	ip, _ := netip.ParseAddr(named.Hostname())
	wildcard, loopback := named.Hostname() == "" || ip.IsUnspecified(), listen.Loopback(strings.ToLower(named.Hostname()))
	if !wildcard && !loopback || strings.EqualFold(named.Hostname(), configured.Hostname()) {
		return []*url.URL{named}
	}

	// The card names where its agent listens, as the agent sees it. The configured host stands in.
	samePort := *named
	_, port, _ := net.SplitHostPort(strings.TrimPrefix(origin(named), named.Scheme+"://"))
	samePort.Host = net.JoinHostPort(configured.Hostname(), port)
	switch {
	case loopback && listen.Loopback(configured.Hostname()):
		return []*url.URL{named, &samePort}
	case grpc || origin(&samePort) == origin(configured):
		return []*url.URL{&samePort}
	}
	// Behind a proxy or a mapped port, the card's port may be another agent's. So the address that served the card comes first.
	mapped := *named
	mapped.Scheme, mapped.Host = base.Scheme, base.Host
	if !strings.HasPrefix(named.Path+"/", base.Path) {
		mapped.Path, mapped.RawPath = base.Path+strings.TrimPrefix(named.Path, "/"), ""
	}
	if configured.Scheme == "https" && named.Scheme == "http" {
		return []*url.URL{&mapped}
	}
	return []*url.URL{&mapped, &samePort}
}

// baseOf is the folder that an agent's URL stands for, also if that names its card.
func baseOf(configured *url.URL) *url.URL {
	folder := configured.Path
	if strings.HasSuffix(folder, ".json") {
		folder = strings.TrimSuffix(path.Dir(folder), "/.well-known")
	}
	return &url.URL{Scheme: configured.Scheme, Host: configured.Host, Path: strings.TrimSuffix(folder, "/") + "/"}
}
