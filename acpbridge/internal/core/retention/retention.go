// Package retention removes old tasks and conversations, with the workspaces that the bridge made for them.
// Work is old once it has passed an age, or once newer work needs its room (limit.go).
package retention

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
	"github.com/ambassy/ambassy/acpbridge/internal/workspace"
)

// Sweeps come as often as things can expire, within these bounds.
const (
	minInterval = time.Second
	maxInterval = time.Hour
)

// Store finds and deletes what was last used before a cutoff. Nothing with an open task counts as old.
type Store interface {
	// WorkspaceNames returns those of all conversations.
	WorkspaceNames(context.Context) ([]string, error)
	ExpiredConversations(ctx context.Context, cutoff time.Time) ([]domain.Conversation, error)
	// DeleteExpiredConversation reports false if the conversation has been used meanwhile.
	DeleteExpiredConversation(ctx context.Context, key domain.Key, cutoff time.Time) (bool, error)
	CountOldTasks(ctx context.Context, cutoff time.Time) (int, error)
	// DeleteOldTasks keeps a task that has a push notification waiting.
	DeleteOldTasks(ctx context.Context, cutoff time.Time) (int, error)

	Storage(context.Context) (domain.Storage, error)
	// OldestWork returns what could be removed, the least recently used first, until that adds up to bytes.
	OldestWork(ctx context.Context, bytes int64) ([]domain.FinishedWork, error)
	// Compact gives [domain.Storage.Slack] back to the disk.
	Compact(context.Context) error
}

// Measured is a [Store] that has to be told the sizes of the workspaces. One that keeps saves of them knows.
type Measured interface {
	// Unmeasured returns the conversations whose workspaces may have changed since SaveWorkspaceSize.
	Unmeasured(context.Context) ([]domain.Conversation, error)
	SaveWorkspaceSize(ctx context.Context, key domain.Key, bytes int64, began time.Time) error
}

// Pruner removes what has grown old in one state folder.
type Pruner struct {
	Store      Store
	Workspaces *workspace.Manager
	Events     *telemetry.Stream

	// Retire stops a conversation's idle adapter, and calls remove while no message can enter it. For a busy
	// conversation it returns an error without calling remove. It is nil when no bridge is serving.
	Retire func(ctx context.Context, key domain.Key, remove func() error) error
	// AtHolder is set among replicas. It has the conversation's holder run [Pruner.Remove].
	AtHolder func(ctx context.Context, key domain.Key, cutoff time.Time) (removed bool, err error)
	// SweepBlobs is set among replicas. It deletes the saves of the conversations that are gone.
	SweepBlobs func(context.Context) error
	// Limit is the one that the folder is added to. With none, only age counts.
	Limit *Limit
}

// Request says what to prune.
type Request struct {
	OlderThan time.Duration `json:"olderThan"`
	DryRun    bool          `json:"dryRun"`
	// MaxBytes is ACP_MAX_STORAGE_BYTES, or zero if that is not set.
	MaxBytes int64 `json:"maxBytes"`
}

// Report says what was removed or, in a dry run, would be.
type Report struct {
	Conversations []Conversation `json:"conversations"`
	Tasks         int            `json:"tasks"`
	Strays        int            `json:"strays"`       // workspaces that no conversation records
	Repositories  int            `json:"repositories"` // fetched ones
	Faults        []string       `json:"faults"`       // what could not be removed, and why
	Excess        *Excess        `json:"excess"`       // nil unless age alone left too much
}

func (r Report) empty() bool { return len(r.Conversations)+r.Tasks+r.Strays+len(r.Faults) == 0 }

// Conversation is one line of a Report.
type Conversation struct {
	Owner     string    `json:"owner"`
	ContextID string    `json:"contextId"`
	Workspace string    `json:"workspace"` // "" for ACP_CWD, which stays
	LastUsed  time.Time `json:"lastUsed"`
}

// Interval is the time between two sweeps by age.
func Interval(retention time.Duration) time.Duration {
	return min(max(retention, minInterval), maxInterval)
}

// Sweep prunes by age.
func (p *Pruner) Sweep(ctx context.Context, retention time.Duration) {
	(&sweep{Pruner: p}).run(ctx, "", retention)
}

// Run sweeps at once and then from time to time, until ctx ends. A replica sweeps only
// its own folder in this way, since one of them calls [Pruner.Sweep] for all.
func (p *Pruner) Run(ctx context.Context, retention time.Duration) {
	for tick := time.Tick(Interval(retention)); ; {
		if p.AtHolder == nil {
			p.Sweep(ctx, retention)
		} else {
			s := sweep{Pruner: p, cutoff: time.Now().Add(-retention)}
			s.strays(ctx, s.cutoff)
			if s.repositories(s.cutoff); ctx.Err() == nil && !s.report.empty() {
				s.log("")
			}
		}
		select {
		case <-tick:
		case <-ctx.Done():
			return
		}
	}
}

