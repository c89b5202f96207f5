package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/store/transfer"
)

const (
	// copyName is a folder for the copy of a database whose schema is older.
	copyName       = "migrating"
	exportLockName = "migrate.lock"
	// installationName is a file with a random id, by which a target tells this folder from other people's.
	installationName = "installation"
)

// An Export is a [transfer.Source]. It leaves the database as it is, and keeps a lone bridge out of the folder, but no replica.
type Export struct {
	dir    string
	locks  [2]*flock.Flock
	reader *pool
}

// OpenExport reads an older schema through a migrated copy, so that the version which wrote the database can still open it.
func OpenExport(ctx context.Context, dir, agent string) (_ *Export, err error) {
	e := &Export{dir: dir, locks: [...]*flock.Flock{flock.New(filepath.Join(dir, lockName)), flock.New(filepath.Join(dir, exportLockName))}}
	if err := e.lock(ctx); err != nil {
		return nil, errors.Join(err, e.unlock())
	}
	path := filepath.Join(dir, databaseName)
	version, _, err := inspect(ctx, path, false)
	if err == nil && version < schemaVersion {
		path, err = migratedCopy(ctx, dir, version, agent)
	}
	if err == nil {
		e.reader, err = openReader(path)
	}
	if err != nil {
		return nil, errors.Join(err, e.Close())
	}
	return e, nil
}

func (e *Export) lock(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, lockTimeout)
	defer cancel()
	if _, err := e.locks[0].TryRLockContext(ctx, lockTimeout/20); errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("%s: %w: stop it first", e.dir, ErrLocked)
	} else if err != nil {
		return err
	}
	_, err := e.locks[1].TryLockContext(ctx, lockTimeout/20)
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("%s: another `acpbridge migrate` is copying this folder", e.dir)
	}
	return err
}

func (e *Export) unlock() error { return errors.Join(e.locks[0].Close(), e.locks[1].Close()) }

