package postgres

import (
	"context"
	"errors"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/jackc/pgx/v5"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/shared/taskstore"
)

// PostApproval shows a request at every replica, with the next commit, and for as long as this replica lasts.
func (db *DB) PostApproval(ref domain.Ref, a domain.Approval) {
	held, err := db.leaseOf(keyOf(ref))
	if err != nil { // its turn is being stopped
		return
	}
	_ = held.writer.add(&op{lease: held, queue: func(t *tx) error {
		t.Queue("DELETE FROM approvals WHERE id = $1 AND decision IS NOT NULL", a.ID)
		t.Queue("INSERT INTO approvals (id, replica, brief, whole) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING", a.ID, held.writer.replica, a.Brief, a.Whole)
		return nil
	}})
}

// SettleApproval replaces a request by its decision, with the next commit. It keeps this replica's latest few of those.
func (db *DB) SettleApproval(a domain.Approval, keep int) {
	w := db.writer.Load()
	_ = w.add(&op{queue: func(t *tx) error {
		t.Queue("UPDATE approvals SET brief = $3, whole = NULL, decision = $4 WHERE id = $1 AND replica = $2", a.ID, w.replica, a.Brief, a.Decision)
		t.Queue("DELETE FROM approvals WHERE id IN (SELECT id FROM approvals WHERE replica = $1 AND decision IS NOT NULL ORDER BY seq DESC OFFSET $2)", w.replica, keep)
		return nil
	}})
}

// FlushApprovals returns once the other replicas can read what this one has posted and settled.
func (db *DB) FlushApprovals(ctx context.Context) error { return db.flush(ctx) }

const liveApprovals = "FROM approvals a JOIN replicas r ON r.id = a.replica AND r.expires > now()"

// Approvals returns the requests that wait, the oldest first, and none of them whole.
func (db *DB) Approvals(ctx context.Context) ([]domain.Approval, error) {
	return collect(ctx, db, "SELECT a.id, brief "+liveApprovals+" WHERE decision IS NULL ORDER BY seq", nil,
		func(row pgx.CollectableRow, a *domain.Approval) error { return row.Scan(&a.ID, &a.Brief) })
}

// Approval returns a request that waits or was settled lately, and whether there is one.
func (db *DB) Approval(ctx context.Context, id string) (a domain.Approval, found bool, err error) {
	err = db.one(ctx, "SELECT a.id, brief, whole, decision "+liveApprovals+" WHERE a.id = $1", []any{idArg(a2a.TaskID(id))}, &a.ID, &a.Brief, &a.Whole, &a.Decision)
	if errors.Is(err, taskstore.ErrNotFound) {
		return a, false, nil
	}
	return a, err == nil, err
}
