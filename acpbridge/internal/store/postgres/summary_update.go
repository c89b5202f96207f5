package postgres

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/jackc/pgx/v5"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/store/listed"
)

// Any replica brings the list up to date, with no lease. It reads some marked tasks, and then writes in
// one round trip, so one that freezes holds no lock. Of two that have read the same task, the one
// that removes a mark writes. The other has seen nothing newer.

const (
	listBatchTasks = 50
	// listBatches are done in one call of UpdateList, for which a person may be waiting.
	listBatches = 10
)

// UpdateList takes changed tasks into the list and the search, the newest first, and returns how many are left.
func (s *Store) UpdateList(ctx context.Context, mask func(string) string) (left int, err error) {
	if err := s.db.flush(ctx); err != nil {
		return 0, err
	}
	for range listBatches {
		if more, err := s.listBatch(ctx, mask, "agent = $1", s.agent); err != nil || !more {
			return 0, err
		}
	}
	err = s.db.one(ctx, "SELECT count(DISTINCT task) FROM unlisted WHERE agent = $1", []any{s.agent}, &left)
	return left, err
}

// unlistedTask is a task on its way into the list and the search.
type unlistedTask struct {
	id           string
	conversation []byte
	marks        []int64

	contextID, repo string
	listed.Task
}

// listBatch takes in some of the changed tasks that match, and reports whether there may be more.
func (s *Store) listBatch(ctx context.Context, mask func(string) string, where string, arg any) (more bool, err error) {
	marks := 0
	tasks, err := collect(ctx, s.db, `SELECT task, conversation, ARRAY(SELECT mark FROM unlisted WHERE conversation = u.conversation AND task = u.task),
			(SELECT context_id FROM tasks WHERE id = u.task), (SELECT spec FROM conversations WHERE conversation = u.conversation),
			(SELECT repo FROM summaries WHERE conversation = u.conversation)
		FROM (SELECT conversation, task FROM (SELECT * FROM unlisted WHERE `+where+` ORDER BY mark DESC LIMIT $2) latest GROUP BY 1, 2 ORDER BY min(mark)) u`,
		[]any{planAnew, arg, listBatchTasks}, func(row pgx.CollectableRow, t *unlistedTask) error {
			var spec domain.Spec
			err := row.Scan(&t.id, &t.conversation, &t.marks, asText{&t.contextID}, asJSON{&spec}, asText{&t.repo})
			t.repo, marks = cmp.Or(spec.Source.URL, spec.Source.Path, t.repo), marks+len(t.marks)
			return err
		})
	if err != nil || len(tasks) == 0 {
		return false, err
	}
	bounded, cancel := context.WithTimeout(ctx, longTimeout)
	defer cancel()
	if err = s.readUnlisted(bounded, tasks, mask); err == nil {
		err = s.db.pool.SendBatch(bounded, s.writeListed(tasks, mask)).Close()
	}
	return marks >= listBatchTasks, explain(ctx, err)
}

func (s *Store) readUnlisted(ctx context.Context, tasks []unlistedTask, mask func(string) string) error {
	var batch pgx.Batch
	for i := range tasks {
		batch.Queue(`SELECT 0, status FROM tasks WHERE id = $1 AND (finished OR parked)
			UNION ALL SELECT seq, CASE WHEN kind = 1 OR artifact = $2 THEN body ELSE `+artifactHead+` END FROM pieces p WHERE task = $1 AND kind <> 8
			ORDER BY 1`, tasks[i].id, []byte(listed.Answer)).Query(func(rows pgx.Rows) error {
			var pieces listed.Reader
			var seq int64
			var body []byte
			_, err := pgx.ForEachRow(rows, []any{&seq, &body}, func() error {
				var status struct{ Message json.RawMessage }
				if seq == 0 && json.Unmarshal(body, &status) == nil {
					body = status.Message
				}
				pieces.Read(body)
				return nil
			})
			tasks[i].Task = pieces.Task(mask)
			return err
		})
	}
	return s.db.pool.SendBatch(ctx, &batch).Close()
}

