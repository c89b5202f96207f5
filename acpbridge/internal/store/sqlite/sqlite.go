package sqlite

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/ambassy/ambassy/shared/parts"
	"github.com/ambassy/ambassy/shared/taskstore"
)

const (
	maxReaders  = 4
	busyTimeout = "busy_timeout(10000)"
)

// pool is a set of connections that prepares each query once. Parsing costs more than most of ours take to run.
type pool struct {
	db         *sql.DB
	statements sync.Map    // query text to *sql.Stmt
	unsound    atomic.Bool // it refuses every query
}

func openPool(path, mode string, size int, pragmas ...string) (*pool, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	query := url.Values{"mode": {mode}, "_pragma": append(pragmas, busyTimeout)}
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path, RawQuery: query.Encode()}).String())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(size)
	db.SetMaxIdleConns(size)
	return &pool{db: db}, nil
}

func openReader(path string) (*pool, error) { return openPool(path, "ro", maxReaders) }

func (p *pool) close() error { return p.db.Close() }

// prepare needs a free connection, so it must not be called from inside one of the pool's transactions.
func (p *pool) prepare(ctx context.Context, query string) (*sql.Stmt, error) {
	if p.unsound.Load() {
		return nil, errUnsound
	}
	if known, ok := p.statements.Load(query); ok {
		return known.(*sql.Stmt), nil
	}
	stmt, err := p.db.PrepareContext(ctx, query)
	if err != nil {
		return nil, err
	}
	known, raced := p.statements.LoadOrStore(query, stmt)
	if raced {
		defer stmt.Close()
	}
	return known.(*sql.Stmt), nil
}

// errEnough is how a visitor ends a query early.
var errEnough = errors.New("enough rows")

// each runs a query, which sees the database at one moment, and calls visit for each row.
func (p *pool) each(ctx context.Context, query string, args []any, visit func(*sql.Rows) error) error {
	stmt, err := p.prepare(ctx, query) //nolint:sqlclosecheck // closed with the pool
	if err != nil {
		return explain(err)
	}
	rows, err := stmt.QueryContext(ctx, args...)
	if err != nil {
		return explain(err)
	}
	defer rows.Close()
	for rows.Next() {
		if err := visit(rows); errors.Is(err, errEnough) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return explain(rows.Err())
}

// one scans a query's only row into dest. With no row it returns taskstore.ErrNotFound.
func (p *pool) one(ctx context.Context, query string, args []any, dest ...any) error {
	found := false
	err := p.each(ctx, query, args, func(rows *sql.Rows) error {
		found = true
		return rows.Scan(dest...)
	})
	if err == nil && !found {
		return taskstore.ErrNotFound
	}
	return err
}

// exec takes no context: a transaction serves many callers, and one of them leaving must not interrupt it.
func (p *pool) exec(query string, args ...any) (sql.Result, error) {
	stmt, err := p.prepare(context.Background(), query) //nolint:sqlclosecheck // closed with the pool
	if err != nil {
		return nil, err
	}
	return stmt.ExecContext(context.Background(), args...)
}

// asJSON is a column that holds JSON: a value to write, or a pointer to read into. NULL reads as nothing.
type asJSON struct{ value any }

func (j asJSON) Value() (driver.Value, error) {
	text, err := parts.Marshal(j.value)
	return string(text), err
}

func (j asJSON) Scan(column any) error {
	if text, ok := column.(string); ok {
		return parts.Unmarshal([]byte(text), j.value)
	}
	return nil
}

// code returns SQLite's extended result code for err, or 0.
func code(err error) int {
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		return e.Code()
	}
	return 0
}

func isDamage(err error) bool {
	primary := code(err) & 0xff
	return primary == sqlite3.SQLITE_CORRUPT || primary == sqlite3.SQLITE_NOTADB
}

// explain turns the faults that an operator can mend into words. They may reach a caller, so they name no path.
func explain(err error) error {
	switch c := code(err); {
	case c == sqlite3.SQLITE_FULL, c == sqlite3.SQLITE_IOERR_SHMSIZE, errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return fmt.Errorf("%w: the disk under STATE_DIR has no room; free some, or run `acpbridge prune`", taskstore.ErrFull)
	case c == sqlite3.SQLITE_IOERR_WRITE: // what a quota or a limit on file size looks like
		return fmt.Errorf("the database could not be written; check the disk under STATE_DIR, and its quota: %w", err)
	case isDamage(err):
		return fmt.Errorf("the database is damaged; stop acpbridge and restore a backup: %w", err)
	}
	return err
}
