package app

import (
	"github.com/ambassy/ambassy/acpbridge/internal/api/admin"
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

// services are what the operator reaches of an agent that serves.
func (a *agent) services() admin.Services {
	return admin.Services{
		Events:  a.events,
		Pruner:  a.pruner,
		Catalog: a.store,

		Transcripts: a.transcripts,

		Server: a.member, Tasks: a.store, Offer: a.offer, CheckOptions: a.checkOptions,
		Queued: a.conversations.Queued, Steers: func() bool { return a.can().steers },
	}
}
