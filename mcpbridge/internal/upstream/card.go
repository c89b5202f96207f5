package upstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/mcpbridge/internal/dialect"
)

const maxCardBytes = 1 << 20

// Card is an Agent Card of any version.
type Card struct {
	dialect.Card

	fetched time.Time
	maxAge  time.Duration
}

// errNoCard marks an address that answered, but not with a card.
var errNoCard = errors.New("no Agent Card")

// findCard returns the first card that it finds. If there is none, it reports
// a denial, or else on the first address, which is the likeliest.
func (a *Agent) findCard(ctx context.Context) (*Card, error) {
	configured := a.target.URL
	addresses := []*url.URL{
		configured.JoinPath(".well-known/agent-card.json"),
		configured.JoinPath(".well-known/agent.json"), // its name before A2A 0.3
	}
	if strings.HasSuffix(configured.Path, ".json") {
		addresses = []*url.URL{configured}
	} else if strings.Trim(configured.Path, "/") != "" {
		addresses = append(addresses, configured)
	}
	var first, denied error
	for _, address := range addresses {
		switch card, err := a.fetchCard(ctx, address); {
		case errors.Is(err, errDenied): // a guard may spare only the name that its author knew
			denied = cmp.Or(denied, err)
		case errors.Is(err, errNoCard):
			first = cmp.Or(first, err)
		default:
			return card, err
		}
	}
	return nil, cmp.Or(denied, first)
}

func (a *Agent) fetchCard(ctx context.Context, address *url.URL) (*Card, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", "application/json")
	request.Header.Set(a2a.SvcParamVersion, string(a2a.Version))
	noCard := func(why any) error {
		return fmt.Errorf("%w at %s (%v); check the agent's URL", errNoCard, redact(address), why)
	}
	response, err := a.do(request, "")
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		if _, err := a.turnedAway(response); err != nil {
			return nil, err
		}
		return nil, noCard("HTTP " + response.Status)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxCardBytes+1))
	if err != nil {
		return nil, fmt.Errorf("reading the card at %s: %w", redact(address), err)
	}
	if len(body) > maxCardBytes {
		return nil, noCard("the answer is over 1 MiB")
	}
	card, err := dialect.ReadCard(body)
	if err != nil {
		return nil, noCard(err)
	}
	return &Card{*card, time.Now(), maxAgeOf(response.Header)}, nil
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
