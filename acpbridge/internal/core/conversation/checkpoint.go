package conversation

import (
	"context"
	"fmt"
	"sync"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

// checkpoint keeps a task's stored checkpoint up to date. It is safe for concurrent use.
type checkpoint struct {
	ctx   context.Context // for the store, and never done
	store Store
	task  a2a.TaskID

	mu      sync.Mutex // held over each save, so that they go in order
	current domain.Checkpoint

	traceSaved sync.Once
}

func (c *checkpoint) get() domain.Checkpoint {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.current
}

// save returns when the change is durable.
func (c *checkpoint) save(change func(*domain.Checkpoint)) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(&c.current)
	if err := c.store.SaveCheckpoint(c.ctx, c.task, c.current); err != nil {
		return fmt.Errorf("its progress could not be stored: %w", err)
	}
	return nil
}

// saveSoon is for a change that a crash may lose.
func (c *checkpoint) saveSoon(change func(*domain.Checkpoint)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(&c.current)
	c.store.SaveCheckpointSoon(c.ctx, c.task, c.current)
}

// saveTrace is for a task that a restart finds still queued, and so with no other checkpoint.
func (c *checkpoint) saveTrace() {
	c.traceSaved.Do(func() {
		if c.get().Trace != "" {
			c.saveSoon(func(*domain.Checkpoint) {})
		}
	})
}

// spend notes a model request.
func (c *checkpoint) spend(usage domain.Budget) {
	c.saveSoon(func(c *domain.Checkpoint) {
		c.SpentUSD, c.Unbilled = domain.RoundUSD(c.SpentUSD+usage.CostUSD), c.Unbilled.Plus(usage)
	})
}

// noteGap keeps the first reason why the answer may lack a part.
func (c *checkpoint) noteGap(reason error) {
	if c.get().Gap == "" {
		_ = c.save(func(c *domain.Checkpoint) { c.Gap = reason.Error() }) // the next save has it too
	}
}