// writeListed leaves for later a task that is just being pruned. To wait for that could be a deadlock.
func (s *Store) writeListed(tasks []unlistedTask, mask func(string) string) *pgx.Batch {
	var batch pgx.Batch
	batch.Queue("SELECT pg_advisory_xact_lock('summaries'::regclass::int, hashtext($1))", s.agent)
	for _, t := range tasks {
		names, ids := listed.Names(t.repo, t.contextID, mask)
		words := t.Words + " " + names
		ids += " " + listed.Words(t.id)
		batch.Queue(`WITH task AS (SELECT id, conversation, arrival FROM tasks WHERE id = $3 FOR KEY SHARE SKIP LOCKED),
				taken AS (DELETE FROM unlisted WHERE agent = $1 AND mark = ANY ($2)
					AND (EXISTS (SELECT 1 FROM task) OR NOT EXISTS (SELECT 1 FROM tasks WHERE id = $3)) RETURNING mark)
			INSERT INTO task_summaries SELECT *, $4, $5, $6, $7, $8, $9 FROM task WHERE EXISTS (SELECT 1 FROM taken)
			ON CONFLICT (task) DO UPDATE SET (title, question, changes, words, ids, trigrams) = ($4, $5, $6, $7, $8, $9)`,
			s.agent, t.marks, t.id, []byte(t.Title), t.Question, []byte(t.Changes), words, ids, trigramsOf(words+" "+ids))
	}
	summed := map[string]bool{}
	for _, t := range tasks {
		if !summed[string(t.conversation)] {
			summed[string(t.conversation)] = true
			batch.Queue("DELETE FROM summaries WHERE conversation = $1 AND NOT EXISTS (SELECT 1 FROM tasks WHERE conversation = $1)", t.conversation)
			batch.Queue(sumUp, t.conversation, []byte(t.repo))
		}
	}
	return &batch
}

// progress is the [domain.Progress] of task t.
const progress = `CASE WHEN t.parked THEN 'question' WHEN t.finished THEN lower(substr(t.state, length('TASK_STATE_') + 1))
	WHEN t.state = 'TASK_STATE_WORKING' THEN 'running' ELSE 'queued' END`

// sumUp makes a summary anew. The state is that of the open task that most needs a person. With none, the
// task that came last and the one that ended last may be two, and then a success gives way.
const sumUp = `WITH own AS (SELECT id, agent, caller, owner, context_id, state, finished, parked, arrival, created, updated FROM tasks WHERE conversation = $1),
	telling AS (SELECT t.*, ` + progress + ` AS progress FROM own t
		WHERE NOT finished OR arrival = (SELECT max(arrival) FROM own) OR id = (SELECT id FROM own ORDER BY updated DESC, id DESC LIMIT 1)
		ORDER BY finished, state = 'TASK_STATE_SUBMITTED', state = 'TASK_STATE_WORKING', state = 'TASK_STATE_COMPLETED',
			CASE WHEN finished THEN -updated ELSE arrival END, arrival DESC LIMIT 1),
	known AS (SELECT coalesce(nullif($2, ''::bytea), (SELECT repo FROM summaries WHERE conversation = $1), '') AS repo)
	INSERT INTO summaries (conversation, agent, owner, context_id, repo, state, run, task, tasks, unsuccessful, last_used, question, created)
	SELECT $1, agent, owner, context_id, repo, progress, sha256(caller || sha256(repo) || progress::bytea), id, counted.*,
		coalesce((SELECT question FROM task_summaries WHERE conversation = $1 AND title <> '' ORDER BY arrival LIMIT 1), ''),
		least((SELECT coalesce(nullif(created, 0), updated) FROM own ORDER BY arrival LIMIT 1), (SELECT created FROM conversations WHERE conversation = $1))
	FROM telling, known, (SELECT count(*), count(*) FILTER (WHERE state IN ('TASK_STATE_FAILED', 'TASK_STATE_REJECTED')) AS failed, max(updated) FROM own) counted
	ON CONFLICT (conversation) DO UPDATE SET (repo, state, run, task, tasks, unsuccessful, last_used, question, created) =
		(excluded.repo, excluded.state, excluded.run, excluded.task, excluded.tasks, excluded.unsuccessful, excluded.last_used, excluded.question, excluded.created)`
