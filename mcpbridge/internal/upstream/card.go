package upstream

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
	"strconv"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
)

const maxCardBytes = 1 << 20

// Card is an Agent Card of either protocol generation.
type Card struct {
	Name, Description, Version string
	Capabilities               struct{ Streaming bool }
	SupportedInterfaces        []a2a.AgentInterface
	// JSON is the whole card as the agent sent it, compacted.
	JSON json.RawMessage `json:"-"`

	fetched time.Time
	maxAge  time.Duration
}

// parseCard reads only what the bridge acts on. The SDK's parser finds no
// interface in a 0.3 card that leaves preferredTransport to its default, and
// one odd security scheme would cost the whole card.
func parseCard(body []byte) (*Card, error) {
	var wire struct {
		Card
		// A2A 0.3
		URL                  string
		ProtocolVersion      a2a.ProtocolVersion
		PreferredTransport   a2a.TransportProtocol
		AdditionalInterfaces []struct {
			URL       string
			Transport a2a.TransportProtocol
		}
	}
	if err := json.Unmarshal(body, &wire); err != nil {
		return nil, err
	}
	card := &wire.Card
	if len(card.SupportedInterfaces) == 0 && wire.URL != "" {
		version := cmp.Or(wire.ProtocolVersion, a2av0.Version)
		binding := cmp.Or(wire.PreferredTransport, a2a.TransportProtocolJSONRPC)
		card.SupportedInterfaces = []a2a.AgentInterface{{URL: wire.URL, ProtocolBinding: binding, ProtocolVersion: version}}
		for _, more := range wire.AdditionalInterfaces {
			card.SupportedInterfaces = append(card.SupportedInterfaces, a2a.AgentInterface{URL: more.URL, ProtocolBinding: more.Transport, ProtocolVersion: version})
		}
	}
	if len(card.SupportedInterfaces) == 0 {
		return nil, errors.New("it names no interface")
	}
	var compact bytes.Buffer
	if err := json.Compact(&compact, bytes.ToValidUTF8(body, []byte("\uFFFD"))); err != nil {
		return nil, err
	}
	card.JSON = compact.Bytes()
	return card, nil
}

// errNoCard marks an address that answered, but not with a card.
var errNoCard = errors.New("no Agent Card")

// findCard returns the first card that it finds. If there is none, it reports
// on the first address, which is the likeliest.
func findCard(ctx context.Context, client *http.Client, configured *url.URL) (*Card, error) {
	addresses := []*url.URL{
		configured.JoinPath(".well-known/agent-card.json"),
		configured.JoinPath(".well-known/agent.json"), // its name before A2A 0.3
	}
	if strings.HasSuffix(configured.Path, ".json") {
		addresses = []*url.URL{configured}
	} else if strings.Trim(configured.Path, "/") != "" {
		addresses = append(addresses, configured)
	}
	var first error
	for _, address := range addresses {
		card, err := fetchCard(ctx, client, address)
		if !errors.Is(err, errNoCard) {
			return card, err
		}
		first = cmp.Or(first, err)
	}
	return nil, first
}

func fetchCard(ctx context.Context, client *http.Client, address *url.URL) (*Card, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", "application/json")
	request.Header.Set(a2a.SvcParamVersion, string(a2a.Version))
	noCard := func(why any) error {
		return fmt.Errorf("%w at %s (%v); check the agent's URL", errNoCard, redact(address), why)
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, noCard("HTTP " + response.Status)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxCardBytes+1))
	if err != nil {
		return nil, fmt.Errorf("reading the card at %s: %w", redact(address), err)
	}
	if len(body) > maxCardBytes {
		return nil, noCard("the answer is over 1 MiB")
	}
	card, err := parseCard(body)
	if err != nil {
		return nil, noCard(err)
	}
	card.fetched, card.maxAge = time.Now(), maxAgeOf(response.Header)
	return card, nil
}

// maxAgeOf is how long Cache-Control lets a card be kept, up to maxCardAge.
func maxAgeOf(header http.Header) time.Duration {
	maxAge := maxCardAge
	for directive := range strings.SplitSeq(strings.Join(header.Values("Cache-Control"), ","), ",") {
		switch name, value, _ := strings.Cut(strings.ToLower(strings.TrimSpace(directive)), "="); name {
		case "no-cache", "no-store":
			return 0
		case "max-age":
			if seconds, err := strconv.ParseUint(value, 10, 32); err == nil {
				maxAge = min(maxAge, time.Duration(seconds)*time.Second)
			}
		}
	}
	return maxAge
}
