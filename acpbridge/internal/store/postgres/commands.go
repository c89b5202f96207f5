package postgres

import (
	"context"
	"errors"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/jackc/pgx/v5"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/shared/taskstore"
)

// OpenToRead is [Open] for a command that only reads. It upgrades no schema, since older replicas could then not start again.
func OpenToRead(ctx context.Context, url string) (*DB, error) {
	db, err := New(url)
	if err != nil {
		return nil, err
	}
	known, _ := migrations.ReadDir("migrations") // the name is valid
	var stored int
	err = db.one(ctx, "SELECT max(version_id) FROM schema_versions", nil, &stored)
	if err == nil && stored < len(known) {
		err = errors.New("the database has an older schema; start a replica of this version first")
	} else if !errors.Is(err, taskstore.ErrUnavailable) { // a new database has no such table
		err = db.Prepare(ctx)
	}
	if err != nil {
		db.Close()
		return nil, err
	}
	return db, nil
}

// Find returns the conversations that have id as their own or as a task's. With start, it need only be the start of their own.
// It reads all the agent's tasks, so it is for the operator's commands.
func (s *Store) Find(ctx context.Context, id string, start bool) ([]domain.Key, error) {
	last := id
	if start {
		last += "\xff" // which sorts after all text
	}
	return collect(ctx, s.db, `SELECT owner, context_id FROM tasks WHERE agent = $1 AND (context_id BETWEEN $2 AND $3 OR id = $4)
		UNION SELECT owner, context_id FROM conversations WHERE agent = $1 AND context_id BETWEEN $2 AND $3 ORDER BY 1, 2`,
		[]any{s.agent, []byte(id), []byte(last), idArg(a2a.TaskID(id))},
		func(row pgx.CollectableRow, key *domain.Key) error {
			return row.Scan(asText{&key.Owner}, asText{&key.ContextID})
		})
}
