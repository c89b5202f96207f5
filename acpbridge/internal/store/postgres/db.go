// Package postgres is the store that replicas share.
//
// A [DB] is one process's connection to it. Any replica reads anything. Only the one that holds a
// conversation's lease (leases.go) writes to it, through a writer that checks the lease in each
// transaction (writer.go). A commit wakes whoever waits for it, at any replica (wake.go).
package postgres

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
	"golang.org/x/sync/semaphore"
)

const (
	// shortTimeout bounds a connection or a statement with few rows, and longTimeout one that moves a task's content.
	shortTimeout = 5 * time.Second
	longTimeout  = time.Minute
	closeTimeout = time.Second
	retryWait    = 100 * time.Millisecond

	poolSize = 8
)

//go:embed migrations/*.sql
var migrations embed.FS

// DB is safe for concurrent use.
type DB struct {
	pool     *pgxpool.Pool
	renewals *pgxpool.Pool // one connection, so that no load keeps a replica from renewing its leases
	wakes    *wakes
	prepared atomic.Bool
	writer   atomic.Pointer[writer] // that of the latest Join
	open     sync.Map               // a2a.TaskID to *openTask
	sums     *ownSums
	// delivering keeps thousands of webhooks from taking the connections that the leases need.
	delivering *semaphore.Weighted
}

// Open connects, and brings the schema up to date. The error wraps [taskstore.ErrUnavailable] if waiting may help.
func Open(ctx context.Context, url string) (*DB, error) {
	db, err := New(url)
	if err != nil {
		return nil, err
	}
	if err := db.Prepare(ctx); err != nil {
		db.Close()
		return nil, err
	}
	return db, nil
}

// New is Open for a replica, which starts while the database is away too. [DB.Join] prepares the schema.
func New(url string) (*DB, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil { // its text may quote the password
		return nil, errors.New("ACP_DATABASE_URL is not a URL that PostgreSQL takes, such as postgres://user:password@host/database")
	}
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = shortTimeout
	}
	// A frozen replica must not keep its locks.
	config.ConnConfig.RuntimeParams["idle_in_transaction_session_timeout"] = fmt.Sprint(longTimeout.Milliseconds())
	config.ConnConfig.RuntimeParams["application_name"] = "acpbridge"
	if !strings.Contains(url, "pool_max_conns") { // the driver would go by the machine's processors
		config.MaxConns = poolSize
	}
	pool, err := pgxpool.NewWithConfig(context.Background(), config)
	if err != nil {
		return nil, err
	}
	single := config.Copy()
	single.MaxConns, single.MinConns, single.MinIdleConns = 1, 0, 0
	renewals, _ := pgxpool.NewWithConfig(context.Background(), single) // it fails only for a size below 1
	return &DB{pool: pool, renewals: renewals, wakes: listenForWakes(config.ConnConfig), sums: newOwnSums(), delivering: semaphore.NewWeighted(2)}, nil
}

// Prepare brings the schema up to date, unless it has.
func (db *DB) Prepare(ctx context.Context) (err error) {
	if !db.prepared.Load() {
		err = migrate(ctx, db.pool)
		db.prepared.Store(err == nil)
	}
	return err
}

func checkEncoding(ctx context.Context, pool *pgxpool.Pool) error {
	bounded, cancel := context.WithTimeout(ctx, shortTimeout)
	defer cancel()
	var encoding string
	if err := pool.QueryRow(bounded, "SHOW server_encoding").Scan(&encoding); err != nil {
		return explain(ctx, err)
	} else if encoding != "UTF8" {
		return fmt.Errorf("the database has the encoding %s; create it with ENCODING 'UTF8'", encoding)
	}
	return nil
}

func migrate(ctx context.Context, pool *pgxpool.Pool) error {
	if err := checkEncoding(ctx, pool); err != nil {
		return err
	}
	files, _ := fs.Sub(migrations, "migrations")                             // the name is valid
	locker, _ := lock.NewPostgresSessionLocker(lock.WithLockTimeout(1, 600)) // and so are the numbers
	database := stdlib.OpenDBFromPool(pool)
	provider, err := goose.NewProvider(goose.DialectPostgres, database, files, goose.WithSessionLocker(locker), goose.WithTableName("schema_versions"))
	if err != nil {
		return err
	}
	defer provider.Close()
	if _, err := provider.Up(ctx); err != nil {
		return explain(ctx, err)
	}
	stored, known, err := provider.GetVersions(ctx)
	if err == nil && stored > known {
		return fmt.Errorf("the database has schema version %d and this acpbridge knows only %d; upgrade acpbridge", stored, known)
	} else if err == nil {
		err = migrateRiver(ctx, pool, database, locker)
	}
	return explain(ctx, err)
}

// migrateRiver brings the tables of the job queue up to date, under the same lock as ours.
func migrateRiver(ctx context.Context, pool *pgxpool.Pool, database *sql.DB, locker lock.SessionLocker) error {
	migrator, err := rivermigrate.New(riverpgxv5.New(pool), &rivermigrate.Config{Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	if state, err := migrator.Validate(ctx, nil); err != nil || state.OK {
		return err
	}
	session, err := database.Conn(ctx)
	if err != nil {
		return err
	}
	defer session.Close()
	if err := locker.SessionLock(ctx, session); err != nil {
		return err
	}
	_, err = migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
	return errors.Join(err, locker.SessionUnlock(ctx, session))
}

// Close lets go of the connections. A replica calls [DB.Leave] first.
func (db *DB) Close() {
	db.Abandon()
	last, cancel := context.WithTimeout(context.Background(), stopTimeout)
	defer cancel()
	_ = db.saveSums(last) // there is nowhere else to put them
	db.wakes.close()
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		db.renewals.Close()
		db.pool.Close()
	}()
	select {
	case <-closed:
	case <-time.After(closeTimeout): // the driver would wait much longer for a server that is cut off
	}
}

// Ping returns an error while the database does not answer.
func (s *Store) Ping(ctx context.Context) error { return s.db.Ping(ctx) }

// Ping returns an error while the database does not answer.
func (db *DB) Ping(ctx context.Context) error { return db.exec(ctx, "SELECT 1") }

func (db *DB) exec(ctx context.Context, query string, args ...any) error {
	bounded, cancel := context.WithTimeout(ctx, shortTimeout)
	defer cancel()
	_, err := db.pool.Exec(bounded, query, args...)
	return explain(ctx, err)
}

// one reads a row. Without one it returns [taskstore.ErrNotFound].
func (db *DB) one(ctx context.Context, query string, args []any, dest ...any) error {
	bounded, cancel := context.WithTimeout(ctx, shortTimeout)
	defer cancel()
	return explain(ctx, db.pool.QueryRow(bounded, query, args...).Scan(dest...))
}

func collect[T any](ctx context.Context, db *DB, query string, args []any, scan func(row pgx.CollectableRow, into *T) error) ([]T, error) {
	bounded, cancel := context.WithTimeout(ctx, shortTimeout)
	defer cancel()
	rows, _ := db.pool.Query(bounded, query, args...) // the rows have the error
	all, err := pgx.AppendRows([]T(nil), rows, func(row pgx.CollectableRow) (value T, err error) {
		err = scan(row, &value)
		return value, err
	})
	return all, explain(ctx, err)
}
