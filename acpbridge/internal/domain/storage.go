package domain

import "time"

// Storage is the room that one agent's tasks and conversations take.
type Storage struct {
	Bytes int64 // of the records, and of the workspaces as they were last measured
	Slack int64 // what the database holds besides, and could give back
	// LatestEnding is that of the task which finished last, or zero.
	LatestEnding time.Time
}

// FinishedWork is a task that has ended, or a conversation with no open task.
type FinishedWork struct {
	LastUsed time.Time
	Bytes    int64
	// Inherited says that it was last used by a version which promised to keep work whatever its size.
	Inherited bool
}
