package admin

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/ambassy/ambassy/acpbridge/internal/core/retention"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
)

// ErrNotFound is wrapped by the error of a call that names an agent, a conversation or a task that is not there.
var ErrNotFound = errors.New("not found")

// Services are the parts of an agent that the API works with.
type Services struct {
	Events *telemetry.Stream

	Pruner  *retention.Pruner
	Catalog Catalog

	Transcripts Transcripts
}

// Agent is one of the bridge's agents. It is listed from the start, and has its
// services only while it serves. It is safe for concurrent use.
type Agent struct {
	Name string

	mu       sync.Mutex
	services *Services
	fault    error
}

// NewAgent returns an agent that does not serve yet.
func NewAgent(name string) *Agent {
	return &Agent{Name: name, fault: errors.New("it is starting")}
}

// Open says that the agent serves.
func (a *Agent) Open(services Services) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.services, a.fault = &services, nil
}

// SetFault says why the agent does not serve.
func (a *Agent) SetFault(err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.services, a.fault = nil, err
}

// serving returns the agent's services, or an error that tells a person why it has none.
func (a *Agent) serving() (*Services, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.fault != nil {
		return nil, fmt.Errorf("the agent %s does not serve: %w", a.Name, a.fault)
	}
	return a.services, nil
}

// AgentNames lists all agents, also those that do not serve. The first is ACP_AGENT.
func (api *API) AgentNames() (names []string) {
	for _, a := range api.Agents {
		names = append(names, a.Name)
	}
	return names
}

// serving returns the services of the agent with that name.
func (api *API) serving(name string) (*Services, error) {
	for _, a := range api.Agents {
		if a.Name == name {
			return a.serving()
		}
	}
	return nil, fmt.Errorf("the agent %q was %w; this bridge has %s", name, ErrNotFound, strings.Join(api.AgentNames(), ", "))
}
