package admin

import (
	"context"
	"time"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
)

// Health is how an agent is doing now.
type Health struct {
	Agent, Title string
	// Fault says why it could not take a task. It is "" if it is ready, or Starting.
	Fault    string
	Starting bool
	// Adapter is the name that its adapter gave.
	Adapter string
	// Busy, Idle and Spare count its adapters, and Queued the tasks that wait for one or for an earlier task.
	Busy, Idle, Spare, Queued int
	// Sandbox names what confines it, or is "off". That and the kind of Login are "" until they are known.
	Sandbox, Login string

	Checkup Checkup
}

// Checkup is the latest run of the doctor for one agent.
type Checkup struct {
	// Running says that a newer one is under way. Until the first has ended, the rest is zero.
	Running  bool
	Ended    time.Time
	Findings []Finding
}

// Finding is one line of the doctor's.
type Finding struct {
	Check string
	Grade string // ok, warn, skip or FAIL
	Text  string
	Fix   string
}

// Doctor looks after an agent, whether or not that serves. No text of its holds a secret.
type Doctor interface {
	Health(context.Context) Health
	// Examine starts a checkup, unless one is running or has ended within maxAge. It does not wait.
	Examine(maxAge time.Duration)
}

// checkupAge is how long a checkup is shown before a look at it starts the next.
const checkupAge = time.Hour

// Health returns that of each agent, at once. It has the doctor renew findings that are old.
func (api *API) Health(ctx context.Context) (all []Health) {
	for _, agent := range api.Agents {
		agent.Doctor.Examine(checkupAge)
		all = append(all, agent.health(ctx))
	}
	return all
}

func (a *Agent) health(ctx context.Context) Health {
	health := a.Doctor.Health(ctx)
	health.Agent = a.Name
	if _, err := a.serving(); err != nil {
		health.Fault = a.Events.Mask(err.Error())
	}
	return health
}

// Examine has the doctor check an agent again, and does not wait for that.
func (api *API) Examine(actor, name string) error {
	agent, err := api.agent(name)
	if err == nil {
		agent.Doctor.Examine(0)
	}
	api.record(domain.Ref{Agent: name}, "", telemetry.Acted{Actor: actor, Action: telemetry.ActionDoctor, Err: err})
	return err
}
