package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/store/transfer"
	"github.com/ambassy/ambassy/shared/taskstore"
)

var _ transfer.Target = (*Store)(nil)

// importing runs a transaction of an import. That has no deadline as a whole, since a conversation can be of any size.
func (db *DB) importing(ctx context.Context, run func(*importTx) error) error {
	opening, cancel := context.WithTimeout(ctx, shortTimeout)
	defer cancel()
	// The tables grow faster than their statistics, so a scan that looks cheap would soon take most of the time.
	open, err := db.pool.BeginTx(opening, pgx.TxOptions{BeginQuery: "BEGIN; SET LOCAL enable_seqscan = off; SET LOCAL jit = off"})
	if err != nil {
		return explain(ctx, err)
	}
	t := &importTx{open: open}
	if err = run(t); err == nil {
		err = t.send(ctx)
	}
	closing, cancel := context.WithTimeout(ctx, longTimeout)
	defer cancel()
	if err != nil {
		_ = open.Rollback(closing) // or else the connection is closed
		return explain(ctx, err)
	}
	return explain(ctx, open.Commit(closing))
}

// An importTx gathers statements, and sends them together.
type importTx struct {
	open  pgx.Tx
	batch pgx.Batch
	bytes int
}

func (t *importTx) send(ctx context.Context) error {
	bounded, cancel := context.WithTimeout(ctx, longTimeout)
	defer cancel()
	batch := t.batch
	t.batch, t.bytes = pgx.Batch{}, 0
	return t.open.SendBatch(bounded, &batch).Close()
}

// each queues a query, whose rows are scanned into fields for visit.
func (t *importTx) each(query string, arg any, fields []any, visit func()) {
	t.batch.Queue(query, arg).Query(func(rows pgx.Rows) error {
		_, err := pgx.ForEachRow(rows, fields, func() error { visit(); return nil })
		return err
	})
}

func (s *Store) keysOf(contexts []*transfer.Context) (keys [][]byte) {
	for _, c := range contexts {
		keys = append(keys, s.key(c.Key.Owner, c.Key.ContextID))
	}
	return keys
}

// Standings implements [transfer.Target].
func (s *Store) Standings(ctx context.Context, contexts []*transfer.Context) (standings []transfer.Standing, err error) {
	err = s.db.importing(ctx, func(t *importTx) error {
		standings = t.standings(s.keysOf(contexts))
		return nil
	})
	return standings, err
}

// standings are filled in by the next send.
func (t *importTx) standings(keys [][]byte) []transfer.Standing {
	all := make([]transfer.Standing, len(keys))
	for i := range all {
		all[i].Imported, all[i].Present = transfer.Marks{}, transfer.Marks{}
	}
	const from = " FROM unnest($1::bytea[]) WITH ORDINALITY AS k (conversation, place) JOIN "
	var i int
	var id, text string
	var when int64
	var marks []int64
	var save domain.Save
	t.each("SELECT place - 1, installation, marks"+from+"imports USING (conversation)", keys, []any{&i, &id, &marks}, func() {
		all[i].Installation = id
		for _, mark := range marks {
			all[i].Imported[mark] = true
		}
	})
	t.each("SELECT place - 1, id, state, updated"+from+"tasks USING (conversation)", keys, []any{&i, &id, &text, &when},
		func() { all[i].Present.AddTask(id, text, when) })
	t.each("SELECT place - 1, workspace, session_id, last_used"+from+"conversations USING (conversation)", keys, []any{&i, &id, asText{&text}, &when},
		func() { all[i].Present.AddRecord(id, text, when) })
	t.each("SELECT place - 1, t.id, c.body"+from+"tasks t USING (conversation) JOIN push_configs c ON c.task = t.id", keys, []any{&i, &id, &text},
		func() { all[i].Present.AddPushConfig(id, text) })
	t.each("SELECT place - 1, workspace, root"+from+"saves USING (conversation)", keys, []any{&i, &save.Workspace, &save.Root},
		func() { all[i].Save = save })
	t.each("SELECT place - 1"+from+"leases l USING (conversation) JOIN replicas r ON r.id = l.replica WHERE r.expires > now()", keys, []any{&i},
		func() { all[i].Held = true })
	return all
}

