package pool

// A spare cannot serve a conversation that has a workspace, since a sandbox's mounts are fixed. So the
// conversation that fell silent last gets a standby: an adapter in its workspace that has no session yet.

import (
	"context"
	"time"

	acp "github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
)

// standbyLimit is how long a standby waits for its conversation.
const standbyLimit = time.Hour

// WantsStandby reports whether a stopped instance was the last one in use, and was stopped only for its idleness.
// ACP_CWD gets none: files that come there meanwhile could call for other mounts and instructions.
func (p *Pool) WantsStandby(stopped *Instance) bool {
	return p.cfg.Warm > 0 && stopped.Adapter.Profile.StandsBy && stopped.Reason() == idle && !stopped.StandsBy() &&
		stopped.Workspace.Source.Made() && p.Count(Idle)+p.Count(Asking)+p.Count(Busy) == 0
}

// StandBy starts a standby in the workspace of a stopped instance, and stops the one before.
// It returns nil if no slot is free or the start fails.
func (p *Pool) StandBy(stopped *Instance, spec domain.Spec, ids telemetry.IDs) *Instance {
	if !stopped.Workspace.Intact() {
		return nil
	}
	slot := p.slots.acquireIfFree()
	if slot == nil {
		return nil
	}
	p.mu.Lock()
	earlier := p.standby
	p.standby = slot
	p.mu.Unlock()
	if earlier != nil {
		earlier.evictIfSpare()
	}
	instance, _ := p.start(p.open, slot, Request{Spec: spec, Workspace: stopped.Workspace, IDs: ids, standby: true})
	return instance
}

// StandsBy reports whether the adapter has no session yet.
func (i *Instance) StandsBy() bool { return i.standby.Load() }

// Rest offers the slot between two turns. A standby's goes as readily as a spare's.
func (i *Instance) Rest(limit time.Duration) {
	if i.StandsBy() {
		i.Offer(Spare, standbyLimit)
	} else {
		i.Offer(Idle, limit)
	}
}

// Restore opens a standby's session, which has cost spent so far. After an error the instance is stopping.
func (i *Instance) Restore(ctx context.Context, spec domain.Spec, session acp.SessionId, spent domain.Budget) error {
	i.unused.Lock()
	defer i.unused.Unlock()
	err := i.Adapter.Renew(ctx, i.adapterOptions(Request{Spec: spec, Session: session, Spent: spent}))
	if err != nil {
		i.Evict(broken)
	}
	i.standby.Store(false)
	return err
}
