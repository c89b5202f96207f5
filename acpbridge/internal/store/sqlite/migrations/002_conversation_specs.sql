-- +goose Up
-- A conversation keeps its spec. Schema 1 had the source in three columns, and left the agent to the name of the
-- state folder: temp.installation has that. The model and the rights come from the settings at every turn.

ALTER TABLE conversations ADD COLUMN spec TEXT NOT NULL DEFAULT '{}'; -- JSON

UPDATE conversations SET spec = json_object(
	'agent', (SELECT agent FROM temp.installation),
	'source', json_object('kind', workspace_kind, 'path', workspace_source, 'commit', workspace_base));

ALTER TABLE conversations DROP COLUMN workspace_kind;
ALTER TABLE conversations DROP COLUMN workspace_source;
ALTER TABLE conversations DROP COLUMN workspace_base;

PRAGMA user_version = 2;
