package postgres

import (
	"context"
	"encoding/json"
	"math"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/jackc/pgx/v5"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/store/listed"
	"github.com/ambassy/ambassy/shared/patches"
)

// planAnew, as a statement's first argument, keeps PostgreSQL from settling on one plan for all values.
const planAnew = pgx.QueryExecModeCacheDescribe

const (
	isOpen = `state IN ('question', 'running', 'queued')`
	// These work on summaries and on summary_counts alike.
	isEnded  = `agent = @agent AND NOT ` + isOpen
	isChosen = isEnded + ` AND @state IN ('', state) AND owner = coalesce(@owner, owner) AND repo = coalesce(@repo, repo)`

	byUse    = `last_used DESC, id DESC`
	nextPage = `(last_used, id) < (@used, @id) ORDER BY ` + byUse + ` LIMIT @limit`
)

// listQueries select the open conversations and a page of the ended ones, and count the latter.
type listQueries struct{ open, ended, counts string }

var (
	// A page of all is the best of a page from each run of the index, however many rows there are.
	listAll = listQueries{
		`SELECT conversation FROM summaries WHERE agent = @agent AND ` + isOpen,
		`SELECT conversation FROM summary_counts c, LATERAL (SELECT conversation, last_used, id FROM summaries WHERE run = c.run AND ` + nextPage + `) best
			WHERE ` + isChosen + ` AND ` + nextPage,
		`SELECT owner, repo, state, n FROM summary_counts WHERE ` + isEnded,
	}
	listFound = listQueries{
		listAll.open + ` AND conversation = ANY (@found)`,
		`SELECT conversation FROM summaries WHERE conversation = ANY (@found) AND ` + isChosen + ` AND ` + nextPage,
		`SELECT owner, repo, state, count(*) FROM summaries WHERE conversation = ANY (@found) AND ` + isEnded + ` GROUP BY 1, 2, 3`,
	}
)

// Summaries returns a page of the list, as the last [Store.UpdateList] of any replica left it.
func (s *Store) Summaries(ctx context.Context, q domain.SummaryQuery) (page domain.SummaryPage, err error) {
	found, err := s.db.find(ctx, q.Search)
	if err != nil {
		return page, err
	}
	queries, timeout, used := listAll, shortTimeout, int64(math.MaxInt64)
	if found != nil {
		queries, timeout = listFound, searchTimeout
	}
	if !q.LastUsed.IsZero() {
		used = q.LastUsed.UnixMilli()
	}
	args := pgx.NamedArgs{
		"agent": s.agent, "found": found, "state": string(q.State), "owner": bytesOrNull(q.Owner), "repo": bytesOrNull(q.Repo),
		"used": used, "id": q.ID, "limit": q.Limit,
	}
	// All three see one moment, or a conversation that ends meanwhile would be there twice.
	bounded, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err = pgx.BeginTxFunc(bounded, s.db.pool, pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly}, func(moment pgx.Tx) (err error) {
		read := func(query string) pgx.Rows {
			rows, _ := moment.Query(bounded, query, planAnew, args) // the rows have the error
			return rows
		}
		if page.Open, err = appendRows(read(summariesQuery(queries.open, byUse)), scanSummary); err != nil {
			return err
		}
		if page.Ended, err = appendRows(read(summariesQuery(queries.ended, byUse)), scanSummary); err != nil {
			return err
		}
		page.Counts, err = appendRows(read(queries.counts), func(row pgx.CollectableRow, c *domain.SummaryCount) error {
			return row.Scan(asText{&c.Owner}, asText{&c.Repo}, &c.State, &c.N)
		})
		return err
	})
	return page, explain(ctx, err)
}

func appendRows[T any](rows pgx.Rows, scan func(row pgx.CollectableRow, into *T) error) ([]T, error) {
	return pgx.AppendRows([]T(nil), rows, func(row pgx.CollectableRow) (value T, err error) {
		err = scan(row, &value)
		return value, err
	})
}

func bytesOrNull(text *string) []byte {
	if text == nil {
		return nil
	}
	return []byte(*text)
}

// summariesQuery reads the summaries of some conversations, with what changes too often to be kept in them.
func summariesQuery(conversations, order string) string {
	return `SELECT id, owner, context_id, repo, state, task, tasks, unsuccessful, created, last_used,
			(SELECT title FROM task_summaries WHERE conversation = s.conversation AND title <> '' ORDER BY arrival LIMIT 1),
			(SELECT status FROM tasks WHERE id = s.task), (SELECT checkpoint FROM tasks WHERE id = s.task AND NOT finished),
			(SELECT budget FROM conversations WHERE conversation = s.conversation)
		FROM summaries s WHERE conversation = ANY (ARRAY(` + conversations + `)) ORDER BY ` + order
}

