package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/ambassy/ambassy/acpbridge/internal/api/admin"
	"github.com/ambassy/ambassy/acpbridge/internal/core/replica"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
	"github.com/ambassy/ambassy/shared/taskstore"
)

// a2aCall is the kind of call that one replica's A2A server makes to another's.
const a2aCall = "a2a"

// forward is a2aserver.Options.Forward.
func (a *agent) forward(ctx context.Context, caller, contextID string, call []byte) ([]byte, error) {
	ref := domain.Ref{Agent: a.cfg.Agent, Key: domain.Key{Owner: caller, ContextID: contextID}}
	return a.bridge.replica.Do(ctx, domain.Call{Ref: ref, Kind: a2aCall, Body: call})
}

func (a *agent) emitFor(ref domain.Ref, event telemetry.Event) {
	a.events.For(telemetry.IDs{Caller: ref.Owner, ContextID: ref.ContextID}).Emit(event)
}

// worker is the bridge as a [replica.Worker].
type worker struct{ *bridge }

// agent returns nil for one that does not serve.
func (w worker) agent(ref domain.Ref) *agent {
	for _, a := range w.agents {
		if a.cfg.Agent == ref.Agent && a.serving.Load() {
			return a
		}
	}
	return nil
}

func (w worker) Agents() (served, working []string) {
	for _, a := range w.agents {
		if a.serving.Load() {
			served = append(served, a.cfg.Agent)
			if a.adapters.Health(w.graceOver) == nil {
				working = append(working, a.cfg.Agent)
			}
		}
	}
	return served, working
}

func (w worker) TakeUp(ctx context.Context, ref domain.Ref, epoch int64) error {
	a := w.agent(ref)
	if a == nil {
		return fmt.Errorf("this replica does not serve %s", ref.Agent)
	}
	a.emitFor(ref, telemetry.Lease{Change: telemetry.LeaseTaken, Epoch: epoch})
	if err := a.transcripts.TakeUp(ctx, ref.Key); ctx.Err() != nil || errors.Is(err, taskstore.ErrUnavailable) {
		return cmp.Or(err, ctx.Err())
	} else if err != nil { // the tasks must go on all the same
		a.report(fmt.Errorf("bring a transcript up to date: %w", err))
	}
	return a.member.TakeUp(ctx, ref.Owner, ref.ContextID)
}

func (w worker) Answer(ctx context.Context, call domain.Call) ([]byte, error) {
	a := w.agent(call.Ref)
	switch call.Kind {
	case admin.CallKind:
		return w.admin.Obey(ctx, call), nil
	case a2aCall:
		return a.member.Answer(ctx, call.Ref.Owner, call.Body)
	case pruneCall:
		return a.answerPrune(ctx, call)
	}
	return nil, errors.New("the replica that holds this conversation is of an older version")
}

func (w worker) Use(ref domain.Ref) replica.Use {
	a := w.agent(ref)
	switch atWork, parked := a.member.Live(ref.Owner, ref.ContextID); {
	case atWork:
		return replica.AtWork
	case parked || a.conversations.Has(ref.Key):
		return replica.Waiting
	}
	return replica.Unused
}

func (w worker) Kill(ref domain.Ref) {
	if a := w.agent(ref); a != nil {
		a.conversations.Abandon(ref.Key)
	}
}

func (w worker) LetGo(lease context.Context, ref domain.Ref) {
	a := w.agent(ref)
	if a == nil {
		return
	}
	defer a.transcripts.LetGo(ref.Key)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		_ = a.member.LetGo(w.rt.Grace(), ref.Owner, ref.ContextID) // the shutdown says if it has run out of time
		a.conversations.LetGo(lease, ref.Key)
	}()
	select {
	case <-stopped:
		a.emitFor(ref, telemetry.Lease{Change: telemetry.LeaseReleased})
	case <-lease.Done():
		w.Kill(ref) // a call may have started an agent since the first
		<-stopped
		a.emitFor(ref, telemetry.Lease{Change: telemetry.LeaseLost})
	}
}
