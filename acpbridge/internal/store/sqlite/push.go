package sqlite

import (
	"context"
	"database/sql"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/shared/taskstore"
)

const setPushConfig = "INSERT INTO push_configs (task, id, body) VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET body = excluded.body"

// SetPushConfig implements [taskstore.Store].
func (s *Store) SetPushConfig(ctx context.Context, owner string, config taskstore.PushConfig) error {
	return s.changePush(ctx, owner, config.TaskID, setPushConfig, config.ID, asJSON{config})
}

// DeletePushConfig implements [taskstore.Store].
func (s *Store) DeletePushConfig(ctx context.Context, owner string, id a2a.TaskID, configID string) error {
	s.awaitWrites(id) // a config that is set next under this id must not get this one's notifications
	return s.changePush(ctx, owner, id, "DELETE FROM push_configs WHERE task = ? AND id = ?", configID)
}

// changePush runs a statement whose first parameter is the row of the owner's task.
func (s *Store) changePush(ctx context.Context, owner string, id a2a.TaskID, query string, args ...any) error {
	return s.writer.do(&op{run: func(tx *pool) error {
		var task int64
		err := tx.one(context.WithoutCancel(ctx), "SELECT seq FROM tasks WHERE id = ? AND owner = ?", []any{string(id), owner}, &task)
		if err == nil {
			_, err = tx.exec(query, append([]any{task}, args...)...)
		}
		return err
	}})
}

// PushConfigs implements [taskstore.Store].
func (s *Store) PushConfigs(ctx context.Context, owner string, id a2a.TaskID) ([]taskstore.PushConfig, error) {
	var configs []taskstore.PushConfig
	found := false
	err := s.reader.each(ctx, `SELECT c.body FROM tasks t LEFT JOIN push_configs c ON c.task = t.seq
		WHERE t.id = ? AND t.owner = ? ORDER BY c.seq`, []any{string(id), owner}, func(rows *sql.Rows) error {
		found = true
		var config *taskstore.PushConfig
		err := rows.Scan(asJSON{&config})
		if config != nil {
			configs = append(configs, *config)
		}
		return err
	})
	if err == nil && !found {
		return nil, taskstore.ErrNotFound
	}
	return configs, err
}
