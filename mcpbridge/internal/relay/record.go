package relay

import (
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/ambassy/ambassy/mcpbridge/internal/result"
	"github.com/ambassy/ambassy/shared/safetext"
)

// record logs and counts a finished call. Neither the caller's text nor the
// agent's output goes into the log.
func (r *Relay) record(event string, started time.Time, report *result.Report) {
	outcome := string(report.Outcome)
	if outcome == "" {
		outcome = "error"
	}
	entry := withIDs(r.Log.Info(), report.IDs).Str("outcome", outcome)
	if report.State != "" {
		entry.Str("state", string(report.State))
	}
	logCall(entry, event, started, report.Error)

	agent := report.Agent
	if !slices.Contains(r.Agents.Aliases(), agent) {
		agent = "" // a caller must not be able to mint labels
	}
	r.Metrics.Calls.WithLabelValues(event, agent, outcome, string(report.State)).Inc()
}

func logCall(entry *zerolog.Event, event string, started time.Time, failure string) {
	if failure != "" {
		entry.Str("error", safetext.Shorten(safetext.NewMasker().Mask(failure), 2000))
	}
	entry.Int64("ms", time.Since(started).Milliseconds()).Msg(event)
}

func withIDs(entry *zerolog.Event, ids result.IDs) *zerolog.Event {
	for _, id := range [...][2]string{
		{"agent", ids.Agent}, {"taskId", string(ids.TaskID)}, {"contextId", ids.ContextID}, {"requestId", ids.RequestID},
	} {
		if id[1] != "" {
			entry.Str(id[0], id[1])
		}
	}
	return entry
}
