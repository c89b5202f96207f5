package telemetry

import (
	"time"

	"github.com/ambassy/ambassy/shared/safetext"
)

// maxPrunedIDs are named in one record.
const maxPrunedIDs = 100

// Pruned is a sweep that removed something, met a fault, or found too much that it may not remove.
type Pruned struct {
	ContextIDs    []string // of the conversations that went
	Tasks, Strays int
	Before        time.Time // what went was last used before this; zero if nothing could go
	Faults        []string
	Actor         string // empty for the bridge's own sweep

	// These are zero unless storage was over its limit.
	Bytes, MaxBytes, Left int64
}

func (e Pruned) log(r record) {
	begin := r.call
	if e.Left > e.MaxBytes {
		begin = r.trouble
	}
	var named []string
	for _, id := range e.ContextIDs[:min(len(e.ContextIDs), maxPrunedIDs)] {
		named = append(named, safetext.Shorten(id, maxIDBytes))
	}
	line := begin().Int("conversations", len(e.ContextIDs)).Int("tasks", e.Tasks).Int("strays", e.Strays).Strs("contextIds", named).Strs("faults", e.Faults)
	if e.MaxBytes == 0 {
		line = line.Str("reason", "age")
	} else {
		line = line.Str("reason", "size").Int64("bytes", e.Bytes).Int64("maxBytes", e.MaxBytes).Int64("leftBytes", e.Left)
	}
	if !e.Before.IsZero() {
		line = line.Time("before", e.Before)
	}
	if e.Actor != "" {
		line = line.Str("actor", e.Actor)
	}
	line.Msg("prune")
}
