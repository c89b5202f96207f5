package postgres

import (
	"context"
	"slices"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/jackc/pgx/v5"

	"github.com/ambassy/ambassy/shared/taskstore"
)

// configRow finds the config $2 of the task $1.
const configRow = "(SELECT seq FROM push_configs WHERE task = $1 AND id = $2)"

func queuePushConfig(t *tx, task a2a.TaskID, config taskstore.PushConfig) {
	t.Queue("INSERT INTO push_configs (task, id, body) VALUES ($1, $2, $3) ON CONFLICT (task, id) DO UPDATE SET body = excluded.body",
		string(task), digest(config.ID), asJSON{config})
}

func queueNotifications(t *tx, task a2a.TaskID, notifications []taskstore.Notification) {
	for _, n := range notifications {
		// The lock orders this with a Dequeue that marks the config as behind.
		t.Queue(`INSERT INTO notifications (config, id, kind, created, body)
			SELECT seq, $3, $4, $5, $6 FROM push_configs WHERE task = $1 AND id = $2 AND ($7 OR NOT behind) FOR SHARE`,
			string(task), digest(n.ConfigID), n.ID, int(n.Kind), n.Created.UnixMilli(), n.Body, n.Kind.Essential())
	}
}

// SetPushConfig implements [taskstore.Store].
func (s *Store) SetPushConfig(ctx context.Context, owner string, config taskstore.PushConfig) error {
	return s.changePush(ctx, owner, config.TaskID, func(t *tx) { queuePushConfig(t, config.TaskID, config) })
}

// DeletePushConfig implements [taskstore.Store].
func (s *Store) DeletePushConfig(ctx context.Context, owner string, id a2a.TaskID, configID string) error {
	return s.changePush(ctx, owner, id, func(t *tx) {
		t.Queue("DELETE FROM push_configs WHERE task = $1 AND id = $2", string(id), digest(configID))
	})
}

func (s *Store) changePush(ctx context.Context, owner string, id a2a.TaskID, change func(*tx)) error {
	var key []byte
	if err := s.db.one(ctx, "SELECT conversation FROM tasks WHERE id = $1 AND caller = $2", []any{idArg(id), s.caller(owner)}, &key); err != nil {
		return err
	}
	held, err := s.db.leaseOf(key)
	if err != nil {
		return err
	}
	return held.writer.do(&op{lease: held, queue: func(t *tx) error { change(t); return nil }})
}

// PushConfigs implements [taskstore.Store].
func (s *Store) PushConfigs(ctx context.Context, owner string, id a2a.TaskID) ([]taskstore.PushConfig, error) {
	configs, err := collect(ctx, s.db, "SELECT c.body FROM tasks t LEFT JOIN push_configs c ON c.task = t.id WHERE t.id = $1 AND t.caller = $2 ORDER BY c.seq",
		[]any{idArg(id), s.caller(owner)}, func(row pgx.CollectableRow, config *taskstore.PushConfig) error { return row.Scan(asJSON{config}) })
	if err == nil && len(configs) == 0 {
		return nil, taskstore.ErrNotFound
	}
	return slices.DeleteFunc(configs, func(c taskstore.PushConfig) bool { return c.TaskID == "" }), err // the row of a task with none
}

// Undelivered implements [taskstore.Outbox].
func (s *Store) Undelivered(ctx context.Context) ([]taskstore.Webhook, error) {
	if err := s.db.flush(ctx); err != nil {
		return nil, err
	}
	return collect(ctx, s.db, "SELECT t.owner, c.body FROM push_configs c JOIN tasks t ON t.id = c.task WHERE t.agent = $1 AND c.seq IN (SELECT config FROM notifications)",
		[]any{s.agent}, func(row pgx.CollectableRow, w *taskstore.Webhook) error {
			return row.Scan(asText{&w.Owner}, asJSON{&w.Config})
		})
}

// NextNotification implements [taskstore.Outbox].
func (s *Store) NextNotification(ctx context.Context, task a2a.TaskID, configID string) (first taskstore.Notification, more bool, err error) {
	var created int64
	if err = s.awaitWrites(ctx, task); err == nil {
		err = s.db.one(ctx, `SELECT id, kind, created, body, EXISTS (SELECT 1 FROM notifications WHERE config = n.config AND seq > n.seq)
			FROM notifications n WHERE config = `+configRow+` ORDER BY seq LIMIT 1`, []any{string(task), digest(configID)}, &first.ID, &first.Kind, &created, &first.Body, &more)
	}
	first.ConfigID, first.Created = configID, time.UnixMilli(created).UTC()
	return first, more, err
}

// Dequeue implements [taskstore.Outbox]. Any replica may deliver, so it needs no lease.
func (s *Store) Dequeue(ctx context.Context, task a2a.TaskID, first taskstore.Notification, lost bool) error {
	if err := s.awaitWrites(ctx, task); err != nil {
		return err
	}
	bounded, cancel := context.WithTimeout(ctx, shortTimeout)
	defer cancel()
	id, config := string(task), digest(first.ConfigID)
	return explain(ctx, pgx.BeginFunc(bounded, s.db.pool, func(open pgx.Tx) error {
		removed, err := open.Exec(bounded, "DELETE FROM notifications WHERE config = "+configRow+" AND id = $3 AND seq = (SELECT min(seq) FROM notifications WHERE config = "+configRow+")",
			id, config, first.ID)
		if err != nil || !lost || removed.RowsAffected() == 0 {
			return err
		}
		var batch pgx.Batch
		batch.Queue("UPDATE push_configs SET behind = true WHERE task = $1 AND id = $2", id, config)
		batch.Queue("DELETE FROM notifications WHERE config = "+configRow+" AND kind < $3", id, config, int(taskstore.KindState))
		return open.SendBatch(bounded, &batch).Close()
	}))
}
