package sqlite

import (
	"context"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/store/staged"
)

// Checkpoint returns how far a task has got.
func (s *Store) Checkpoint(ctx context.Context, id a2a.TaskID) (c domain.Checkpoint, err error) {
	s.writer.flush()
	err = s.reader.one(ctx, "SELECT checkpoint, (SELECT coalesce(max(p.seq), 0) FROM pieces p WHERE p.task = t.seq AND p.kind = ?) FROM tasks t WHERE id = ?",
		[]any{int(staged.Message), string(id)}, asJSON{&c}, &c.Arrival)
	return c, err
}

// SaveCheckpoint replaces the checkpoint of a stored task, durably.
func (s *Store) SaveCheckpoint(_ context.Context, id a2a.TaskID, c domain.Checkpoint) error {
	return s.writer.do(checkpointOp(id, c))
}

// SaveCheckpointSoon replaces it with the next commit. A fault is not reported.
func (s *Store) SaveCheckpointSoon(_ context.Context, id a2a.TaskID, c domain.Checkpoint) {
	_ = s.writer.add(checkpointOp(id, c))
}

func checkpointOp(id a2a.TaskID, c domain.Checkpoint) *op {
	return &op{run: func(tx *pool) error {
		_, err := tx.exec("UPDATE tasks SET checkpoint = ? WHERE id = ?", asJSON{c}, string(id))
		return err
	}}
}
