-- +goose Up
-- What `acpbridge migrate` has copied. A row outlasts its conversation, so that a later run does not bring that back.
CREATE TABLE imports (
	conversation bytea PRIMARY KEY, -- or a digest of a login's id
	installation text NOT NULL,
	marks        bigint[] NOT NULL -- see package transfer
);

-- The state folders that a run has got to the end of.
CREATE TABLE imported_installations (id text PRIMARY KEY);
