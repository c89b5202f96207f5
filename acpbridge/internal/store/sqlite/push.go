package sqlite

import (
	"context"
	"database/sql"
	"encoding/json"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/shared/taskstore"
)

// SetPushConfig implements [taskstore.Store].
func (s *Store) SetPushConfig(_ context.Context, owner string, config taskstore.PushConfig) error {
	body, err := encode(config)
	if err != nil {
		return err
	}
	return s.writer.do(&op{run: func(tx *pool) error {
		task, err := taskSeq(tx, owner, config.TaskID)
		if err == nil {
			_, err = tx.exec("INSERT INTO push_configs (task, id, body) VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET body = excluded.body",
				task, config.ID, body)
		}
		return err
	}})
}

// DeletePushConfig implements [taskstore.Store].
func (s *Store) DeletePushConfig(_ context.Context, owner string, id a2a.TaskID, configID string) error {
	return s.writer.do(&op{run: func(tx *pool) error {
		task, err := taskSeq(tx, owner, id)
		if err == nil {
			_, err = tx.exec("DELETE FROM push_configs WHERE task = ? AND id = ?", task, configID)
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
		var body []byte
		if err := rows.Scan(&body); err != nil || body == nil {
			return err
		}
		configs = append(configs, taskstore.PushConfig{})
		return json.Unmarshal(body, &configs[len(configs)-1])
	})
	if err == nil && !found {
		return nil, taskstore.ErrNotFound
	}
	return configs, err
}

func taskSeq(tx *pool, owner string, id a2a.TaskID) (seq int64, err error) {
	err = tx.one(context.Background(), "SELECT seq FROM tasks WHERE id = ? AND owner = ?", []any{string(id), owner}, &seq)
	return seq, err
}
