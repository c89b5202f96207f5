package sqlite

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
)

// applicationID marks the file as ours: "Amba" in ASCII.
const applicationID = 0x416d6261

// migrationFiles are applied in order of name, and a database's user_version counts those it has had.
// To change the schema add a file, and never edit one that has been released.
//
//go:embed migrations/*.sql
var migrationFiles embed.FS

func migrations() []string {
	names, _ := fs.Glob(migrationFiles, "migrations/*.sql") // the pattern is well formed
	scripts := make([]string, len(names))
	for i, name := range names {
		script, _ := migrationFiles.ReadFile(name) // it is embedded
		scripts[i] = string(script)
	}
	return scripts
}

// inspect returns the schema version of a sound database. It opens the file read-only, so that one which
// is refused is not even checkpointed.
func inspect(path string) (int, error) {
	p, err := openReader(path)
	if err != nil {
		return 0, err
	}
	defer p.close()
	version, err := schemaVersion(p, path)
	if err != nil {
		return 0, err
	}
	var verdict string
	if err := p.db.QueryRowContext(context.Background(), "PRAGMA quick_check(1)").Scan(&verdict); err != nil {
		return 0, cannotOpen(path, err)
	}
	if verdict != "ok" {
		return 0, damaged(path, fmt.Errorf("%q", verdict))
	}
	return version, nil
}

func schemaVersion(p *pool, path string) (int, error) {
	var version, application, objects int
	err := p.db.QueryRowContext(context.Background(), `SELECT user_version, application_id, (SELECT count(*) FROM sqlite_schema)
		FROM pragma_user_version, pragma_application_id`).Scan(&version, &application, &objects)
	switch known := len(migrations()); {
	case err != nil:
		return 0, cannotOpen(path, err)
	case application != applicationID && (objects > 0 || version != 0), version < 0:
		return 0, fmt.Errorf("%s is not an acpbridge database, and was left untouched: move it away, or choose another STATE_DIR", path)
	case version > known:
		return 0, fmt.Errorf("%s has schema version %d and this acpbridge knows only %d, so it was left untouched: upgrade acpbridge, or choose another STATE_DIR", path, version, known)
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

// migrate applies the scripts after the first version ones, all or none.
func migrate(p *pool, version int, scripts []string) error {
	if version == len(scripts) {
		return nil
	}
	ctx := context.Background()
	tx, err := p.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	for i, script := range scripts[version:] {
		reached := version + i + 1
		script += fmt.Sprintf("\nPRAGMA user_version = %d; PRAGMA application_id = %d;", reached, applicationID)
		if _, err := tx.ExecContext(ctx, script); err != nil {
			return errors.Join(fmt.Errorf("migrate to schema version %d: %w", reached, err), tx.Rollback())
		}
	}
	return tx.Commit()
}
