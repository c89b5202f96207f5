-- +goose Up
-- What has passed the gateway for each caller. A row a day is so little that none is pruned.

CREATE TABLE spend (
	owner TEXT NOT NULL,
	day   TEXT NOT NULL, -- in UTC, as 2026-01-31
	spent TEXT NOT NULL, -- JSON
	PRIMARY KEY (owner, day)
) STRICT, WITHOUT ROWID;

PRAGMA user_version = 3;
