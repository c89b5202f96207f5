package app

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/ambassy/ambassy/acpbridge/internal/core/retention"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/store/postgres"
	"github.com/ambassy/ambassy/shared/taskstore"
)

// runJobs does the work that belongs to no conversation, until ctx ends. Replicas share it.
func (b *bridge) runJobs(ctx context.Context) {
	age, maxBytes := b.cfg.Retention.Duration(), int64(b.cfg.MaxStorageBytes)
	if b.db == nil {
		b.storage.Run(ctx, maxBytes)
		return
	}
	b.db.RunJobs(ctx, postgres.Jobs{Deliver: b.deliver, Report: b.rt.Report, Periodic: []postgres.Periodic{
		{Name: "prune by age", Every: retention.Interval(age), Run: func(ctx context.Context) error {
			for _, a := range b.agents {
				if a.serving.Load() {
					a.pruner.Sweep(ctx, age)
				}
			}
			return nil // both kinds of pruning log their own faults
		}},
		{Name: "prune for size", Every: time.Minute, Run: func(ctx context.Context) error {
			b.storage.Enforce(ctx, maxBytes)
			return nil
		}},
		{Name: "delete blobs", Every: time.Minute, Run: b.sweepBlobs},
	}})
}

func (b *bridge) deliver(ctx context.Context, agent string, webhook taskstore.Webhook, attempt int) (time.Duration, error) {
	a := worker{b}.agent(domain.Ref{Agent: agent})
	if a == nil {
		return 0, fmt.Errorf("this replica does not serve %s", agent)
	}
	return a.member.Deliver(ctx, webhook, attempt)
}

// pruneCall is the kind of call that removes a conversation. Its body is the cutoff.
const pruneCall = "prune"

type pruneReply struct {
	Removed bool   `json:"removed"`
	Fault   string `json:"fault,omitempty"`
}

// pruneAtHolder is retention.Pruner.AtHolder.
func (a *agent) pruneAtHolder(ctx context.Context, key domain.Key, cutoff time.Time) (bool, error) {
	var reply pruneReply
	body, err := json.Marshal(cutoff)
	if err == nil {
		body, err = a.bridge.replica.Do(ctx, domain.Call{Ref: domain.Ref{Agent: a.cfg.Agent, Key: key}, Kind: pruneCall, Body: body})
	}
	if err == nil {
		err = json.Unmarshal(body, &reply)
	}
	if reply.Fault != "" {
		err = errors.New(reply.Fault)
	}
	return reply.Removed, err
}

func (a *agent) answerPrune(ctx context.Context, call domain.Call) ([]byte, error) {
	var cutoff time.Time
	if err := json.Unmarshal(call.Body, &cutoff); err != nil {
		return nil, err
	}
	var reply pruneReply
	c, found, err := a.store.Conversation(ctx, call.Ref.Key)
	if found {
		reply.Removed, err = a.pruner.Remove(ctx, c, cutoff)
	}
	if err != nil {
		reply.Fault = err.Error()
	}
	return json.Marshal(reply)
}
