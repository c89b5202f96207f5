package postgres

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/ambassy/ambassy/shared/taskstore"
)

// PutLogin adds a login of the console's, unless there is one with that id. The record is JSON.
func (db *DB) PutLogin(ctx context.Context, id string, record []byte) error {
	return db.exec(ctx, "INSERT INTO logins VALUES ($1, $2) ON CONFLICT DO NOTHING", []byte(id), string(record))
}

// UpdateLogin brings back no login that has been revoked.
func (db *DB) UpdateLogin(ctx context.Context, id string, record []byte) error {
	return db.exec(ctx, "UPDATE logins SET record = $2 WHERE id = $1", []byte(id), string(record))
}

// Login returns nil for an unknown id.
func (db *DB) Login(ctx context.Context, id string) (record []byte, err error) {
	err = db.one(ctx, "SELECT (SELECT record FROM logins WHERE id = $1)", []any{[]byte(id)}, &record)
	return record, err
}

// Logins returns all records.
func (db *DB) Logins(ctx context.Context) ([][]byte, error) {
	return collect(ctx, db, "SELECT record FROM logins", nil, func(row pgx.CollectableRow, record *[]byte) error { return row.Scan(record) })
}

// DeleteLogin also wakes every replica's feed, so that no request of that login stays open.
func (db *DB) DeleteLogin(ctx context.Context, id string) error {
	return db.exec(ctx, "DELETE FROM logins WHERE id = $1", []byte(id))
}

// PutLink keeps a one-time link, by the database's clock.
func (db *DB) PutLink(ctx context.Context, codeHash, name string, lifetime time.Duration) error {
	return db.exec(ctx, "WITH old AS (DELETE FROM login_links WHERE expires <= now()) INSERT INTO login_links VALUES ($1, $2, now() + $3)", codeHash, name, lifetime)
}

// TakeLink uses up a link, and returns the name for its login and the time that it had left. That is none for a dead link.
func (db *DB) TakeLink(ctx context.Context, codeHash string) (name string, left time.Duration, err error) {
	err = db.one(ctx, "DELETE FROM login_links WHERE code_hash = $1 RETURNING name, expires - now()", []any{codeHash}, &name, &left)
	if errors.Is(err, taskstore.ErrNotFound) {
		err = nil
	}
	return name, left, err
}

// DeleteLinks ends all links.
func (db *DB) DeleteLinks(ctx context.Context) error { return db.exec(ctx, "DELETE FROM login_links") }
