// Package upstream is the bridge's A2A client. It finds an agent's card, picks
// a protocol version and a binding, keeps the agent's secrets on the agent's
// origin, and says of each failure whether the request can have arrived.
package upstream

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/ambassy/ambassy/shared/config"
	"github.com/ambassy/ambassy/shared/localtoken"
)

// DefaultAlias names the agent that a call without an alias goes to.
const DefaultAlias = "default"

// Target is an agent as the operator configured it.
type Target struct {
	Alias string
	// Also is a second alias, if the agent has one. Results show the first.
	Also  string
	URL   *url.URL // the agent's base, or its card
	Token string   // sent to the origin of URL and nowhere else
	// TokenCommand, if set, gives the token.
	TokenCommand *TokenCommand
	// Headers go where Token goes.
	Headers map[string]config.Secret
	// TokenSetting is where the token is set, for error messages.
	TokenSetting string
	// TokenFolder stands in for Token if URL leads to an acpbridge that made its own.
	TokenFolder localtoken.Folder
	// Startable says that Options.Start starts this agent.
	Startable bool
}

// Options name the agents and bound the waits for them.
type Options struct {
	Targets          []Target
	DiscoveryTimeout time.Duration
	RequestTimeout   time.Duration // for an answer, or for the first event of a stream
	// Transport carries HTTP requests. Nil means a pool of real connections.
	Transport *http.Transport
	// Start returns once the agent listens at a host:port where none did.
	Start func(ctx context.Context, address string) error
}

// Agents are the configured agents, sorted by alias.
type Agents []*Agent

// New contacts no agent. The end of lifetime ends the searches for cards, which
// outlive the calls that start them.
func New(lifetime context.Context, opts Options) (agents Agents) {
	opts.Transport = cmp.Or(opts.Transport, newTransport())
	for _, target := range opts.Targets {
		agents = append(agents, &Agent{Alias: target.Alias, target: target, opts: opts, lifetime: lifetime})
	}
	slices.SortFunc(agents, func(a, b *Agent) int { return strings.Compare(a.Alias, b.Alias) })
	return agents
}

// Aliases returns every alias.
func (agents Agents) Aliases() (aliases []string) {
	for _, agent := range agents {
		aliases = append(aliases, agent.Alias)
	}
	return aliases
}

// Lookup finds an agent, in any case of letters. No alias means the only agent, or else DefaultAlias.
func (agents Agents) Lookup(alias string) (*Agent, error) {
	if alias == "" && len(agents) == 1 {
		return agents[0], nil
	}
	wanted := cmp.Or(alias, DefaultAlias)
	at := slices.IndexFunc(agents, func(a *Agent) bool { return a.Alias == wanted })
	if at < 0 {
		at = slices.IndexFunc(agents, func(a *Agent) bool {
			return strings.EqualFold(a.Alias, wanted) || strings.EqualFold(a.target.Also, wanted)
		})
	}
	if at >= 0 {
		return agents[at], nil
	}
	known := strings.Join(agents.Aliases(), ", ")
	if alias == "" {
		return nil, fmt.Errorf("there are several agents, so name one of: %s", known)
	}
	return nil, fmt.Errorf("unknown agent %.80q; the known agents are: %s", alias, known)
}

// Close drops all connections. No call may be in flight.
func (agents Agents) Close() {
	for _, agent := range agents {
		agent.grpc.close()
		agent.opts.Transport.CloseIdleConnections()
	}
}
