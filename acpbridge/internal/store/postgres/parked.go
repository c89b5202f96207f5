package postgres

import (
	"context"
	"encoding/binary"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/jackc/pgx/v5"
)

// ReserveParked implements [taskstore.Shared]. It is fenced, but does not go through the
// writer, whose transaction would keep every replica waiting for the lock if this one froze.
func (s *Store) ReserveParked(ctx context.Context, id a2a.TaskID) (others map[string]int, err error) {
	task, err := s.openTask(ctx, id, nil)
	if err != nil {
		return nil, err
	}
	err = s.db.whileHeld(ctx, func() error {
		others = map[string]int{}
		var batch pgx.Batch
		batch.Queue("SELECT pg_advisory_xact_lock($1)", int64(binary.BigEndian.Uint64(digest("parked", s.agent))))
		batch.Queue("UPDATE tasks t SET parking = true WHERE id = $1 AND EXISTS (SELECT 1 FROM leases WHERE conversation = t.conversation AND epoch = $2)",
			string(id), task.lease.epoch)
		batch.Queue("SELECT owner, count(*) FROM tasks WHERE NOT finished AND (parked OR parking) AND agent = $1 AND id <> $2 GROUP BY owner", s.agent, string(id)).
			Query(func(rows pgx.Rows) error {
				var owner string
				var n int
				_, err := pgx.ForEachRow(rows, []any{asText{&owner}, &n}, func() error { others[owner] = n; return nil })
				return err
			})
		return s.db.atOnce(ctx, &batch)
	})
	return others, err
}
