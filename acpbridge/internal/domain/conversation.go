// Package domain holds the types that every layer of the bridge speaks of. It
// knows no protocol and no database.
package domain

import "time"

// Key names a conversation. Two callers who pick the same context id have two conversations.
type Key struct {
	Owner     string
	ContextID string
}

// Conversation is what must outlive an adapter for a context to carry on.
type Conversation struct {
	Key       Key
	Spec      Spec
	Workspace string // the name of its folder, never a path
	SessionID string
	Budget    Budget

	// The store sets these: a save ignores them.
	Created  time.Time
	LastUsed time.Time
	State    State
}

// State sums up a conversation's tasks.
type State string

// The states of a conversation.
const (
	Idle    State = "idle"    // every task has finished
	Parked  State = "parked"  // a task waits for its caller
	Working State = "working" // a task is queued or running
)