// Import implements [transfer.Target]. Its leases begin and end within its transaction. So a replica that wants
// one waits for the commit, and a kill leaves none behind.
func (s *Store) Import(ctx context.Context, installation string, contexts []*transfer.Context) error {
	keys, holder := s.keysOf(contexts), rand.Text()
	err := s.db.importing(ctx, func(t *importTx) error {
		var leased int
		t.batch.Queue("INSERT INTO replicas (id, name, version, agents, slots, draining, expires) VALUES ($1, 'migrate', '', '{}', 0, true, now())", holder)
		t.batch.Queue(`WITH taken AS (INSERT INTO leases (conversation, replica) SELECT unnest($1::bytea[]), $2 ON CONFLICT DO NOTHING RETURNING 1)
			SELECT count(*) FROM taken`, keys, holder).QueryRow(func(row pgx.Row) error { return row.Scan(&leased) })
		standings := t.standings(keys)
		if err := t.send(ctx); err != nil {
			return err
		}
		rows := newImportedRows(s, t)
		for i, c := range contexts {
			standing := standings[i]
			if leased < len(keys) || !standing.Judge(c.Marks).Copies() {
				return transfer.ErrMoved
			}
			if len(standing.Present) > 0 { // a finished task that the source has pruned since is left to retention
				t.batch.Queue("DELETE FROM tasks WHERE conversation = $1 AND (id = ANY ($2) OR NOT finished)", keys[i], c.TaskIDs)
				t.batch.Queue("DELETE FROM transcripts WHERE conversation = $1", keys[i])
			}
			if err := rows.write(ctx, keys[i], c); err != nil {
				return err
			}
			maps.Copy(standing.Imported, c.Marks)
			t.batch.Queue(`INSERT INTO imports (conversation, installation, marks) VALUES ($1, $2, $3)
				ON CONFLICT (conversation) DO UPDATE SET installation = $2, marks = $3`, keys[i], installation, slices.Collect(maps.Keys(standing.Imported)))
		}
		after := t.standings(keys)
		if err := rows.readBack(ctx); err != nil {
			return err
		}
		for i, c := range contexts {
			if after[i].Judge(c.Marks) != transfer.Unchanged {
				return readsOtherwise("tasks")
			}
		}
		t.batch.Queue("DELETE FROM replicas WHERE id = $1", holder)
		t.batch.Queue("SELECT announce_change()")
		return nil
	})
	if errors.Is(explainConflict(err), taskstore.ErrExists) {
		return errors.New("its tasks are in PostgreSQL already, under another caller or agent")
	}
	return err
}

// ImportSpend implements [transfer.Target]. An installation has sums of its own, as a process does.
func (s *Store) ImportSpend(ctx context.Context, installation string, spend []domain.Spend) error {
	process := "import " + installation
	stored := func() (map[string]domain.Budget, error) {
		sums, err := s.spend(ctx, "process = $2", process)
		return spendByID(sums), err
	}
	if before, err := stored(); err != nil || maps.Equal(before, spendByID(spend)) {
		return err
	}
	if err := s.db.importing(ctx, func(t *importTx) error {
		t.batch.Queue("DELETE FROM spend WHERE agent = $1 AND process = $2", s.agent, process) // the released version moves a sum to its last day
		for _, sum := range spend {
			queueSpend(&t.batch, process, s.agent, 0, sum)
		}
		return nil
	}); err != nil {
		return err
	}
	after, err := stored()
	if err == nil && !maps.Equal(after, spendByID(spend)) {
		return readsOtherwise("spend")
	}
	return err
}

func spendByID(sums []domain.Spend) map[string]domain.Budget {
	byID := map[string]domain.Budget{}
	for _, sum := range sums {
		byID[string(spendID("", "", sum))] = sum.Budget
	}
	return byID
}

// ImportLogin adds one of the console's logins, and reports whether it did. One that has been revoked here stays so.
func (db *DB) ImportLogin(ctx context.Context, id string, record []byte, dryRun bool) (added bool, err error) {
	query, args := "SELECT NOT EXISTS (SELECT 1 FROM imports WHERE conversation = $1)", []any{digest("login", id)}
	if !dryRun {
		query, args = `WITH first AS (INSERT INTO imports (conversation, installation, marks) VALUES ($1, '', '{}') ON CONFLICT DO NOTHING RETURNING 1),
			added AS (INSERT INTO logins (id, record) SELECT $2, $3 FROM first ON CONFLICT DO NOTHING RETURNING record)
			SELECT EXISTS (SELECT 1 FROM added WHERE record = $3)`, append(args, []byte(id), string(record))
	}
	err = db.one(ctx, query, args, &added)
	return added, err
}

// MarkImported notes that a run has got to the end of an installation.
func (db *DB) MarkImported(ctx context.Context, installation string) error {
	return db.exec(ctx, "INSERT INTO imported_installations VALUES ($1) ON CONFLICT DO NOTHING", installation)
}

// Imported reports whether one has.
func (db *DB) Imported(ctx context.Context, installation string) (imported bool, err error) {
	err = db.one(ctx, "SELECT EXISTS (SELECT 1 FROM imported_installations WHERE id = $1)", []any{installation}, &imported)
	return imported, err
}
