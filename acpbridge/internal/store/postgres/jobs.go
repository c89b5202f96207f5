package postgres

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivertype"
	"golang.org/x/time/rate"

	"github.com/ambassy/ambassy/shared/taskstore"
)

// River runs the work that any replica can do. Its client lasts as long as the replica's leases, and has the
// replica's id. So a replica stops its jobs when it stops its agents, and the others take them over as early.

const (
	pushQueue, periodicQueue = "push", "periodic"

	// stuckAfter is when River starts a job of a live replica again, whose outcome an outage has swallowed. No run lasts that long.
	stuckAfter      = pushTimeout + 15*time.Second
	periodicTimeout = 10 * time.Minute
	stopTimeout     = time.Second
)

// Jobs is the work that the replicas share.
type Jobs struct {
	// Deliver is a2aserver.Member.Deliver, for any agent.
	Deliver  func(ctx context.Context, agent string, webhook taskstore.Webhook, attempt int) (retryIn time.Duration, err error)
	Periodic []Periodic
	// Report is told of faults, a few a minute at most.
	Report func(error)
}

// Periodic is work that one replica at a time does for all: when the first one starts, and then at intervals.
type Periodic struct {
	Name  string
	Every time.Duration
	Run   func(context.Context) error
}

type periodicArgs struct {
	Name string `json:"name"`
}

func (periodicArgs) Kind() string { return "periodic" }

type periodicWorker struct {
	river.WorkerDefaults[periodicArgs]
	byName map[string]Periodic
	report func(error)
}

func (periodicWorker) Timeout(*river.Job[periodicArgs]) time.Duration { return periodicTimeout }

// Work needs no second attempt, since the next run makes good what this one leaves.
func (w *periodicWorker) Work(ctx context.Context, job *river.Job[periodicArgs]) error {
	if work, known := w.byName[job.Args.Name]; known { // it may be a newer version's
		if err := work.Run(ctx); err != nil && ctx.Err() == nil {
			w.report(fmt.Errorf("%s: %w", work.Name, err))
		}
	}
	return nil
}

// RunJobs works while this replica is a member, until ctx ends.
func (db *DB) RunJobs(ctx context.Context, jobs Jobs) {
	report, allowed := jobs.Report, rate.NewLimiter(rate.Every(time.Minute), 3)
	jobs.Report = func(err error) {
		if ctx.Err() == nil && !errors.Is(explain(ctx, err), taskstore.ErrUnavailable) && allowed.Allow() {
			report(fmt.Errorf("background work: %w", err))
		}
	}
	jobs.Periodic = append([]Periodic{{"tidy the database", time.Minute, db.tidy}}, jobs.Periodic...)
	for ; ctx.Err() == nil; pause(ctx) {
		if w := db.writer.Load(); w != nil && w.ctx.Err() == nil {
			member, stop := context.WithCancel(w.ctx)
			forget := context.AfterFunc(ctx, stop)
			if err := db.runRiver(member, w.replica, jobs); err != nil && member.Err() == nil {
				jobs.Report(err)
			}
			forget()
			stop()
		}
	}
}

func (db *DB) runRiver(ctx context.Context, replica string, jobs Jobs) error {
	config := db.pool.Config()
	config.MinConns, config.MaxConns = 0, 2
	config.ConnConfig.RuntimeParams["idle_in_transaction_session_timeout"] = fmt.Sprint(shortTimeout.Milliseconds())
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return err
	}
	client, err := river.NewClient(riverpgxv5.New(pool), db.riverConfig(ctx, replica, jobs))
	if err == nil {
		err = client.Start(ctx)
	}
	if err != nil {
		go pool.Close()
		return err
	}
	var looking sync.WaitGroup
	defer looking.Wait()
	looking.Go(func() { db.lookAfterJobs(ctx, jobs.Report) })

	<-ctx.Done()
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		<-client.Stopped()
		pool.Close()
	}()
	select {
	case <-stopped:
	case <-time.After(stopTimeout): // it waits for a database that is away
	}
	return nil
}

