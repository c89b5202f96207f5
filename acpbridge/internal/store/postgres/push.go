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
	t.Queue(`INSERT INTO push_configs (task, id, body, host) SELECT id, $2, $3, $4 FROM tasks WHERE id = $1 FOR KEY SHARE
		ON CONFLICT (task, id) DO UPDATE SET body = excluded.body, host = excluded.host, failures = 0`,
		string(task), digest(config.ID), asJSON{config}, []byte(config.Host()))
}

func queueNotifications(t *tx, task a2a.TaskID, notifications []taskstore.Notification) {
	if len(notifications) == 0 {
		return
	}
	// The lock orders this with a Dequeue that marks a config as behind, and with the end of a config's job.
	t.Queue("SELECT FROM push_configs WHERE task = $1 FOR NO KEY UPDATE", string(task))
	for _, n := range notifications {
		t.Queue(`INSERT INTO notifications (config, id, kind, created, body)
			SELECT seq, $3, $4, $5, $6 FROM push_configs WHERE task = $1 AND id = $2 AND ($7 OR NOT behind)`,
			string(task), digest(n.ConfigID), n.ID, int(n.Kind), n.Created.UnixMilli(), n.Body, n.Kind.Essential())
	}
	queuePushJobs(t, "task = $1", string(task))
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

// WaitingWebhooks implements [taskstore.Shared].
func (s *Store) WaitingWebhooks(ctx context.Context, owner, host string) (atHost, inAll int, err error) {
	err = s.db.one(ctx, "SELECT count(*) FILTER (WHERE c.host = $2), count(*) FROM push_configs c JOIN tasks t ON t.id = c.task WHERE c.has_job AND t.caller = $1",
		[]any{s.caller(owner), []byte(host)}, &atHost, &inAll)
	return atHost, inAll, err
}

// NextNotification implements [taskstore.Outbox].
func (s *Store) NextNotification(ctx context.Context, task a2a.TaskID, configID string) (first taskstore.Notification, more bool, err error) {
	var created int64
	var read pgx.Batch
	read.Queue(`SELECT id, kind, created, body, EXISTS (SELECT 1 FROM notifications WHERE config = n.config AND seq > n.seq)
		FROM notifications n WHERE config = `+configRow+` ORDER BY seq LIMIT 1`, string(task), digest(configID)).
		QueryRow(func(row pgx.Row) error { return row.Scan(&first.ID, &first.Kind, &created, &first.Body, &more) })
	if err = s.awaitWrites(ctx, task); err == nil {
		err = s.db.forDelivery(ctx, &read)
	}
	first.ConfigID, first.Created = configID, time.UnixMilli(created).UTC()
	return first, more, err
}

// Dequeue implements [taskstore.Outbox]. Any replica may deliver, so it needs no lease.
func (s *Store) Dequeue(ctx context.Context, task a2a.TaskID, first taskstore.Notification, lost bool) error {
	if err := s.awaitWrites(ctx, task); err != nil {
		return err
	}
	var batch pgx.Batch
	batch.Queue("SELECT FROM push_configs WHERE task = $1 AND id = $2 FOR NO KEY UPDATE", string(task), digest(first.ConfigID))
	batch.Queue(`WITH removed AS (DELETE FROM notifications WHERE config = `+configRow+` AND id = $3
				AND seq = (SELECT min(seq) FROM notifications WHERE config = `+configRow+`) RETURNING config, seq),
			dropped AS (DELETE FROM notifications n USING removed r WHERE $4 AND n.config = r.config AND n.seq > r.seq AND n.kind < $5)
		UPDATE push_configs c SET behind = behind OR $4, failures = 0 FROM removed r WHERE c.seq = r.config AND ($4 OR failures > 0)`,
		string(task), digest(first.ConfigID), first.ID, lost, int(taskstore.KindState))
	return s.db.forDelivery(ctx, &batch)
}