func scanSummary(row pgx.CollectableRow, r *domain.Summary) error {
	var created, lastUsed int64
	var status a2a.TaskStatus
	var checkpoint domain.Checkpoint
	err := row.Scan(&r.ID, asText{&r.Ref.Owner}, asText{&r.Ref.ContextID}, asText{&r.Repo}, &r.State, &r.TaskID, &r.Tasks, &r.Unsuccessful,
		&created, &lastUsed, asText{&r.Title}, asJSON{&status}, asJSON{&checkpoint}, asJSON{&r.Budget})
	r.Created, r.LastUsed = time.UnixMilli(created).UTC(), time.UnixMilli(lastUsed).UTC()
	r.Status, r.Budget = listed.Status(r.State, status.Message), r.Budget.Plus(checkpoint.Unbilled)
	return err
}

// Summary brings one conversation's summary up to date and returns it, if the conversation has a task.
func (s *Store) Summary(ctx context.Context, key domain.Key, mask func(string) string) (domain.Summary, bool, error) {
	conversation := s.key(key.Owner, key.ContextID)
	var found []domain.Summary
	err := s.db.flush(ctx)
	for more := true; more && err == nil; {
		more, err = s.listBatch(ctx, mask, "conversation = $1", conversation)
	}
	if err == nil {
		found, err = collect(ctx, s.db, summariesQuery("SELECT $1::bytea", byUse), []any{conversation}, scanSummary)
	}
	if len(found) == 0 {
		return domain.Summary{}, false, err
	}
	return found[0], true, err
}

// Question returns a digest of a conversation's first prompt, or "".
func (s *Store) Question(ctx context.Context, key domain.Key) (question string, err error) {
	err = s.db.one(ctx, "SELECT coalesce((SELECT question FROM summaries WHERE conversation = $1), '')", []any{s.key(key.Owner, key.ContextID)}, &question)
	return question, err
}

// Asked returns a caller's conversations that began with a question within window of a time, the nearest first.
func (s *Store) Asked(ctx context.Context, owner, question string, at time.Time, window time.Duration) ([]domain.Summary, error) {
	const asked = `SELECT conversation FROM summaries WHERE question = $1 AND created BETWEEN $2::bigint - $3 AND $2 + $3 AND agent = $4 AND owner = $5`
	return collect(ctx, s.db, summariesQuery(asked, "abs(created - $2), id"), []any{question, at.UnixMilli(), window.Milliseconds(), s.agent, []byte(owner)}, scanSummary)
}

// TaskSummaries returns a conversation's tasks, the oldest first, as the last [Store.Summary] left them.
func (s *Store) TaskSummaries(ctx context.Context, key domain.Key) ([]domain.TaskSummary, error) {
	return collect(ctx, s.db, `SELECT t.id, l.title, `+progress+`, t.created, t.updated, l.changes
		FROM task_summaries l JOIN tasks t ON t.id = l.task WHERE l.conversation = $1 ORDER BY l.arrival`, []any{s.key(key.Owner, key.ContextID)},
		func(row pgx.CollectableRow, t *domain.TaskSummary) error {
			var created, updated int64
			err := row.Scan(&t.ID, asText{&t.Title}, &t.State, &created, &updated, asText{&t.Changes})
			if t.Updated = time.UnixMilli(updated).UTC(); created > 0 {
				t.Created = time.UnixMilli(created).UTC()
			}
			return err
		})
}

// artifactHead is the JSON of piece p up to its parts, which come last and can be large.
const artifactHead = `split_part(substr(p.body, 1, 16384), ',"parts":', 1) || '}'`

// TaskBriefs returns all the tasks of a conversation, in the order of their last change of status.
func (s *Store) TaskBriefs(ctx context.Context, key domain.Key) ([]domain.TaskBrief, error) {
	return collect(ctx, s.db, `SELECT id, state, ARRAY(SELECT `+artifactHead+` FROM pieces p WHERE p.task = t.id AND p.kind = 2 AND (t.finished OR t.parked))
		FROM tasks t WHERE conversation = $1 ORDER BY updated, id`, []any{s.key(key.Owner, key.ContextID)},
		func(row pgx.CollectableRow, brief *domain.TaskBrief) error {
			var heads []string
			err := row.Scan(&brief.ID, &brief.State, &heads)
			for _, head := range heads {
				var artifact struct{ Name string }
				_ = json.Unmarshal([]byte(head), &artifact) // those that count have short heads
				brief.HasChanges = brief.HasChanges || artifact.Name == patches.Changes || artifact.Name == domain.FilesArtifact
			}
			return err
		})
}

// Queued returns the tasks of a conversation that wait for an earlier one.
func (s *Store) Queued(ctx context.Context, key domain.Key) ([]a2a.TaskID, error) {
	return collect(ctx, s.db, `SELECT id FROM tasks WHERE conversation = $1 AND NOT finished ORDER BY strpos(checkpoint, '"delivered":') = 0, arrival OFFSET 1`,
		[]any{s.key(key.Owner, key.ContextID)}, func(row pgx.CollectableRow, id *a2a.TaskID) error { return row.Scan(id) })
}
