package sqlite

import (
	"context"
	"database/sql"
	"slices"

	"github.com/ambassy/ambassy/acpbridge/internal/store/staged"
	"github.com/ambassy/ambassy/shared/taskstore"
)

// Receipts implements [taskstore.Reliable]. Only messages of an earlier version share an id. Each of those
// takes a read of its task to compare, so the latest hundred must do.
func (s *Store) Receipts(ctx context.Context, owner, messageID string) ([]taskstore.Receipt, error) {
	var receipts []taskstore.Receipt
	err := s.reader.each(ctx, `SELECT t.id, r.digest FROM receipts r INDEXED BY receipts_by_id JOIN tasks t ON t.seq = r.task
		WHERE r.owner = ? AND r.message_id = ? ORDER BY r.task DESC LIMIT 100`, []any{owner, messageID}, func(rows *sql.Rows) error {
		receipt := taskstore.Receipt{MessageID: messageID}
		err := rows.Scan(&receipt.TaskID, &receipt.Digest)
		receipts = append(receipts, receipt)
		return err
	})
	slices.Reverse(receipts)
	return receipts, err
}

func writeReceipts(tx *pool, task int64, c *staged.Change) error {
	for _, receipt := range c.Receipts {
		if _, err := tx.exec("INSERT INTO receipts (task, message_id, owner, digest) SELECT seq, ?, owner, ? FROM tasks WHERE seq = ?",
			receipt.MessageID, receipt.Digest, task); err != nil {
			return err
		}
	}
	if !c.DropReceipts {
		return nil
	}
	_, err := tx.exec("DELETE FROM receipts WHERE task = ?", task)
	return err
}