func (db *DB) riverConfig(ctx context.Context, replica string, jobs Jobs) *river.Config {
	periodic := &periodicWorker{byName: map[string]Periodic{}, report: jobs.Report}
	config := &river.Config{
		ID: replica, Workers: river.NewWorkers(),
		Queues: map[string]river.QueueConfig{
			pushQueue:     {MaxWorkers: river.QueueNumWorkersMax, FetchCooldown: 20 * time.Millisecond, FetchPollInterval: 500 * time.Millisecond},
			periodicQueue: {MaxWorkers: len(jobs.Periodic), FetchPollInterval: 5 * time.Second},
		},
		JobTimeout: pushTimeout, RescueStuckJobsAfter: stuckAfter, CompletedJobRetentionPeriod: time.Minute,
		Logger: slog.New(riverLog{ctx, jobs.Report}),
	}
	river.AddWorker(config.Workers, periodic)
	river.AddWorker(config.Workers, &pushWorker{db: db, jobs: jobs})
	oneAtATime := &river.InsertOpts{Queue: periodicQueue, MaxAttempts: 1, UniqueOpts: river.UniqueOpts{ByArgs: true, ByState: []rivertype.JobState{
		rivertype.JobStateAvailable, rivertype.JobStatePending, rivertype.JobStateRunning, rivertype.JobStateScheduled,
	}}}
	for _, work := range jobs.Periodic {
		periodic.byName[work.Name] = work
		config.PeriodicJobs = append(config.PeriodicJobs, river.NewPeriodicJob(river.PeriodicInterval(work.Every),
			func() (river.JobArgs, *river.InsertOpts) { return periodicArgs{work.Name}, oneAtATime }, &river.PeriodicJobOpts{RunOnStart: true}))
	}
	return config
}

func (db *DB) lookAfterJobs(ctx context.Context, report func(error)) {
	err := db.deliverLeftovers()
	for tick := time.Tick(time.Second); ctx.Err() == nil; err = errors.Join(db.freeJobs(ctx), db.saveSums(ctx)) {
		if err != nil {
			report(err)
		}
		select {
		case <-tick:
		case <-ctx.Done():
		}
	}
}

// freeJobs offers the jobs of replicas that are gone to the others. River by itself would wait for the longest
// that a job may run. Each gets a new id, so that a frozen replica which wakes has no job to report on.
func (db *DB) freeJobs(ctx context.Context) error {
	return db.exec(ctx, `WITH deposed AS (DELETE FROM river_leader WHERE leader_id NOT IN (SELECT id FROM replicas))
		UPDATE river_job SET id = DEFAULT, state = 'available', attempt = 0 WHERE id IN (
			SELECT id FROM river_job WHERE state = 'running' AND attempted_by[cardinality(attempted_by)] NOT IN (SELECT id FROM replicas) FOR UPDATE SKIP LOCKED)`)
}

// riverLog reports River's errors, for as long as its client is meant to run.
type riverLog struct {
	running context.Context
	report  func(error)
}

func (l riverLog) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelError && l.running.Err() == nil
}

func (l riverLog) Handle(_ context.Context, record slog.Record) error {
	words := []string{record.Message}
	record.Attrs(func(attr slog.Attr) bool {
		words = append(words, attr.String())
		return true
	})
	l.report(errors.New(strings.Join(words, " ")))
	return nil
}

func (l riverLog) WithAttrs([]slog.Attr) slog.Handler { return l }
func (l riverLog) WithGroup(string) slog.Handler      { return l }

// tidy removes what subscribers and callers have had minutes to read.
func (db *DB) tidy(ctx context.Context) error {
	const old = "created < now() - interval '10 minutes'"
	_, err := db.changeAll(ctx, "DELETE FROM events WHERE ctid = ANY (ARRAY(SELECT ctid FROM events WHERE "+old+" LIMIT $1 FOR UPDATE SKIP LOCKED))", 10_000)
	return errors.Join(err, db.exec(ctx, "DELETE FROM calls WHERE "+old), db.deliverLeftovers())
}

// changeAll repeats a statement, whose last argument is batch, until it changes fewer rows than that. It returns how many it changed, even with an error.
func (db *DB) changeAll(ctx context.Context, query string, batch int, args ...any) (total int, _ error) {
	for {
		bounded, cancel := context.WithTimeout(ctx, longTimeout)
		result, err := db.pool.Exec(bounded, query, append(args, batch)...)
		cancel()
		n := int(result.RowsAffected())
		if total += n; err != nil || n < batch {
			return total, explain(ctx, err)
		}
	}
}
