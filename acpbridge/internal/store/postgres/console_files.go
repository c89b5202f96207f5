package postgres

import "context"

// PutConsoleFiles keeps the static files of a build, and drops those of builds that have long been replaced.
func (db *DB) PutConsoleFiles(ctx context.Context, build, version string, files map[string][]byte) error {
	var names []string
	var contents [][]byte
	for name, content := range files {
		names, contents = append(names, name), append(contents, content)
	}
	return db.exec(ctx, `WITH old AS (DELETE FROM console_files WHERE build <> $1 AND added < now() - interval '1 day' AND build NOT IN (SELECT version FROM replicas))
		INSERT INTO console_files (build, name, version, content) SELECT $1, name, $2, content FROM unnest($3::text[], $4::bytea[]) given (name, content) ORDER BY name
		ON CONFLICT (build, name) DO UPDATE SET version = $2, content = excluded.content, added = now()`, build, version, names, contents)
}

// ConsoleFile returns nil for a file that no build has put there.
func (db *DB) ConsoleFile(ctx context.Context, version, name string) (content []byte, err error) {
	err = db.one(ctx, "SELECT (SELECT content FROM console_files WHERE version::bytea = $1 AND name::bytea = $2 LIMIT 1)", []any{[]byte(version), []byte(name)}, &content)
	return content, err
}

// ServesConsoleFiles reports whether some replica runs a build that has this version of them.
func (db *DB) ServesConsoleFiles(ctx context.Context, version string) (serves bool, err error) {
	err = db.one(ctx, "SELECT EXISTS (SELECT 1 FROM console_files f JOIN replicas r ON r.version = f.build WHERE f.version::bytea = $1)", []any{[]byte(version)}, &serves)
	return serves, err
}
