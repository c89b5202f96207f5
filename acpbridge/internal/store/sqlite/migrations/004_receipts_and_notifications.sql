-- +goose Up
-- +goose StatementBegin
-- Which task has taken each message of a caller's. Earlier versions let a caller use one id for many.
CREATE TABLE receipts (
	task       INTEGER NOT NULL,
	message_id TEXT NOT NULL,
	owner      TEXT NOT NULL,
	digest     TEXT NOT NULL, -- empty for a message of an earlier version
	PRIMARY KEY (task, message_id)
) STRICT, WITHOUT ROWID;
CREATE INDEX receipts_by_id ON receipts (owner, message_id);

-- A task that was rejected with nothing to show has taken no message.
INSERT OR IGNORE INTO receipts SELECT t.seq, p.body ->> 'messageId', t.owner, ''
	FROM tasks t JOIN pieces p ON p.task = t.seq
	WHERE p.kind = 1 AND p.body ->> 'role' = 'ROLE_USER'
	AND (t.state <> 'TASK_STATE_REJECTED' OR EXISTS (SELECT 1 FROM pieces a WHERE a.task = t.seq AND a.kind & 6));

-- What the webhooks have yet to be sent.
CREATE TABLE notifications (
	seq     INTEGER PRIMARY KEY,
	config  INTEGER NOT NULL,
	id      TEXT NOT NULL,
	kind    INTEGER NOT NULL, -- 1 artifact, 2 progress, 3 state, 4 ending
	created INTEGER NOT NULL,
	body    BLOB NOT NULL     -- JSON
) STRICT;
CREATE INDEX notifications_by_config ON notifications (config);

ALTER TABLE push_configs ADD COLUMN behind INTEGER NOT NULL DEFAULT 0; -- it has lost a notification

CREATE TRIGGER receipts_removed AFTER DELETE ON tasks BEGIN
	DELETE FROM receipts WHERE task = old.seq;
END;

CREATE TRIGGER push_config_removed AFTER DELETE ON push_configs BEGIN
	DELETE FROM notifications WHERE config = old.seq;
END;

-- How far a task has got with its agent. An earlier version kept no record, so what it left at work may have got anywhere.
ALTER TABLE tasks ADD COLUMN checkpoint TEXT NOT NULL DEFAULT '{}'; -- JSON
UPDATE tasks SET checkpoint = '{"unknown":true}' WHERE state IN ('TASK_STATE_SUBMITTED', 'TASK_STATE_WORKING');

-- The size of a conversation's folder, and when its measurement began.
ALTER TABLE conversations ADD COLUMN workspace_bytes INTEGER NOT NULL DEFAULT 0;
ALTER TABLE conversations ADD COLUMN measured INTEGER NOT NULL DEFAULT 0;

-- One row: when an earlier version, which kept work whatever its size, last used the database.
CREATE TABLE inherited (last_used INTEGER NOT NULL) STRICT;
INSERT INTO inherited SELECT coalesce(max(used), 0) FROM (SELECT updated AS used FROM tasks UNION ALL SELECT last_used FROM conversations);

PRAGMA user_version = 4;
-- +goose StatementEnd
