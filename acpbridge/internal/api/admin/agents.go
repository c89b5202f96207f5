package admin

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/acpbridge/internal/core/retention"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
	"github.com/ambassy/ambassy/shared/options"
)

// ErrNotFound is wrapped by the error of a call that names an agent, a conversation or a task that is not there.
var ErrNotFound = errors.New("not found")

// Services are the parts of an agent that the API works with.
type Services struct {
	Events *telemetry.Stream

	Pruner *retention.Pruner

	Server Server
	Tasks  Tasks
	Offer  func() Offer
	// Queued returns the tasks of a conversation that wait for an earlier one.
	Queued func(context.Context, domain.Key) ([]a2a.TaskID, error)
	// Steers reports whether the agent takes a message while it works.
	Steers func() bool
	// CheckOptions says why a new conversation would be refused these.
	CheckOptions func(context.Context, options.Options) error

	Catalog Catalog

	Transcripts Transcripts
}

// Agent is one of the bridge's agents. It is listed from the start, and has its
// services only while it serves. It is safe for concurrent use.
type Agent struct {
	Name   string
	Events *telemetry.Stream
	Doctor Doctor

	mu       sync.Mutex
	services *Services
	fault    error
}

// NewAgent returns an agent that does not serve yet.
func NewAgent(name string, events *telemetry.Stream, doctor Doctor) *Agent {
	return &Agent{Name: name, Events: events, Doctor: doctor, fault: errors.New("it is starting")}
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
	agent, err := api.agent(name)
	if err != nil {
		return nil, err
	}
	return agent.serving()
}

func (api *API) agent(name string) (*Agent, error) {
	for _, a := range api.Agents {
		if a.Name == name {
			return a, nil
		}
	}
	return nil, fmt.Errorf("the agent %.100q was %w; this bridge has %s", name, ErrNotFound, strings.Join(api.AgentNames(), ", "))
}
