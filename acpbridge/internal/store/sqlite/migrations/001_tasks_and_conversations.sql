-- +goose Up
-- +goose StatementBegin
-- Times are Unix milliseconds. JSON is A2A 1.0's.

CREATE TABLE tasks (
	seq        INTEGER PRIMARY KEY,
	id         TEXT NOT NULL UNIQUE,
	owner      TEXT NOT NULL,
	context_id TEXT NOT NULL,
	state      TEXT NOT NULL,
	updated    INTEGER NOT NULL, -- the status timestamp
	status     TEXT NOT NULL     -- JSON
) STRICT;
-- UNIQUE tells the planner that a join in this order needs no sort.
CREATE UNIQUE INDEX tasks_by_owner   ON tasks (owner, updated, id);
CREATE UNIQUE INDEX tasks_by_context ON tasks (owner, context_id, updated, id);
CREATE UNIQUE INDEX tasks_by_state   ON tasks (owner, state, updated, id);

-- The rest of a task. Rows are only added, so an event costs the same however long the task has run.
CREATE TABLE pieces (
	seq  INTEGER PRIMARY KEY,
	task INTEGER NOT NULL,
	kind INTEGER NOT NULL, -- 1 message, 2 artifact, 4 appended chunk, 8 metadata
	body TEXT NOT NULL     -- JSON
) STRICT;
CREATE INDEX pieces_by_task ON pieces (task);

CREATE TABLE push_configs (
	seq  INTEGER PRIMARY KEY,
	task INTEGER NOT NULL,
	id   TEXT NOT NULL,
	body TEXT NOT NULL, -- JSON
	UNIQUE (task, id)
) STRICT;

-- Every list reports its total, and COUNT(*) would walk all that it counts.
-- The empty context id stands for all of the owner's contexts.
CREATE TABLE task_counts (
	owner      TEXT NOT NULL,
	context_id TEXT NOT NULL,
	state      TEXT NOT NULL,
	n          INTEGER NOT NULL,
	PRIMARY KEY (context_id, owner, state)
) STRICT, WITHOUT ROWID;

CREATE TRIGGER task_added AFTER INSERT ON tasks BEGIN
	INSERT INTO task_counts VALUES (new.owner, '', new.state, 1), (new.owner, new.context_id, new.state, new.context_id <> '')
		ON CONFLICT DO UPDATE SET n = n + excluded.n;
END;

CREATE TRIGGER task_moved AFTER UPDATE OF state ON tasks WHEN old.state <> new.state BEGIN
	INSERT INTO task_counts VALUES
		(old.owner, '', old.state, -1), (old.owner, old.context_id, old.state, -(old.context_id <> '')),
		(new.owner, '', new.state, 1), (new.owner, new.context_id, new.state, new.context_id <> '')
		ON CONFLICT DO UPDATE SET n = n + excluded.n;
END;

CREATE TRIGGER task_removed AFTER DELETE ON tasks BEGIN
	DELETE FROM pieces WHERE task = old.seq;
	DELETE FROM push_configs WHERE task = old.seq;
	UPDATE task_counts SET n = n - 1 WHERE context_id IN ('', old.context_id) AND owner = old.owner AND state = old.state;
	DELETE FROM task_counts WHERE context_id = old.context_id AND owner = old.owner AND n = 0;
END;

CREATE TABLE conversations (
	owner            TEXT NOT NULL,
	context_id       TEXT NOT NULL,
	workspace        TEXT NOT NULL, -- a folder's name, never a path
	workspace_kind   TEXT NOT NULL,
	workspace_source TEXT NOT NULL,
	workspace_base   TEXT NOT NULL,
	session_id       TEXT NOT NULL,
	budget           TEXT NOT NULL, -- JSON
	created          INTEGER NOT NULL,
	last_used        INTEGER NOT NULL,
	PRIMARY KEY (owner, context_id)
) STRICT, WITHOUT ROWID;

PRAGMA application_id = 0x416d6261;
PRAGMA user_version = 1;
-- +goose StatementEnd
