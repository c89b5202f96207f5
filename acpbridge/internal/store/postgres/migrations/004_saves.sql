-- +goose Up
-- The last save of each conversation's workspace.
CREATE TABLE saves (
	conversation bytea PRIMARY KEY REFERENCES conversations ON DELETE CASCADE,
	workspace    text NOT NULL,
	root         text NOT NULL,
	bytes        bigint NOT NULL,
	session_id   bytea NOT NULL,
	dir          bytea NOT NULL,
	behind       boolean NOT NULL
) WITH (fillfactor = 80);

-- Blobs that no save needs. With an empty name, all of a workspace's.
CREATE TABLE unneeded_blobs (
	workspace text NOT NULL,
	name      bytea NOT NULL,
	due       timestamptz NOT NULL,
	PRIMARY KEY (workspace, name)
);
CREATE INDEX unneeded_blobs_by_due ON unneeded_blobs (due);

-- A workspace's blobs are needed for as long as a conversation has it. An import can bring one back.
-- +goose StatementBegin
CREATE FUNCTION follow_workspace() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
	IF OLD.workspace IS DISTINCT FROM NEW.workspace THEN
		DELETE FROM unneeded_blobs WHERE workspace = NEW.workspace AND name = '';
		IF OLD.workspace <> '' THEN
			DELETE FROM saves WHERE conversation = OLD.conversation;
			INSERT INTO unneeded_blobs VALUES (OLD.workspace, '', now()) ON CONFLICT DO NOTHING;
		END IF;
	END IF;
	RETURN NULL;
END $$;
-- +goose StatementEnd
CREATE TRIGGER follow_workspace AFTER INSERT OR DELETE OR UPDATE OF workspace ON conversations FOR EACH ROW EXECUTE FUNCTION follow_workspace();
