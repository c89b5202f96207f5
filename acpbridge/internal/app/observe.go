package app

import (
	"context"
	"fmt"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/acpbridge/internal/api/admin"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
	"github.com/ambassy/ambassy/shared/jsonlog"
)

// subscribers are told of each of the agent's events, in this order. The agent may not have its store yet.
func (a *agent) subscribers(log *jsonlog.Log, secrets telemetry.Secrets) []telemetry.Subscriber {
	all := []telemetry.Subscriber{
		a.traces.Before(telemetry.Log(log, a.cfg.Agent, secrets, a.cfg.Retention.Duration())),
		a.metrics.Count,
		a.transcripts.Record,
	}
	if notifier := a.bridge.notifier; notifier != nil {
		all = append(all, notifier.Subscriber(a.cfg.Agent))
	}
	return all
}

// followStore connects the store with the transcripts and the feed, before any task runs. Replicas have one feed for all agents.
func (a *agent) followStore(ctx context.Context) {
	if a.shared != nil {
		a.transcripts.Share(a.shared)
		return
	}
	a.own.OnChange(func(key domain.Key) { a.bridge.admin.Feed.Changed(domain.Ref{Agent: a.cfg.Agent, Key: key}) })
	if err := a.transcripts.Open(ctx, a.own); err != nil {
		a.report(fmt.Errorf("bring the transcripts up to date: %w", err))
	}
}

func (a *agent) queued(ctx context.Context, key domain.Key) ([]a2a.TaskID, error) {
	if a.shared != nil { // the queue may be another replica's
		return a.shared.Queued(ctx, key)
	}
	return a.conversations.Queued(key), nil
}

// services are what the operator reaches of an agent that serves.
func (a *agent) services() admin.Services {
	return admin.Services{
		Events:  a.events,
		Pruner:  a.pruner,
		Catalog: a.store,

		Transcripts: a.transcripts,

		Server: a.member, Tasks: a.store, Offer: a.offer, CheckOptions: a.checkOptions,
		Queued: a.queued, Steers: func() bool { return a.can().steers },
	}
}
