package domain

import "time"

// Progress is where a task stands. A conversation has that of its open task that
// most needs a person, or else that of its last task.
type Progress string

// The values of Progress.
const (
	NeedsApproval Progress = "approval" // the operator's. No store knows of it.
	NeedsAnswer   Progress = "question"
	Running       Progress = "running"
	Queued        Progress = "queued"
	Completed     Progress = "completed"
	Failed        Progress = "failed"
	Rejected      Progress = "rejected"
	Canceled      Progress = "canceled"
)

// Section is a part of the list of conversations.
type Section int

// The sections, in the order of the list.
const (
	NeedsPerson Section = iota
	AtWork
	Ended
)

// Section says where the list has a conversation in this state.
func (p Progress) Section() Section {
	switch p {
	case NeedsApproval, NeedsAnswer:
		return NeedsPerson
	case Running, Queued:
		return AtWork
	}
	return Ended
}

// Summary is a conversation as a list shows it.
type Summary struct {
	Ref Ref
	// Title is the start of the first prompt, on one line. It is empty if that had no words.
	Title string
	// Repo is a repository or the operator's folder. It is empty for a scratch
	// workspace, and until a task has reached the agent.
	Repo  string
	State Progress
	// TaskID is the task that gives the state. Status is what that does, asks or failed of.
	TaskID, Status string
	// ApprovalID is the oldest request that waits for the operator.
	ApprovalID string
	// Unsuccessful counts those of the tasks that failed or were rejected.
	Tasks, Unsuccessful int
	// Budget includes what has passed the gateway in a turn that still runs.
	Budget Budget
	// LastUsed is when a task last arrived or changed its state.
	Created, LastUsed time.Time

	// ID orders the conversations of one agent that were last used at the same time.
	ID int64
}

// TaskSummary is one task of a conversation.
type TaskSummary struct {
	ID, Title string
	State     Progress
	// Created is zero for a task that was stored before schema 5.
	Created, Updated time.Time
	// Changes sums up in words what the task itself changed. It is empty if that is nothing.
	Changes string
}

// SummaryQuery asks one agent's store for its part of the list.
type SummaryQuery struct {
	// Search is words as a person typed them. Each must be somewhere in the conversation.
	Search string
	// Owner and Repo narrow the list unless they are nil.
	Owner, Repo *string
	// State, unless it is empty, narrows the conversations that have ended.
	State Progress
	// Limit of those are wanted, from after the one with this LastUsed and ID. A zero LastUsed is the top.
	Limit    int
	LastUsed time.Time
	ID       int64
}

// SummaryPage answers a SummaryQuery.
type SummaryPage struct {
	// Open has all conversations with an unfinished task that match the search, whatever else was asked.
	Open []Summary
	// Ended has the last used first.
	Ended []Summary
	// Counts cover all ended conversations that match the search, whatever else was asked.
	Counts []SummaryCount
}

// SummaryCount is the number of conversations that are alike in all that a list can be narrowed by.
type SummaryCount struct {
	Owner, Repo string
	State       Progress
	N           int
}
