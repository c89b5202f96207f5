package postgres

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"

	"github.com/ambassy/ambassy/shared/taskstore"
)

// A config with notifications has exactly one job, which keeps them in order. River's unique jobs would not
// do: one that has just found its queue empty would keep the next from being inserted. So the config's row says
// whether it has a job, and its lock orders a new notification with the job's last look.

const (
	// A run begins no delivery after pushTurn, and so ends within pushTimeout.
	pushTurn    = 5 * time.Second
	pushTimeout = 45 * time.Second
)

type pushArgs struct {
	Config int64 `json:"config"`
}

func (pushArgs) Kind() string { return "push" }

var jobInserter = sync.OnceValues(func() (*river.Client[pgx.Tx], error) {
	return river.NewClient(riverpgxv5.New(nil), &river.Config{FetchCooldown: river.FetchCooldownMin, Logger: slog.New(slog.DiscardHandler)})
})

// queuePushJobs gives a job to each of these configs that has notifications and none yet.
func queuePushJobs(t *tx, where string, args ...any) {
	var jobs []river.InsertManyParams
	t.Queue("UPDATE push_configs c SET has_job = true WHERE "+where+" AND NOT has_job AND EXISTS (SELECT 1 FROM notifications WHERE config = c.seq) RETURNING seq", args...).
		Query(func(rows pgx.Rows) error {
			var job pushArgs
			_, err := pgx.ForEachRow(rows, []any{&job.Config}, func() error {
				jobs = append(jobs, river.InsertManyParams{Args: job, InsertOpts: &river.InsertOpts{Queue: pushQueue, MaxAttempts: math.MaxInt16}})
				return nil
			})
			return err
		})
	t.then = append(t.then, func(ctx context.Context, open pgx.Tx) error {
		inserter, err := jobInserter()
		if err == nil && len(jobs) > 0 {
			_, err = inserter.InsertManyTx(ctx, open, jobs)
		}
		return err
	})
}

// deliverLeftovers is for notifications that were copied in from another installation.
func (db *DB) deliverLeftovers() error {
	return db.writer.Load().add(&op{queue: func(t *tx) error {
		queuePushJobs(t, "seq IN (SELECT seq FROM push_configs WHERE NOT has_job AND seq IN (SELECT config FROM notifications) FOR NO KEY UPDATE SKIP LOCKED)")
		return nil
	}})
}

type pushWorker struct {
	river.WorkerDefaults[pushArgs]
	db   *DB
	jobs Jobs
}

// NextRetry is for a job that River has found stuck.
func (*pushWorker) NextRetry(*river.Job[pushArgs]) time.Time { return time.Now() }

// Work never fails its job, which River would give up in the end. When to give up a notification is for Deliver to say.
func (w *pushWorker) Work(ctx context.Context, job *river.Job[pushArgs]) error {
	for began := time.Now(); time.Since(began) < pushTurn; {
		retryIn, err := w.deliverFirst(ctx, job.Args.Config)
		switch {
		case errors.Is(err, errJobDone):
			return nil
		case ctx.Err() != nil:
			return river.JobSnooze(0)
		case err != nil:
			w.jobs.Report(fmt.Errorf("deliver a push notification: %w", err))
			return river.JobSnooze(time.Second)
		case retryIn > 0:
			return river.JobSnooze(retryIn)
		}
	}
	return river.JobSnooze(0)
}

var errJobDone = errors.New("the config has no notification, or is gone")

func (w *pushWorker) deliverFirst(ctx context.Context, config int64) (retryIn time.Duration, err error) {
	var agent string
	var webhook taskstore.Webhook
	var failures int
	var look pgx.Batch
	look.Queue("SELECT FROM push_configs WHERE seq = $1 FOR NO KEY UPDATE", config)
	// Failures from before a time in which no replica ran do not count.
	look.Queue(`SELECT t.agent, t.owner, c.body, CASE WHEN c.failed > now() - interval '10 minutes' THEN c.failures ELSE 0 END
		FROM push_configs c JOIN tasks t ON t.id = c.task WHERE c.seq = $1 AND EXISTS (SELECT 1 FROM notifications WHERE config = $1)`, config).
		Query(func(rows pgx.Rows) error {
			if !rows.Next() {
				return nil
			}
			return rows.Scan(&agent, asText{&webhook.Owner}, asJSON{&webhook.Config}, &failures)
		})
	look.Queue("UPDATE push_configs SET has_job = false WHERE seq = $1 AND NOT EXISTS (SELECT 1 FROM notifications WHERE config = $1)", config)
	if err := w.db.forDelivery(ctx, &look); err != nil {
		return 0, err
	} else if webhook.Config.TaskID == "" {
		return 0, errJobDone
	}

	if retryIn, err = w.jobs.Deliver(ctx, agent, webhook, failures+1); retryIn > 0 {
		var count pgx.Batch
		count.Queue("UPDATE push_configs SET failures = $2, failed = now() WHERE seq = $1", config, failures+1)
		err = w.db.forDelivery(ctx, &count)
	}
	return retryIn, err
}

func (db *DB) forDelivery(ctx context.Context, batch *pgx.Batch) error {
	if err := db.delivering.Acquire(ctx, 1); err != nil {
		return err
	}
	defer db.delivering.Release(1)
	return db.atOnce(ctx, batch)
}
