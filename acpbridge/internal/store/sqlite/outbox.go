package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/shared/taskstore"
)

// configRow finds the config ?2 of the task ?1.
const configRow = `(SELECT c.seq FROM tasks t JOIN push_configs c ON c.task = t.seq WHERE t.id = ?1 AND c.id = ?2)`

func writeNotifications(tx *pool, task int64, notifications []taskstore.Notification) error {
	for _, n := range notifications {
		if _, err := tx.exec(`INSERT INTO notifications (config, id, kind, created, body)
			SELECT seq, ?, ?, ?, ? FROM push_configs WHERE task = ? AND id = ? AND (? OR NOT behind)`,
			n.ID, int(n.Kind), n.Created.UnixMilli(), n.Body, task, n.ConfigID, n.Kind.Essential()); err != nil {
			return err
		}
	}
	return nil
}

// Undelivered implements [taskstore.Outbox].
func (s *Store) Undelivered(ctx context.Context) ([]taskstore.Webhook, error) {
	s.writer.flush()
	var webhooks []taskstore.Webhook
	err := s.reader.each(ctx, `SELECT t.owner, c.body FROM push_configs c JOIN tasks t ON t.seq = c.task
		WHERE c.seq IN (SELECT config FROM notifications)`, nil, func(rows *sql.Rows) error {
		var webhook taskstore.Webhook
		err := rows.Scan(&webhook.Owner, asJSON{&webhook.Config})
		webhooks = append(webhooks, webhook)
		return err
	})
	return webhooks, err
}

// NextNotification implements [taskstore.Outbox]. It hurries the task's next commit only for a receiver that has had all the rest.
func (s *Store) NextNotification(ctx context.Context, task a2a.TaskID, configID string) (first taskstore.Notification, more bool, err error) {
	var created int64
	read := func() error {
		return s.reader.one(ctx, `SELECT n.id, n.kind, n.created, n.body, EXISTS (SELECT 1 FROM notifications WHERE config = n.config AND seq > n.seq)
			FROM notifications n WHERE n.config = `+configRow+` ORDER BY n.seq LIMIT 1`,
			[]any{string(task), configID}, &first.ID, &first.Kind, &created, &first.Body, &more)
	}
	if err = read(); errors.Is(err, taskstore.ErrNotFound) {
		s.awaitWrites(task)
		err = read()
	}
	first.ConfigID, first.Created = configID, time.UnixMilli(created).UTC()
	return first, more, err
}

// Dequeue implements [taskstore.Outbox].
func (s *Store) Dequeue(_ context.Context, task a2a.TaskID, first taskstore.Notification, lost bool) error {
	return s.writer.do(&op{urgent: always, run: func(tx *pool) error {
		result, err := tx.exec("DELETE FROM notifications WHERE seq = (SELECT min(seq) FROM notifications WHERE config = "+configRow+") AND id = ?3",
			string(task), first.ConfigID, first.ID)
		if err != nil || !lost {
			return err
		}
		if n, err := result.RowsAffected(); n == 0 {
			return err
		}
		if _, err := tx.exec("UPDATE push_configs SET behind = 1 WHERE seq = "+configRow, string(task), first.ConfigID); err != nil {
			return err
		}
		_, err = tx.exec("DELETE FROM notifications WHERE config = "+configRow+" AND kind < ?3", string(task), first.ConfigID, int(taskstore.KindState))
		return err
	}})
}
