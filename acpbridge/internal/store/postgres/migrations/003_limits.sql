-- +goose Up
-- Each process keeps sums of its own, which it replaces. So a write can be repeated, and needs no lease.
CREATE TABLE spend (
	id       bytea PRIMARY KEY, -- a digest of the process, the next four columns and the currency
	day      text COLLATE "C" NOT NULL, -- in UTC, as 2026-01-31
	agent    text NOT NULL,
	owner    bytea NOT NULL,
	reported boolean NOT NULL, -- by the agent itself, so that no cap counts it
	process  text NOT NULL,
	version  bigint NOT NULL, -- a write that arrives late must not replace a newer one
	usd      double precision NOT NULL,
	spent    text NOT NULL
) WITH (fillfactor = 50);
CREATE INDEX spend_by_day ON spend (day, sha256(owner));

ALTER TABLE tasks
	ADD parking boolean NOT NULL DEFAULT false, -- it counts as parked until its next status
	ADD bytes   bigint;                         -- roughly; measured once it has finished
CREATE INDEX tasks_by_age ON tasks (agent, updated) WHERE finished;

ALTER TABLE push_configs
	ADD host     bytea NOT NULL DEFAULT '',
	ADD has_job  boolean NOT NULL DEFAULT false, -- one job at a time delivers its notifications
	ADD failures integer NOT NULL DEFAULT 0,     -- of its first notification
	ADD failed   timestamptz;
CREATE INDEX push_configs_with_job ON push_configs (task) WHERE has_job;

ALTER TABLE calls ADD created timestamptz NOT NULL DEFAULT now();
