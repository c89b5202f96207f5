package sqlite

import (
	"context"
	"database/sql"
	"embed"
	"fmt"
	"io/fs"

	"github.com/pressly/goose/v3"
)

// applicationID marks the file as ours: "Amba" in ASCII.
const applicationID = 0x416d6261

// schemaVersion is the number of the last file in migrations.
const schemaVersion = 5

// To change the schema, add a file that ends by setting user_version to its number. Never change what a
// released file does.
//
//go:embed migrations/*.sql
var embedded embed.FS

var migrations, _ = fs.Sub(embedded, "migrations") // the name is well formed

// inspect returns a database's schema version, and checks its tables unless that may wait and no migration is due.
// It opens the file read-only, so that one which is refused is not even checkpointed.
func inspect(ctx context.Context, path string, mayWait bool) (version int, checked bool, err error) {
	p, err := openReader(path)
	if err != nil {
		return 0, false, err
	}
	defer p.close()
	if version, err = readVersion(ctx, p, path); err != nil || mayWait && version == schemaVersion {
		return version, false, err
	}
	return version, true, checkTables(ctx, p, path)
}

func readVersion(ctx context.Context, p *pool, path string) (int, error) {
	var version, application, objects int
	err := p.db.QueryRowContext(ctx, `SELECT user_version, application_id, (SELECT count(*) FROM sqlite_schema)
		FROM pragma_user_version, pragma_application_id`).Scan(&version, &application, &objects)
	switch {
	case err != nil:
		return 0, cannotOpen(path, err)
	case application != applicationID && (objects > 0 || version != 0), version < 0:
		return 0, fmt.Errorf("%s is not an acpbridge database, and was left untouched: move it away, or choose another STATE_DIR", path)
	case version > schemaVersion:
		return 0, fmt.Errorf("%s has schema version %d and this acpbridge knows only %d, so it was left untouched: upgrade acpbridge, or choose another STATE_DIR", path, version, schemaVersion)
	}
	return version, nil
}

func cannotOpen(path string, err error) error {
	if isDamage(err) {
		return damaged(path, err)
	}
	return fmt.Errorf("open %s: %w", path, explain(err))
}

func damaged(path string, cause error) error {
	return fmt.Errorf("%s is damaged (%w), and was left untouched: restore a backup, or move it away with its -wal and -shm files to start afresh", path, cause)
}

// migrate applies the migrations after version, each whole or not at all. The version stays in user_version, and
// not in goose's own table, since that is where every release looks before it refuses a newer database.
func migrate(ctx context.Context, db *sql.DB, files fs.FS, version int, agent string) error {
	provider, err := goose.NewProvider(goose.DialectSQLite3, db, files, goose.WithDisableVersioning(true))
	if err != nil {
		return err
	}
	// A migration takes no arguments, but it runs on this same connection.
	if _, err := db.ExecContext(ctx, "CREATE TEMP TABLE IF NOT EXISTS installation AS SELECT ? AS agent", agent); err != nil {
		return err
	}
	for _, source := range provider.ListSources()[version:] {
		if _, err := provider.ApplyVersion(ctx, source.Version, true); err != nil {
			return fmt.Errorf("migrate to schema version %d: %w", source.Version, err)
		}
	}
	return nil
}
