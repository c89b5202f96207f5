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

-- When a task arrived. Earlier versions did not record it.
ALTER TABLE tasks ADD COLUMN created INTEGER NOT NULL DEFAULT 0;

-- The list of conversations and its search are made from the tables above, some time after those change (summary_update.go).
-- All that a turn pays for them is a row here: the task has changed since the list last read it.
CREATE TABLE unlisted (task INTEGER PRIMARY KEY) STRICT;
INSERT INTO unlisted SELECT seq FROM tasks;

-- One row for each context that has a task. A new row gets the rest of its columns in the same transaction.
CREATE TABLE summaries (
	id           INTEGER PRIMARY KEY,
	owner        TEXT NOT NULL,
	context_id   TEXT NOT NULL,
	repo         TEXT NOT NULL DEFAULT '',
	state        TEXT NOT NULL DEFAULT '',   -- a domain.Progress
	task         INTEGER NOT NULL DEFAULT 0, -- the one that gives the state
	tasks        INTEGER NOT NULL DEFAULT 0,
	unsuccessful INTEGER NOT NULL DEFAULT 0,
	question     TEXT NOT NULL DEFAULT '',   -- that of its first task with one
	created      INTEGER NOT NULL DEFAULT 0,
	last_used    INTEGER NOT NULL DEFAULT 0,
	UNIQUE (owner, context_id)
) STRICT;
CREATE INDEX summaries_by_use      ON summaries (state, owner, repo, last_used);
CREATE INDEX summaries_by_question ON summaries (question, created);

CREATE TABLE summary_counts (
	state TEXT NOT NULL,
	owner TEXT NOT NULL,
	repo  TEXT NOT NULL,
	n     INTEGER NOT NULL,
	PRIMARY KEY (state, owner, repo)
) STRICT, WITHOUT ROWID;

CREATE TABLE task_summaries (
	task     INTEGER PRIMARY KEY,
	summary  INTEGER NOT NULL,
	title    TEXT NOT NULL,
	question TEXT NOT NULL,   -- a digest of the first prompt
	changes  TEXT NOT NULL,
	bytes    INTEGER NOT NULL -- roughly what the task takes in the list and the search
) STRICT;
CREATE INDEX task_summaries_by_summary ON task_summaries (summary);

-- The rowid is a summary's id << 32, plus a task's seq or else 0 for the conversation's own names. search.go makes the tokens.
CREATE VIRTUAL TABLE search USING fts5 (words, ids, content = '', contentless_delete = 1, tokenize = 'ascii');

CREATE TRIGGER unlisted_task_added AFTER INSERT ON tasks BEGIN
	INSERT INTO unlisted VALUES (new.seq) ON CONFLICT DO NOTHING;
END;

CREATE TRIGGER unlisted_task_moved AFTER UPDATE OF state ON tasks WHEN old.state <> new.state BEGIN
	INSERT INTO unlisted VALUES (new.seq) ON CONFLICT DO NOTHING;
END;

CREATE TRIGGER unlisted_workspace_made AFTER INSERT ON conversations BEGIN
	INSERT INTO unlisted SELECT seq FROM tasks WHERE owner = new.owner AND context_id = new.context_id ORDER BY updated DESC LIMIT 1
		ON CONFLICT DO NOTHING;
END;

CREATE TRIGGER listed_task_removed AFTER DELETE ON tasks BEGIN
	DELETE FROM search WHERE rowid = (SELECT (summary << 32) + task FROM task_summaries WHERE task = old.seq);
	DELETE FROM task_summaries WHERE task = old.seq;
	DELETE FROM unlisted WHERE task = old.seq;
	INSERT INTO unlisted SELECT seq FROM tasks WHERE owner = old.owner AND context_id = old.context_id ORDER BY updated DESC LIMIT 1
		ON CONFLICT DO NOTHING;
	DELETE FROM summaries WHERE owner = old.owner AND context_id = old.context_id
		AND NOT EXISTS (SELECT 1 FROM tasks WHERE owner = old.owner AND context_id = old.context_id);
END;

CREATE TRIGGER summary_moved AFTER UPDATE ON summaries WHEN (old.state, old.repo) <> (new.state, new.repo) BEGIN
	INSERT INTO summary_counts VALUES (new.state, new.owner, new.repo, 1) ON CONFLICT DO UPDATE SET n = n + 1;
	DELETE FROM summary_counts WHERE state = old.state AND owner = old.owner AND repo = old.repo AND n = 1;
	UPDATE summary_counts SET n = n - 1 WHERE state = old.state AND owner = old.owner AND repo = old.repo;
END;

CREATE TRIGGER summary_removed AFTER DELETE ON summaries BEGIN
	DELETE FROM search WHERE rowid = old.id << 32;
	DELETE FROM summary_counts WHERE state = old.state AND owner = old.owner AND repo = old.repo AND n = 1;
	UPDATE summary_counts SET n = n - 1 WHERE state = old.state AND owner = old.owner AND repo = old.repo;
END;

-- What the agent has used besides what is in the spend table, by its own report. No cap counts it, and none is pruned.
CREATE TABLE reported_spend (
	day      TEXT NOT NULL,
	owner    TEXT NOT NULL,
	currency TEXT NOT NULL, -- of other
	turns    INTEGER NOT NULL,
	tokens   INTEGER NOT NULL,
	usd      REAL NOT NULL,
	other    REAL NOT NULL,
	unpriced INTEGER NOT NULL,
	PRIMARY KEY (day, owner, currency)
) STRICT, WITHOUT ROWID;

-- Earlier versions kept that only as each conversation's sum, which goes on its last day. It was all the
-- agent's own report if nothing of that caller's passed the gateway while the conversation lasted.
INSERT INTO reported_spend SELECT day, owner, coalesce(budget ->> '$.otherCost.currency', ''), total(budget ->> 'turns'),
		total(iif(metered, 0, budget ->> 'totalTokens')), total(iif(metered, 0, budget ->> 'costUsd')), total(budget ->> '$.otherCost.amount'),
		max(coalesce(budget ->> 'unpriced', 0) OR NOT metered AND coalesce(budget ->> 'costUsd', 0) = 0)
	FROM (SELECT owner, budget, date(last_used / 1000, 'unixepoch') AS day, EXISTS (SELECT 1 FROM spend s WHERE s.owner = c.owner
		AND s.day BETWEEN date(c.created / 1000, 'unixepoch') AND date(c.last_used / 1000, 'unixepoch')) AS metered FROM conversations c)
	WHERE budget ->> 'turns' > 0 GROUP BY 1, 2, 3;

PRAGMA user_version = 5;
-- +goose StatementEnd
