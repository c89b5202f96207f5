package app

import (
	"context"
	"path/filepath"

	"github.com/ambassy/ambassy/acpbridge/internal/api/admin"
	"github.com/ambassy/ambassy/acpbridge/internal/core/conversation"
	"github.com/ambassy/ambassy/acpbridge/internal/core/retention"
	"github.com/ambassy/ambassy/acpbridge/internal/core/traffic"
	"github.com/ambassy/ambassy/acpbridge/internal/store/sqlite"
	"github.com/ambassy/ambassy/shared/taskstore"
)

// store is all that an agent keeps, in SQLite or in PostgreSQL.
type store interface {
	taskstore.Reliable
	conversation.Store
	traffic.Store
	retention.Store
	admin.Catalog
	admin.Tasks
}

// openStore also locks the agent's state folder, until it is closed.
func (a *agent) openStore(ctx context.Context) error {
	if !a.cfg.Replica() {
		own, err := sqlite.Open(ctx, a.cfg.Dir(), a.cfg.Agent)
		if err == nil {
			a.store, a.own, a.folder = own, own, own
		}
		return err
	}
	lock, err := sqlite.Lock(ctx, filepath.Join(a.cfg.Dir(), "cache"))
	if err != nil {
		return err
	}
	a.shared = a.bridge.db.Store(a.cfg.Agent)
	a.store, a.folder = a.shared, lock
	return nil
}

// reportDamage waits for the check of a database that was opened before it had been checked.
func (a *agent) reportDamage(ctx context.Context) {
	if a.own == nil {
		return
	}
	if err := a.own.Checked(ctx); err != nil && ctx.Err() == nil {
		a.report(err)
	}
}