// InUse reports whether a lone bridge has the folder.
func InUse(dir string) bool {
	lock := flock.New(filepath.Join(dir, lockName), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	return !free && err == nil
}

// Installation returns the id that [Export.SetInstallation] has given a folder, or "".
func Installation(dir string) string {
	id, _ := os.ReadFile(filepath.Join(dir, installationName))
	return strings.TrimSpace(string(id))
}

// SetInstallation stores the folder's id.
func (e *Export) SetInstallation(id string) error {
	return os.WriteFile(filepath.Join(e.dir, installationName), []byte(id+"\n"), 0o600)
}

func migratedCopy(ctx context.Context, dir string, version int, agent string) (path string, err error) {
	path = filepath.Join(dir, copyName, databaseName)
	defer func() {
		if err != nil {
			err = fmt.Errorf("make %s, a copy in the present schema: %w", path, explain(err))
		}
	}()
	if err := errors.Join(os.RemoveAll(filepath.Dir(path)), os.Mkdir(filepath.Dir(path), 0o700)); err != nil { // a kill leaves one behind
		return path, err
	}
	original, err := openReader(filepath.Join(dir, databaseName))
	if err != nil {
		return path, err
	}
	defer original.close()
	if _, err := original.db.ExecContext(ctx, "VACUUM INTO ?", path); err != nil {
		return path, err
	}
	copied, err := openPool(path, "rw", 1, "synchronous(off)")
	if err != nil {
		return path, err
	}
	return path, errors.Join(migrate(ctx, copied.db, migrations, version, agent), copied.close())
}

// Close gives up the folder.
func (e *Export) Close() (err error) {
	if e.reader != nil {
		err = e.reader.close()
	}
	return errors.Join(err, os.RemoveAll(filepath.Join(e.dir, copyName)), e.unlock())
}

// Spend implements [transfer.Source].
func (e *Export) Spend(ctx context.Context, first, last string) ([]domain.Spend, error) {
	return readSpend(ctx, e.reader, first, last)
}

// Contexts implements [transfer.Source]. They come in the order of their latest tasks.
func (e *Export) Contexts(ctx context.Context, visit func(*transfer.Context) error) error {
	return e.reader.each(ctx, `SELECT owner, context_id FROM (SELECT owner, context_id, seq FROM tasks UNION ALL SELECT owner, context_id, 0 FROM conversations)
		GROUP BY owner, context_id ORDER BY max(seq)`, nil, func(rows *sql.Rows) error {
		var key domain.Key
		if err := rows.Scan(&key.Owner, &key.ContextID); err != nil {
			return err
		}
		c, err := e.context(ctx, key)
		if err != nil {
			return err
		}
		return visit(c)
	})
}

// inContext chooses the tasks t of the owner ?1 and the context ?2.
const inContext = " WHERE t.owner = ?1 AND t.context_id = ?2 "

func (e *Export) context(ctx context.Context, key domain.Key) (*transfer.Context, error) {
	args := []any{key.Owner, key.ContextID}
	c := &transfer.Context{Key: key, Marks: transfer.Marks{}, Rows: func(ctx context.Context, visit func(any) error) error { return e.rows(ctx, args, visit) }}
	records, err := conversations(ctx, e.reader, "c.owner = ? AND c.context_id = ?", args...)
	if err != nil {
		return nil, err
	} else if len(records) > 0 {
		c.Record = &records[0]
		c.Marks.AddRecord(c.Record.Workspace, c.Record.SessionID, c.Record.LastUsed.UnixMilli())
	}
	last := ""
	return c, e.reader.each(ctx, `SELECT t.id, t.state, t.updated, (SELECT coalesce(sum(octet_length(body)), 0) FROM pieces WHERE task = t.seq), c.body
		FROM tasks t INDEXED BY tasks_by_context LEFT JOIN push_configs c ON c.task = t.seq`+inContext, args, func(rows *sql.Rows) error {
		var id, state string
		var updated, bytes int64
		var config *string
		if err := rows.Scan(&id, &state, &updated, &bytes, &config); err != nil {
			return err
		}
		if id != last {
			c.Marks.AddTask(id, state, updated)
			c.TaskIDs, c.Bytes, last = append(c.TaskIDs, id), c.Bytes+bytes+recordBytes, id
		}
		if config != nil {
			c.Marks.AddPushConfig(id, *config)
		}
		return nil
	})
}

func (e *Export) rows(ctx context.Context, args []any, visit func(any) error) (err error) {
	const tasks = " FROM tasks t INDEXED BY tasks_by_context "
	read := func(query string, into func() (row any, fields []any)) {
		if err != nil {
			return
		}
		err = e.reader.each(ctx, query, args, func(rows *sql.Rows) error {
			row, fields := into()
			if err := rows.Scan(fields...); err != nil {
				return err
			}
			return visit(row)
		})
	}
	read("SELECT id, state, status, checkpoint, created, updated, untranscribed"+tasks+inContext+"ORDER BY seq", func() (any, []any) {
		r := new(transfer.Task)
		return r, []any{&r.ID, &r.State, &r.Status, &r.Checkpoint, &r.Created, &r.Updated, &r.Untranscribed}
	})
	// The order of pieces across tasks is that of the queue. With IN, only their numbers are sorted.
	read(`SELECT (SELECT id FROM tasks WHERE seq = task), kind, body FROM pieces
		WHERE seq IN (SELECT p.seq`+tasks+"JOIN pieces p ON p.task = t.seq"+inContext+") ORDER BY seq", func() (any, []any) {
		r := new(transfer.Piece)
		return r, []any{&r.Task, &r.Kind, &r.JSON}
	})
	read("SELECT t.id, r.message_id, r.digest"+tasks+"JOIN receipts r ON r.task = t.seq"+inContext+"ORDER BY t.seq", func() (any, []any) {
		r := new(transfer.Receipt)
		return r, []any{&r.Task, &r.MessageID, &r.Digest}
	})
	read("SELECT t.id, c.id, c.body, c.behind"+tasks+"JOIN push_configs c ON c.task = t.seq"+inContext+"ORDER BY c.seq", func() (any, []any) {
		r := new(transfer.PushConfig)
		return r, []any{&r.Task, &r.ID, &r.JSON, &r.Behind}
	})
	read("SELECT t.id, c.id, n.id, n.kind, n.created, n.body"+tasks+
		"JOIN push_configs c ON c.task = t.seq JOIN notifications n ON n.config = c.seq"+inContext+"ORDER BY n.seq", func() (any, []any) {
		r := new(transfer.Notification)
		return r, []any{&r.Task, &r.Config, &r.ID, &r.Kind, &r.Created, &r.Body}
	})
	read("SELECT last_seq, version, bytes, dropped, cost FROM transcripts t"+inContext, func() (any, []any) {
		r := new(transfer.Transcript)
		return r, []any{&r.LastSeq, &r.Version, &r.Bytes, &r.Dropped, &r.Cost}
	})
	read("SELECT e.seq, e.version, e.open, e.kind, e.task_id, e.body FROM transcripts t JOIN entries e ON e.transcript = t.id"+inContext+"ORDER BY e.seq", func() (any, []any) {
		r := new(transfer.Entry)
		return r, []any{&r.Seq, &r.Version, &r.Open, &r.Kind, &r.Task, &r.JSON}
	})
	return err
}
