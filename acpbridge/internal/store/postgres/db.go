// Package postgres is the store that replicas share.
//
// A [DB] is one process's connection to it. Any replica reads anything. Only the one that holds a
// conversation's lease (leases.go) writes to it, through a writer that checks the lease in each
// transaction (writer.go). A commit wakes whoever waits for it, at any replica (wake.go).
package postgres

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
	"golang.org/x/sync/semaphore"

	"github.com/ambassy/ambassy/shared/parts"
	"github.com/ambassy/ambassy/shared/taskstore"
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

// explain says which of the store's errors a fault is. ctx is the caller's, so a deadline of our own counts as an outage.
func explain(ctx context.Context, err error) error {
	refusal, refused := errors.AsType[*pgconn.PgError](err)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, pgx.ErrNoRows):
		return taskstore.ErrNotFound
	case refused && refusal.Code == "53100":
		return fmt.Errorf("%w: the database's disk has no room", taskstore.ErrFull)
	case refused && passing(refusal.Code), !refused && disconnected(err):
		return outage{err}
	case errors.As(err, new(*pgconn.ConnectError)):
		return refusedLogin{err}
	}
	return err
}

// passing matches a broken connection, a deadlock, a lack of resources, a shutdown or start, and a standby after a failover.
func passing(code string) bool {
	return slices.ContainsFunc([]string{"08", "40", "53", "57", "25006", "25P03", "55P03"}, func(prefix string) bool { return strings.HasPrefix(code, prefix) })
}

func disconnected(err error) bool {
	_, network := errors.AsType[net.Error](err)
	_, connecting := errors.AsType[*pgconn.ConnectError](err)
	return network || connecting || pgconn.SafeToRetry(err) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, pgconn.ErrConnClosed)
}

// An outage may reach a caller, so its text names no host. The operator's messages unwrap it.
type outage struct{ cause error }

func (outage) Error() string        { return "the database does not answer" }
func (outage) Is(target error) bool { return target == taskstore.ErrUnavailable }
func (o outage) Unwrap() error      { return o.cause }

// A refusedLogin does not pass by itself. It too names no host or user to a caller.
type refusedLogin struct{ cause error }

func (refusedLogin) Error() string { return "the database refuses the connection" }

// Detailed is for the operator: it adds the driver's words to those two. They name no password.
func Detailed(err error) error {
	away, _ := errors.AsType[outage](err)
	refused, _ := errors.AsType[refusedLogin](err)
	if cause := cmp.Or(away.cause, refused.cause); cause != nil {
		return fmt.Errorf("%w: %s", err, strings.Join(strings.Fields(cause.Error()), " "))
	}
	return err
}

// digest makes a key of any length and content fit for an index.
func digest(fields ...string) []byte {
	hash := sha256.New()
	for _, field := range fields {
		fmt.Fprintf(hash, "%d:%s", len(field), field)
	}
	return hash.Sum(nil)[:20]
}

// asJSON is a text column with a value in it.
type asJSON struct{ value any }

func (j asJSON) TextValue() (pgtype.Text, error) {
	text, err := parts.Marshal(j.value)
	return pgtype.Text{String: string(text), Valid: true}, err
}

func (j asJSON) ScanBytes(text []byte) error {
	if text == nil {
		return nil
	}
	return parts.Unmarshal(bytes.Clone(text), j.value) // the driver uses its buffer again
}

// asText reads a bytea column into a string.
type asText struct{ into *string }

func (t asText) ScanBytes(raw []byte) error {
	*t.into = string(raw)
	return nil
}
