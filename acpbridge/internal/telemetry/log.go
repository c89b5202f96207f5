package telemetry

import (
	"github.com/rs/zerolog"

	"github.com/ambassy/ambassy/shared/jsonlog"
	"github.com/ambassy/ambassy/shared/safetext"
)

// maxIDBytes keeps a caller's or an agent's choice of id from filling the log.
const maxIDBytes = 256

// Log returns the subscriber that writes an agent's events to calls.jsonl and work.jsonl.
func Log(log *jsonlog.Log, agent string, secrets Secrets) Subscriber {
	calls, work := log.Channel("calls").With().Str("agent", agent).Logger(), log.Channel("work").With().Str("agent", agent).Logger()
	return func(ids IDs, event Event) {
		event.log(record{Secrets: secrets, ids: ids, callsLog: &calls, workLog: &work})
	}
}

// record starts an event's line in one of the two files.
type record struct {
	Secrets
	ids               IDs
	callsLog, workLog *zerolog.Logger
}

func (r record) call() *zerolog.Event    { return r.withIDs(r.callsLog.Info) }
func (r record) trouble() *zerolog.Event { return r.withIDs(r.callsLog.Warn) }
func (r record) work() *zerolog.Event    { return r.withIDs(r.workLog.Info) }

func (r record) withIDs(begin func() *zerolog.Event) *zerolog.Event {
	line := begin()
	for _, field := range [...][2]string{{"caller", r.ids.Caller}, {"contextId", r.ids.ContextID}, {"taskId", r.ids.TaskID}, {"sessionId", r.ids.SessionID}} {
		if field[1] != "" {
			line = line.Str(field[0], safetext.Shorten(field[1], maxIDBytes))
		}
	}
	return line
}
