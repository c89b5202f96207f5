package telemetry

import (
	"time"

	"github.com/rs/zerolog"

	"github.com/ambassy/ambassy/shared/jsonlog"
	"github.com/ambassy/ambassy/shared/safetext"
)

// maxIDBytes keeps a caller's or an agent's choice of id from filling the log.
const maxIDBytes = 256

// strayPerHour is how many lines of an agent's stray output go to work.jsonl.
const strayPerHour = 1000

// Log returns the subscriber that writes an agent's events to the log. What the agent was allowed is kept for keep.
func Log(log *jsonlog.Log, agent string, secrets Secrets, keep time.Duration) Subscriber {
	named := func(channel zerolog.Logger) *zerolog.Logger { return new(channel.With().Str("agent", agent).Logger()) }
	all := &files{
		callsLog: named(log.Channel("calls")), workLog: named(log.Channel("work")),
		allowedLog: named(log.KeptChannel("allowed", keep)), overflowLog: named(log.Channel("overflow")),
		strayLines: zerolog.BurstSampler{Burst: strayPerHour, Period: time.Hour},
	}
	return func(ids IDs, event Event) { event.log(record{secrets, ids, all}) }
}

type files struct {
	callsLog, workLog, allowedLog, overflowLog *zerolog.Logger

	strayLines zerolog.BurstSampler
}

// record starts an event's line in one of the files.
type record struct {
	Secrets
	ids IDs
	*files
}

func (r record) call() *zerolog.Event    { return r.withIDs(r.callsLog.Info) }
func (r record) trouble() *zerolog.Event { return r.withIDs(r.callsLog.Warn) }
func (r record) work() *zerolog.Event    { return r.withIDs(r.workLog.Info) }
func (r record) allowed() *zerolog.Event { return r.withIDs(r.allowedLog.Info) }

// stray is for what an adapter prints beside the protocol. A flood of that must not rotate its work out of the log.
func (r record) stray() *zerolog.Event {
	if r.strayLines.Sample(zerolog.InfoLevel) {
		return r.work()
	}
	return r.withIDs(r.overflowLog.Info)
}

func (r record) withIDs(begin func() *zerolog.Event) *zerolog.Event {
	line := begin()
	for _, field := range [...][2]string{{"caller", r.ids.Caller}, {"contextId", r.ids.ContextID}, {"taskId", r.ids.TaskID}, {"sessionId", r.ids.SessionID}, {"traceId", r.ids.TraceID}} {
		if field[1] != "" {
			line = line.Str(field[0], safetext.Shorten(field[1], maxIDBytes))
		}
	}
	return line
}
