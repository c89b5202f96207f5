package postgres

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/shared/taskstore"
)

// droppedBlobsStay lets a backup copy the blobs that its dump of the database points to.
const droppedBlobsStay = time.Hour

// upsertSave does nothing for a conversation that has been pruned, or has another workspace by now.
const upsertSave = `INSERT INTO saves (conversation, workspace, root, bytes, session_id, dir, behind)
	SELECT conversation, workspace, $3, $4, $5, $6, $7 FROM conversations WHERE conversation = $1 AND workspace = $2 FOR KEY SHARE
	ON CONFLICT (conversation) DO UPDATE SET workspace = $2, root = $3, bytes = $4, session_id = $5, dir = $6, behind = $7`

func saveArgs(key []byte, s domain.Save) []any {
	return []any{key, s.Workspace, s.Root, s.Bytes, []byte(s.SessionID), []byte(s.Dir), s.Behind}
}

// Save returns a conversation's last save, which is zero if it has none.
func (s *Store) Save(ctx context.Context, key domain.Key) (save domain.Save, err error) {
	err = s.db.whileHeld(ctx, func() error {
		return s.db.one(ctx, "SELECT workspace, root, bytes, session_id, dir, behind FROM saves WHERE conversation = $1", []any{s.key(key.Owner, key.ContextID)},
			&save.Workspace, &save.Root, &save.Bytes, asText{&save.SessionID}, asText{&save.Dir}, &save.Behind)
	})
	if errors.Is(err, taskstore.ErrNotFound) {
		err = nil
	}
	return save, err
}

// RecordSave durably makes a save the conversation's last, and notes the blobs that it has dropped.
func (s *Store) RecordSave(key domain.Key, save domain.Save, dropped []string) error {
	held, err := s.db.leaseOf(s.key(key.Owner, key.ContextID))
	if err != nil {
		return err
	}
	var names [][]byte
	for _, name := range dropped {
		names = append(names, []byte(name))
	}
	return held.writer.do(&op{lease: held, queue: func(t *tx) error {
		t.Queue(upsertSave, saveArgs(held.key, save)...)
		if len(names) > 0 {
			t.Queue("INSERT INTO unneeded_blobs SELECT $1, unnest($2::bytea[]), now() + $3 ON CONFLICT DO NOTHING", save.Workspace, names, droppedBlobsStay)
		}
		return nil
	}})
}

// MarkSaveBehind notes that the agent is about to work. It is durable no later than the next checkpoint.
func (s *Store) MarkSaveBehind(key domain.Key) error {
	held, err := s.db.leaseOf(s.key(key.Owner, key.ContextID))
	if err != nil {
		return err
	}
	return held.writer.add(&op{lease: held, queue: func(t *tx) error {
		t.Queue("UPDATE saves SET behind = true WHERE conversation = $1", held.key)
		return nil
	}})
}

// UnneededBlobs returns some of those that are due to be deleted.
func (db *DB) UnneededBlobs(ctx context.Context) ([]domain.UnneededBlob, error) {
	return collect(ctx, db, "SELECT workspace, name FROM unneeded_blobs WHERE due <= now() ORDER BY due LIMIT 200", nil,
		func(row pgx.CollectableRow, b *domain.UnneededBlob) error {
			return row.Scan(&b.Workspace, asText{&b.Name})
		})
}

// ForgetBlobs notes that they have been deleted.
func (db *DB) ForgetBlobs(ctx context.Context, blobs []domain.UnneededBlob) error {
	var workspaces []string
	var names [][]byte
	for _, b := range blobs {
		workspaces, names = append(workspaces, b.Workspace), append(names, []byte(b.Name))
	}
	return db.exec(ctx, "DELETE FROM unneeded_blobs WHERE (workspace, name) IN (SELECT * FROM unnest($1::text[], $2::bytea[]))", workspaces, names)
}
