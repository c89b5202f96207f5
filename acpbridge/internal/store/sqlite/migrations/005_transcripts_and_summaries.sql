-- +goose Up
-- +goose StatementBegin
-- A transcript begins with its context's first task, which may never get as far as a conversation's record.
CREATE TABLE transcripts (
	id         INTEGER PRIMARY KEY,
	owner      TEXT NOT NULL,
	context_id TEXT NOT NULL,
	last_seq   INTEGER NOT NULL,
	version    INTEGER NOT NULL, -- the highest of its entries
	bytes      INTEGER NOT NULL,
	dropped    INTEGER NOT NULL, -- entries
	cost       TEXT NOT NULL,    -- JSON
	UNIQUE (owner, context_id)
) STRICT;

CREATE TABLE entries (
	transcript INTEGER NOT NULL,
	seq        INTEGER NOT NULL,
	version    INTEGER NOT NULL,
	open       INTEGER NOT NULL,
	kind       TEXT NOT NULL,
	task_id    TEXT NOT NULL,
	body       TEXT NOT NULL, -- JSON
	UNIQUE (transcript, seq)
) STRICT;
CREATE INDEX entries_by_version ON entries (transcript, version);
CREATE INDEX open_entries ON entries (transcript) WHERE open;

-- The tasks of earlier versions get their entries when somebody first wants them.
ALTER TABLE tasks ADD COLUMN untranscribed INTEGER NOT NULL DEFAULT 1;
CREATE INDEX untranscribed_tasks ON tasks (owner, context_id) WHERE untranscribed;

CREATE TRIGGER transcript_removed AFTER DELETE ON transcripts BEGIN
	DELETE FROM entries WHERE transcript = old.id;
END;

CREATE TRIGGER transcript_goes_with_conversation AFTER DELETE ON conversations BEGIN
	DELETE FROM transcripts WHERE owner = old.owner AND context_id = old.context_id;
	UPDATE tasks SET untranscribed = 0 WHERE untranscribed AND owner = old.owner AND context_id = old.context_id;
END;

CREATE TRIGGER transcript_goes_with_last_task AFTER DELETE ON tasks
WHEN NOT EXISTS (SELECT 1 FROM tasks WHERE owner = old.owner AND context_id = old.context_id)
	AND NOT EXISTS (SELECT 1 FROM conversations WHERE owner = old.owner AND context_id = old.context_id) BEGIN
	DELETE FROM transcripts WHERE owner = old.owner AND context_id = old.context_id;
END;

PRAGMA user_version = 5;
-- +goose StatementEnd
