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

// AddReportedSoon adds to what the agent has used by its own report, with the next commit. A fault is not reported.
func (s *Store) AddReportedSoon(_ context.Context, caller, day string, used domain.Budget) {
	_ = s.writer.add(&op{run: func(tx *pool) error {
		_, err := tx.exec(`INSERT INTO reported_spend VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) ON CONFLICT DO UPDATE
			SET turns = turns + ?4, tokens = tokens + ?5, usd = usd + ?6, other = other + ?7, unpriced = unpriced OR ?8`,
			day, caller, used.OtherCost.Currency, used.Turns, used.TotalTokens, used.CostUSD, used.OtherCost.Amount, used.Unpriced)
		return err
	}})
}

// Spend returns what has passed the gateway, and what the agent has reported besides, on the days from first to last.
func (s *Store) Spend(ctx context.Context, first, last string) ([]domain.Spend, error) {
	s.writer.flush()
	return readSpend(ctx, s.reader, first, last)
}

func readSpend(ctx context.Context, p *pool, first, last string) (all []domain.Spend, err error) {
	err = p.each(ctx, `SELECT day, owner, false, spent FROM spend WHERE day BETWEEN ?1 AND ?2
		UNION ALL
		SELECT day, owner, true, json_object('turns', turns, 'totalTokens', tokens, 'costUsd', usd, 'unpriced', json(iif(unpriced, 'true', 'false')),
			'otherCost', json_object('amount', other, 'currency', currency)) FROM reported_spend WHERE day BETWEEN ?1 AND ?2
		ORDER BY 1, 2, 3`, []any{first, last}, func(rows *sql.Rows) error {
		var spend domain.Spend
		err := rows.Scan(&spend.Day, &spend.Owner, &spend.Reported, asJSON{&spend.Budget})
		all = append(all, spend)
		return err
	})
	return all, err
}
