package domain

import (
	"errors"
	"time"
)

// ErrNotHolder refuses a write by a replica that does not hold the conversation's lease, or no longer.
var ErrNotHolder = errors.New("this replica does not hold the conversation")

// Replica is one process among those that share a database.
type Replica struct {
	// ID is new each time that the process joins, so one that has lost its leases never passes for its former self.
	ID      string
	Name    string // its host and port, for people
	Version string
	Agents  []string // those that it can run now
	Slots   int      // ACP_MAX_ADAPTERS
	// Draining says that it takes no further conversation.
	Draining bool

	// The store sets these.
	Joined     time.Time
	Held, Busy int // conversations; those of them with a task that is queued or running
}

// A Call is work for the replica that holds a conversation.
type Call struct {
	Ref Ref
	// Kind says who reads Body.
	Kind string
	Body []byte
	// Values are what the request's context must carry along, such as the actor and the trace.
	Values map[string]string
}
