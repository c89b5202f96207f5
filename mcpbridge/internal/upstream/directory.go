// Package upstream is the bridge's A2A client. It finds an agent's card, picks
// a protocol version and a binding, keeps the agent's token on the agent's
// origin, and says of each failure whether the request can have arrived.
package upstream

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"
)

// DefaultAlias names the agent that a call without an alias goes to.
const DefaultAlias = "default"

// Target is an agent as the operator configured it.
type Target struct {
	Alias string
	URL   *url.URL // the agent's base, or its card
	Token string   // sent to the origin of URL and nowhere else
	// TokenSetting is where the token is set, for error messages.
	TokenSetting string
}

// Options are what all agents of a Directory share.
type Options struct {
	DiscoveryTimeout time.Duration
	// Transport carries HTTP requests. Nil means a pool of real connections.
	Transport *http.Transport
}

// Directory holds the configured agents. Making one contacts none of them.
type Directory struct {
	agents []*Agent
	opts   Options

	life        context.Context // bounds discoveries, which belong to no caller
	end         context.CancelFunc
	discoveries sync.WaitGroup
}

// NewDirectory returns a directory of at least one target.
func NewDirectory(targets []Target, opts Options) *Directory {
	if opts.Transport == nil {
		opts.Transport = http.DefaultTransport.(*http.Transport).Clone()
		// The default of two makes concurrent calls dial anew each time.
		opts.Transport.MaxIdleConnsPerHost = 64
		// A message that meets the agent closing an idle connection cannot be sent
		// again, so the bridge lets go first. Node closes one after 5 seconds, and
		// our servers close one that never carried a request after 10.
		opts.Transport.IdleConnTimeout = 4 * time.Second
	}
	d := &Directory{opts: opts}
	d.life, d.end = context.WithCancel(context.Background())
	for _, target := range targets {
		d.agents = append(d.agents, &Agent{target: target, directory: d})
	}
	slices.SortFunc(d.agents, func(a, b *Agent) int { return strings.Compare(a.Alias(), b.Alias()) })
	return d
}

// Agents returns every agent, by alias.
func (d *Directory) Agents() []*Agent { return d.agents }

// Aliases returns every alias, sorted.
func (d *Directory) Aliases() []string {
	aliases := make([]string, len(d.agents))
	for i, agent := range d.agents {
		aliases[i] = agent.Alias()
	}
	return aliases
}

// Lookup finds an agent. No alias means the only agent, or else DefaultAlias.
func (d *Directory) Lookup(alias string) (*Agent, error) {
	if alias == "" && len(d.agents) == 1 {
		return d.agents[0], nil
	}
	for _, agent := range d.agents {
		if agent.Alias() == alias || alias == "" && agent.Alias() == DefaultAlias {
			return agent, nil
		}
	}
	known := strings.Join(d.Aliases(), ", ")
	if alias == "" {
		return nil, fmt.Errorf("there are several agents, so name one of: %s", known)
	}
	return nil, fmt.Errorf("unknown agent %.80q; the known agents are: %s", alias, known)
}

// Close ends discoveries, waits for them and drops all connections. No call
// may be in flight.
func (d *Directory) Close() {
	d.end()
	d.discoveries.Wait()
	for _, agent := range d.agents {
		agent.grpc.close()
	}
	d.opts.Transport.CloseIdleConnections()
}
