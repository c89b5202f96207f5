package domain

// Checkpoint is how far a task has got with its agent, for a bridge that finds it unfinished.
// The zero value is a task that has not reached the agent.
type Checkpoint struct {
	// Unknown marks a task that was left at work by a version which kept no checkpoints.
	Unknown bool `json:"unknown,omitempty"`
	// Delivered is the place in the task's history, from 1, of the last first message or reply
	// that may have reached the agent. It is durable before the agent can have it.
	Delivered int `json:"delivered,omitempty"`
	// WentOn says that the agent may have been told to go on, which it is only once.
	WentOn bool `json:"wentOn,omitempty"`
	// Canceled says that a cancel has begun: the caller's, unless ByOperator.
	Canceled   bool `json:"canceled,omitempty"`
	ByOperator bool `json:"byOperator,omitempty"`
	// Failure is why the task's last turn failed. It is durable before the answer is closed.
	Failure string `json:"failure,omitempty"`
	// Gap is why the answer may lack a part, which fails the task. It is durable before what follows the gap.
	Gap string `json:"gap,omitempty"`

	// SpentUSD counts toward the task's cap.
	SpentUSD float64 `json:"spentUsd,omitempty"`
	// Usage is that of the turns which have ended. Unbilled has passed the gateway since.
	Usage    Budget `json:"usage,omitzero"`
	Unbilled Budget `json:"unbilled,omitzero"`
	// Notices are for the final status.
	Notices []string `json:"notices,omitempty"`

	// Trace is the traceparent of the request that made the task, in whose trace it goes on.
	Trace string `json:"trace,omitempty"`

	// Arrival orders tasks by their latest message. The store sets it.
	Arrival int64 `json:"-"`
}
