package sqlite

import (
	"context"
	"database/sql"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

// Spent returns what a caller has spent on a day.
func (s *Store) Spent(ctx context.Context, caller, day string) (spent domain.Budget, err error) {
	s.writer.flush()
	err = s.reader.each(ctx, "SELECT spent FROM spend WHERE owner = ? AND day = ?", []any{caller, day}, func(rows *sql.Rows) error {
		return rows.Scan(asJSON{&spent})
	})
	return spent, err
}

// SaveSpentSoon replaces that sum with the next commit. A fault is not reported, and the next save makes it good.
func (s *Store) SaveSpentSoon(_ context.Context, caller, day string, spent domain.Budget) {
	_ = s.writer.add(&op{run: func(tx *pool) error {
		_, err := tx.exec("INSERT OR REPLACE INTO spend VALUES (?, ?, ?)", caller, day, asJSON{spent})
		return err
	}})
}
