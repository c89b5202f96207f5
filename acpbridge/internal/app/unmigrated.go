package app

import (
	"context"
	"time"

	"github.com/ambassy/ambassy/acpbridge/internal/store/sqlite"
)

// mentionUnmigrated tells the operator of a lone bridge's work that a replica in its place does not have.
func (b *bridge) mentionUnmigrated(ctx context.Context) {
	for _, dir := range b.cfg.Dirs() {
		for sqlite.Exists(dir) {
			if imported, err := b.db.Imported(ctx, sqlite.Installation(dir)); err == nil {
				if !imported {
					b.rt.Narrate("the SQLite database in %s has not been copied to PostgreSQL, so its tasks and conversations are not served; `acpbridge migrate` copies it", dir)
				}
				break
			}
			select { // the database may be away
			case <-ctx.Done():
				return
			case <-time.After(time.Second):
			}
		}
	}
}
