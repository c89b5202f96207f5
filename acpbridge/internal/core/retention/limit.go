package retention

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/ambassy/ambassy/acpbridge/internal/confine/limits"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

const (
	// With no ACP_MAX_STORAGE_BYTES nobody has asked for work to go early. So the
	// limit then spares the last day's, and all that is inherited.
	defaultMaxBytes = 20 << 30
	defaultSpared   = 24 * time.Hour

	// checkDelay passes between a task's ending and the check that it causes, so that its caller can read it.
	checkDelay = 5 * time.Second
	// checkInterval catches the growth of work that is running.
	checkInterval = time.Minute
)

// A Limit holds the state folders of all agents together to one size. It finds the
// time before which finished work must go, and each folder is then pruned as if by age.
type Limit struct {
	changed chan struct{}
	stuck   bool // as the last check found

	mu      sync.Mutex
	folders []*Pruner
}

// NewLimit returns a limit with no folders.
func NewLimit() *Limit { return &Limit{changed: make(chan struct{}, 1)} }

// Add puts a folder under the limit.
func (l *Limit) Add(p *Pruner) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.folders = append(l.folders, p)
}

// Changed asks [Limit.Run] for a check. It never waits.
func (l *Limit) Changed() {
	select {
	case l.changed <- struct{}{}:
	default:
	}
}

// Excess is what was found of storage that is over its limit.
type Excess struct {
	Bytes    int64 `json:"bytes"` // of all agents
	MaxBytes int64 `json:"maxBytes"`
	// Cutoff is the time before which finished work has to go, or zero if none can.
	Cutoff time.Time `json:"cutoff"`
	// Left is roughly what remains without that work.
	Left int64 `json:"left"`
}

// Run prunes for size at once, after each change and from time to time, until ctx ends. Zero is the default size.
func (l *Limit) Run(ctx context.Context, maxBytes int64) {
	for {
		began := time.Now()
		l.Enforce(ctx, maxBytes)
		pause := min(max(checkDelay, 20*time.Since(began)), checkInterval) // a twentieth of the time, in a large folder
		select {
		case <-l.changed:
		case <-time.After(checkInterval):
		case <-ctx.Done():
			return
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
	}
}

// Enforce prunes for size once. Calls must not overlap.
func (l *Limit) Enforce(ctx context.Context, maxBytes int64) {
	l.stuck = l.enforce(ctx, maxBytes, l.stuck)
}

// enforce makes one check, and reports whether storage is over the limit with nothing that can go. That is logged only when it is news.
func (l *Limit) enforce(ctx context.Context, maxBytes int64, wasStuck bool) (stuck bool) {
	folders := l.list()
	excess, err := l.check(ctx, Request{MaxBytes: maxBytes}, checkDelay)
	if stuck = err != nil || excess != nil && excess.Cutoff.IsZero(); stuck {
		if !wasStuck && ctx.Err() == nil {
			s := sweep{Pruner: folders[0], report: Report{Excess: excess}}
			s.failed("measure the storage", err)
			s.log("")
		}
		return true
	}
	if excess != nil {
		for _, p := range folders {
			s := sweep{Pruner: p, cutoff: excess.Cutoff, report: Report{Excess: excess}}
			s.conversations(ctx)
			s.tasks(ctx)
			s.failed("compact the database", p.Store.Compact(ctx))
			if ctx.Err() == nil && !s.report.empty() {
				s.log("")
			}
			if s.report.Tasks > 0 {
				l.Changed() // their sizes were estimates
			}
		}
	}
	return false
}

func (l *Limit) list() []*Pruner {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.folders)
}

// check returns nil for storage that is within the limit. Work of the last while is spared.
func (l *Limit) check(ctx context.Context, request Request, spared time.Duration) (*Excess, error) {
	folders := l.list()
	var total domain.Storage
	for _, p := range folders {
		storage, err := p.measure(ctx)
		if err != nil {
			return nil, err
		}
		total.Bytes, total.Slack = total.Bytes+storage.Bytes, total.Slack+storage.Slack
		if storage.LatestEnding.After(total.LatestEnding) {
			total.LatestEnding = storage.LatestEnding
		}
	}
	excess := &Excess{Bytes: total.Bytes, Left: total.Bytes, MaxBytes: cmp.Or(request.MaxBytes, defaultMaxBytes)}
	if total.Bytes <= excess.MaxBytes {
		for _, p := range folders {
			if total.Bytes+total.Slack > excess.MaxBytes && !request.DryRun {
				if err := p.Store.Compact(ctx); err != nil {
					return nil, err
				}
			}
		}
		return nil, nil
	}

	var oldest []domain.FinishedWork
	for _, p := range folders {
		work, err := p.Store.OldestWork(ctx, excess.Bytes-excess.MaxBytes)
		if err != nil {
			return nil, err
		}
		oldest = append(oldest, work...)
	}
	slices.SortFunc(oldest, func(a, b domain.FinishedWork) int { return a.LastUsed.Compare(b.LastUsed) })

	if request.MaxBytes == 0 {
		spared = defaultSpared
	}
	keepFrom := time.Now().Add(-spared).Truncate(time.Millisecond)
	// The latest task stays with its conversation, or one that is larger than the limit could never be read.
	if latest := total.LatestEnding; !latest.IsZero() && latest.Before(keepFrom) {
		keepFrom = latest
	}
	inherited := slices.IndexFunc(oldest, func(work domain.FinishedWork) bool { return work.Inherited })
	if request.MaxBytes == 0 && inherited >= 0 && oldest[inherited].LastUsed.Before(keepFrom) {
		keepFrom = oldest[inherited].LastUsed
	}
	for _, work := range oldest {
		if excess.Left <= excess.MaxBytes || !work.LastUsed.Before(keepFrom) {
			break
		}
		excess.Cutoff, excess.Left = work.LastUsed.Add(time.Millisecond), max(0, excess.Left-work.Bytes)
	}
	return excess, nil
}

// measure walks only the workspaces that may have changed since they were last walked.
func (p *Pruner) measure(ctx context.Context) (domain.Storage, error) {
	store, ok := p.Store.(Measured)
	if !ok {
		return p.Store.Storage(ctx)
	}
	unmeasured, err := store.Unmeasured(ctx)
	if err != nil {
		return domain.Storage{}, err
	}
	for _, c := range unmeasured {
		began, bytes := time.Now(), int64(0)
		if dir, ok := p.Workspaces.Removable(c.Workspace); ok {
			bytes = limits.DiskUse(ctx, dir)
		}
		if err := ctx.Err(); err != nil {
			return domain.Storage{}, err
		}
		if err := store.SaveWorkspaceSize(ctx, c.Key, bytes, began); err != nil {
			return domain.Storage{}, fmt.Errorf("record a workspace's size: %w", err)
		}
	}
	return p.Store.Storage(ctx)
}
