package postgres

import (
	"context"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/jackc/pgx/v5"

	"github.com/ambassy/ambassy/shared/taskstore"
)

// commitsAtOnce bounds what a subscriber holds. A commit's events are about a megabyte at most, unless one artifact is larger.
const commitsAtOnce = 16

func taskTopic(id a2a.TaskID) topic { return topicOf('t', digest(string(id))) }

// EventsAfter implements [taskstore.Shared].
func (s *Store) EventsAfter(ctx context.Context, id a2a.TaskID, after taskstore.Position) (events [][]byte, _ taskstore.Position, _ error) {
	woken, stop := s.db.wakes.watch(taskTopic(id))
	defer stop()
	type commit struct {
		latest, position taskstore.Position
		bodies           [][]byte
	}
	for {
		commits, err := collect(ctx, s.db, `SELECT t.position, coalesce(e.position, 0), e.bodies FROM tasks t
			LEFT JOIN events e ON e.task = t.id AND e.position > $2 AND e.position <= $2 + $3 WHERE t.id = $1 ORDER BY 2`, []any{string(id), after, commitsAtOnce},
			func(row pgx.CollectableRow, c *commit) error { return row.Scan(&c.latest, &c.position, &c.bodies) })
		switch {
		case err != nil:
			return nil, 0, err
		case len(commits) == 0:
			return nil, 0, taskstore.ErrNotFound
		case commits[0].latest != after: // it is less after a restore from a backup
			for _, c := range commits {
				if after++; c.position != after {
					return nil, 0, taskstore.ErrBehind
				}
				events = append(events, c.bodies...)
			}
			return events, after, nil
		}
		select {
		case <-woken:
		case <-ctx.Done():
			return nil, 0, context.Cause(ctx)
		}
	}
}
