package relay

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/ambassy/ambassy/mcpbridge/internal/ledger"
	"github.com/ambassy/ambassy/mcpbridge/internal/result"
)

var errUnknownRequest = fmt.Errorf("no request with this requestId is known: it never reached an agent, or it is over %d hours old; a2a_task without an id lists recent tasks",
	ledger.Lifetime/time.Hour)

// Read names a task by its TaskID, or else by the RequestID that started it.
type Read struct {
	result.IDs
	Wait  time.Duration // 0 only reads
	Watch Watch
}

// Task reads a task, and follows it until it is at rest or the wait is over.
func (r *Relay) Task(ctx context.Context, read Read) *result.Report {
	started := time.Now()
	report := r.task(ctx, read)
	r.record("mcp.task", started, report)
	return report
}

func (r *Relay) task(ctx context.Context, read Read) *result.Report {
	c, err := r.begin(ctx, read.Wait)
	if err != nil {
		return failure(r.recall(read.IDs), err)
	}
	defer c.end()
	if read.TaskID != "" {
		return r.watchTask(c, r.recall(read.IDs), read.Watch)
	}

	if _, err := r.Agents.Lookup(read.Agent); err != nil && read.Agent != "" {
		return failure(read.IDs, err)
	}
	if entry := r.Ledger.Find(read.RequestID); entry != nil {
		if report := r.join(c, entry, read.Watch); report != nil {
			return report
		}
	}
	return failure(read.IDs, errUnknownRequest)
}

// watchTask reads first, so that the result is whole from the start and a task
// at rest costs no stream.
func (r *Relay) watchTask(c *call, ids result.IDs, watch Watch) *result.Report {
	agent, err := r.Agents.Lookup(ids.Agent)
	if err != nil {
		return failure(ids, err)
	}
	ids.Agent = agent.Alias()
	f := &follower{relay: r, agent: agent, view: newView(ids, watch)}
	task, err := f.get(c.contact)
	if err != nil {
		return failure(ids, fmt.Errorf("cannot read the task: %w", err))
	}
	f.view.apply(task)
	return f.followFor(c.wait)
}

// followFor follows a task that has been read, while ctx lasts, and reports.
func (f *follower) followFor(ctx context.Context) *result.Report {
	why := context.Cause(ctx)
	if why == nil && !f.view.mark().ended {
		ctx = f.start(ctx)
		defer f.abort(nil)
		why = f.follow(ctx, nil)
	}
	return f.view.leave(why)
}

// recall fills in what this bridge knows of a task or a context that it has
// seen: the agent, so that it need not be named, and the context, so that an
// error can carry it. Ids that two agents share settle nothing.
func (r *Relay) recall(ids result.IDs) result.IDs {
	if ids.TaskID == "" && (ids.ContextID == "" || ids.Agent != "" || len(r.Agents.Agents()) == 1) {
		return ids
	}
	known := r.Ledger.Recent(math.MaxInt, func(record ledger.Record) bool {
		same := record.TaskID == ids.TaskID
		if ids.TaskID == "" {
			same = record.ContextID == ids.ContextID
		}
		return same && record.Accepted && (ids.Agent == "" || record.Agent == ids.Agent)
	})
	if len(known) > 0 && !slices.ContainsFunc(known, func(record ledger.Record) bool { return record.Agent != known[0].Agent }) {
		ids.Agent, ids.ContextID = known[0].Agent, cmp.Or(ids.ContextID, known[0].ContextID)
	}
	return ids
}