// Prune makes one sweep in the name of actor. A fault is put in the report, and does not keep the rest from being removed.
func (p *Pruner) Prune(ctx context.Context, actor string, request Request) Report {
	s := sweep{Pruner: p, dryRun: request.DryRun}
	if p.Limit != nil {
		excess, err := p.Limit.check(ctx, request, 0)
		s.failed("measure the storage", err)
		s.report.Excess = excess
	}
	s.run(ctx, actor, request.OlderThan)
	if p.SweepBlobs != nil && !request.DryRun {
		s.failed("saved workspaces", p.SweepBlobs(ctx))
	}
	return s.report
}

type sweep struct {
	*Pruner
	cutoff time.Time
	dryRun bool
	report Report
}

// run removes what is older than age, and what the report's excess asks for besides.
func (s *sweep) run(ctx context.Context, actor string, age time.Duration) {
	aged, excess := time.Now().Add(-age), s.report.Excess
	if s.cutoff = aged; excess != nil && excess.Cutoff.After(aged) {
		s.cutoff = excess.Cutoff
	} else if excess != nil && excess.Left <= excess.MaxBytes {
		s.report.Excess = nil
	}
	s.conversations(ctx)
	s.strays(ctx, aged)
	s.repositories(aged)
	s.tasks(ctx)
	if s.dryRun {
		return
	}
	if excess != nil {
		s.failed("compact the database", s.Store.Compact(ctx))
	}
	if ctx.Err() == nil && !s.report.empty() {
		s.log(actor)
	}
}

func (s *sweep) log(actor string) {
	r := s.report
	event := telemetry.Pruned{Tasks: r.Tasks, Strays: r.Strays, Faults: r.Faults, Before: s.cutoff, Actor: actor}
	for _, c := range r.Conversations {
		event.ContextIDs = append(event.ContextIDs, c.ContextID)
	}
	if r.Excess != nil {
		event.Bytes, event.MaxBytes, event.Left = r.Excess.Bytes, r.Excess.MaxBytes, r.Excess.Left
	}
	s.Events.Emit(event)
}

func (s *sweep) failed(what string, err error) bool {
	if err != nil {
		s.report.Faults = append(s.report.Faults, fmt.Sprintf("%s: %v", what, err))
	}
	return err != nil
}

func (s *sweep) conversations(ctx context.Context) {
	expired, err := s.Store.ExpiredConversations(ctx, s.cutoff)
	if s.failed("find old conversations", err) {
		return
	}
	for _, c := range expired {
		if ctx.Err() != nil {
			return
		}
		if !s.dryRun && !s.retire(ctx, c) {
			continue
		}
		line := Conversation{Owner: c.Key.Owner, ContextID: c.Key.ContextID, LastUsed: c.LastUsed}
		if c.Spec.Source.Made() {
			line.Workspace = s.Workspaces.Path(c.Workspace, c.Spec.Source)
		}
		s.report.Conversations = append(s.report.Conversations, line)
	}
}

// errInUse keeps Retire from forgetting a conversation that was used after it was found to be old.
var errInUse = errors.New("the conversation is in use")

func (s *sweep) retire(ctx context.Context, c domain.Conversation) (removed bool) {
	var err error
	if s.AtHolder != nil {
		removed, err = s.AtHolder(ctx, c.Key, s.cutoff)
	} else {
		removed, err = s.Remove(ctx, c, s.cutoff)
	}
	s.failed(fmt.Sprintf("context %.100q", c.Key.ContextID), err)
	return removed
}

// Remove removes a conversation, unless it has been used since cutoff. It deletes the record before the folder. A crash
// in between leaves a stray for a later sweep, where the other order would leave a conversation with half of its files.
func (p *Pruner) Remove(ctx context.Context, c domain.Conversation, cutoff time.Time) (removed bool, err error) {
	forget := func() error {
		if removed, err = p.Store.DeleteExpiredConversation(ctx, c.Key, cutoff); err == nil && !removed {
			return errInUse
		}
		return err
	}
	if p.Retire == nil {
		_ = forget()
	} else {
		_ = p.Retire(ctx, c.Key, forget) // a refusal is no fault, and forget has kept its own
	}
	// A message that arrives now gets a new folder, so it need not wait while the old one is deleted.
	if removed {
		err = p.Workspaces.Remove(c.Workspace)
	}
	return removed, err
}

func (s *sweep) strays(ctx context.Context, cutoff time.Time) {
	recorded, err := s.Store.WorkspaceNames(ctx)
	if s.failed("list conversations", err) {
		return
	}
	strays, err := s.Workspaces.Strays(recorded, cutoff)
	s.failed("list workspaces", err)
	for _, stray := range strays {
		if ctx.Err() == nil && (s.dryRun || !s.failed(stray, s.Workspaces.Remove(stray))) {
			s.report.Strays++
		}
	}
}

func (s *sweep) repositories(cutoff time.Time) {
	var err error
	s.report.Repositories, err = s.Workspaces.PruneCache(cutoff, s.dryRun)
	s.failed("fetched repositories", err)
}

func (s *sweep) tasks(ctx context.Context) {
	prune := s.Store.DeleteOldTasks
	if s.dryRun {
		prune = s.Store.CountOldTasks
	}
	var err error
	s.report.Tasks, err = prune(ctx, s.cutoff)
	s.failed("old tasks", err)
}
