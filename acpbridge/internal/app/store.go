package app

import (
	"context"
	"path/filepath"

	"github.com/ambassy/ambassy/acpbridge/internal/api/admin"
	"github.com/ambassy/ambassy/acpbridge/internal/core/conversation"
	"github.com/ambassy/ambassy/acpbridge/internal/core/retention"
	"github.com/ambassy/ambassy/acpbridge/internal/core/traffic"
	"github.com/ambassy/ambassy/acpbridge/internal/core/transcript"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/store/postgres"
	"github.com/ambassy/ambassy/acpbridge/internal/store/sqlite"
	"github.com/ambassy/ambassy/shared/taskstore"
)

// store is all that an agent keeps, in SQLite or in PostgreSQL.
type store interface {
	taskstore.Reliable
	conversation.Store
	traffic.Store
	retention.Store
	transcript.Store
	admin.Catalog
	admin.Tasks

	// OnChange has announce told of each conversation that has changed. The zero key stands for any.
	OnChange(announce func(domain.Key))
	Ping(context.Context) error
}

// openStore also locks the agent's state folder, until it is closed.
func (a *agent) openStore(ctx context.Context) error {
	if !a.cfg.Replica() {
		own, err := sqlite.Open(ctx, a.cfg.Dir(), a.cfg.Agent)
		if err == nil {
			a.store, a.folder = own, own
		}
		return err
	}
	lock, err := sqlite.Lock(ctx, filepath.Join(a.cfg.Dir(), "cache"))
	if err != nil {
		return err
	}
	rest, err := sqlite.Open(ctx, filepath.Join(a.cfg.Dir(), "pending"), a.cfg.Agent)
	if err == nil {
		a.store, a.folder = pendingStore{a.bridge.db.Store(a.cfg.Agent), pendingRest{rest}}, lock
	}
	return err
}

// pendingStore takes from a scratch database the methods that PostgreSQL's store does not have yet.
type pendingStore struct {
	*postgres.Store
	pendingRest
}

type pendingRest struct{ *sqlite.Store }
