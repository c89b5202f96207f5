package sqlite

import (
	"context"
	"database/sql"
	"fmt"
	"math"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/store/listed"
)

const (
	openProgress = `('question', 'running', 'queued')`

	// Both of these give summaries as s, and as c what they can be narrowed by. The first walks each
	// of summary_counts' runs in the index, the last used first, and SQLite leaves a run at its first
	// row that cannot make the page. So one index serves every filter, however many rows there are.
	fromAll = `summary_counts c CROSS JOIN summaries s INDEXED BY summaries_by_use ON s.state = c.state AND s.owner = c.owner AND s.repo = c.repo`
	// fromFound has those that a search has found.
	fromFound = `json_each(:found) f CROSS JOIN summaries s ON s.id = f.value CROSS JOIN summaries c ON c.id = s.id`

	openSummaries = `SELECT s.id FROM ` + fromAll + ` WHERE c.state IN ` + openProgress + `
		AND (:found = '' OR +s.id IN (SELECT value FROM json_each(:found)))`
	countAll   = `SELECT owner, repo, state, n FROM summary_counts WHERE state NOT IN ` + openProgress
	countFound = `SELECT s.owner, s.repo, s.state, count(*) FROM json_each(:found) f CROSS JOIN summaries s ON s.id = f.value
		WHERE s.state NOT IN ` + openProgress + ` GROUP BY 1, 2, 3`
	byUse = `s.last_used DESC, s.id DESC`
)

func endedSummaries(from string) string {
	return `SELECT s.id FROM ` + from + ` WHERE c.state NOT IN ` + openProgress + ` AND :state IN ('', c.state)
		AND c.owner = coalesce(:owner, c.owner) AND c.repo = coalesce(:repo, c.repo)
		AND s.last_used <= :used AND (s.last_used < :used OR s.id < :id) ORDER BY ` + byUse + ` LIMIT :limit`
}

// Summaries returns a page of the list, as the last [Store.UpdateList] left it.
func (s *Store) Summaries(ctx context.Context, q domain.SummaryQuery) (page domain.SummaryPage, err error) {
	s.listing.Lock()
	defer s.listing.Unlock()
	found, err := s.find(ctx, q.Search)
	if err != nil {
		return page, err
	}
	from, count, used := fromAll, countAll, int64(math.MaxInt64)
	if found != "" {
		from, count = fromFound, countFound
	}
	if !q.LastUsed.IsZero() {
		used = q.LastUsed.UnixMilli()
	}
	args := []any{
		sql.Named("found", found), sql.Named("state", string(q.State)), sql.Named("owner", q.Owner), sql.Named("repo", q.Repo),
		sql.Named("used", used), sql.Named("id", q.ID), sql.Named("limit", q.Limit),
	}
	if page.Open, err = s.summaries(ctx, openSummaries, byUse, args...); err != nil {
		return page, err
	}
	if page.Ended, err = s.summaries(ctx, endedSummaries(from), byUse, args...); err != nil {
		return page, err
	}
	err = s.reader.each(ctx, count, args, func(rows *sql.Rows) error {
		var c domain.SummaryCount
		err := rows.Scan(&c.Owner, &c.Repo, &c.State, &c.N)
		page.Counts = append(page.Counts, c)
		return err
	})
	return page, err
}

const oneSummary = `SELECT id FROM summaries WHERE owner = ?1 AND context_id = ?2`

// Summary brings one conversation's summary up to date and returns it, if the conversation has a task.
func (s *Store) Summary(ctx context.Context, key domain.Key, mask func(string) string) (domain.Summary, bool, error) {
	s.writer.flush()
	for more := true; more; {
		var err error
		if more, err = s.listBatch(ctx, mask, "t.owner = ? AND t.context_id = ?", key.Owner, key.ContextID); err != nil {
			return domain.Summary{}, false, err
		}
	}
	found, err := s.summaries(ctx, oneSummary, byUse, key.Owner, key.ContextID)
	if len(found) == 0 {
		return domain.Summary{}, false, err
	}
	return found[0], true, err
}

// Question returns a digest of a conversation's first prompt, or "".
func (s *Store) Question(ctx context.Context, key domain.Key) (question string, err error) {
	err = s.reader.one(ctx, "SELECT coalesce((SELECT question FROM summaries WHERE owner = ? AND context_id = ?), '')", []any{key.Owner, key.ContextID}, &question)
	return question, err
}

const askedSummaries = `SELECT id FROM summaries INDEXED BY summaries_by_question
	WHERE question = ?1 AND created BETWEEN ?2 - ?3 AND ?2 + ?3 AND owner = ?4`

// Asked returns a caller's conversations that began with a question within window of a time, the nearest first.
func (s *Store) Asked(ctx context.Context, owner, question string, at time.Time, window time.Duration) ([]domain.Summary, error) {
	return s.summaries(ctx, askedSummaries, "abs(s.created - ?2), s.id", question, at.UnixMilli(), window.Milliseconds(), owner)
}

// summariesQuery reads the summaries that ids selects, with what changes too often to be kept in them.
func summariesQuery(ids, order string) string {
	return `SELECT s.id, s.owner, s.context_id, s.repo, s.state, s.tasks, s.unsuccessful, s.created, s.last_used,
			coalesce((SELECT title FROM task_summaries WHERE summary = s.id AND title <> '' ORDER BY task LIMIT 1), ''),
			coalesce(t.id, ''), t.status -> 'message', c.budget, iif(s.state IN ` + openProgress + `, t.checkpoint -> 'unbilled', NULL)
		FROM summaries s LEFT JOIN tasks t ON t.seq = s.task LEFT JOIN conversations c ON c.owner = s.owner AND c.context_id = s.context_id
		WHERE s.id IN (` + ids + `) ORDER BY ` + order
}

func (s *Store) summaries(ctx context.Context, ids, order string, args ...any) (all []domain.Summary, err error) {
	err = s.reader.each(ctx, summariesQuery(ids, order), args, func(rows *sql.Rows) error {
		var r domain.Summary
		var created, lastUsed int64
		var status *a2a.Message
		var unbilled domain.Budget
		if err := rows.Scan(&r.ID, &r.Ref.Owner, &r.Ref.ContextID, &r.Repo, &r.State, &r.Tasks, &r.Unsuccessful, &created, &lastUsed,
			&r.Title, &r.TaskID, asJSON{&status}, asJSON{&r.Budget}, asJSON{&unbilled}); err != nil {
			return fmt.Errorf("decode context %q: %w", r.Ref.ContextID, err)
		}
		r.Created, r.LastUsed = time.UnixMilli(created).UTC(), time.UnixMilli(lastUsed).UTC()
		r.Status, r.Budget = listed.Status(r.State, status), r.Budget.Plus(unbilled)
		all = append(all, r)
		return nil
	})
	return all, err
}

const taskSummaries = `SELECT t.id, l.title, ` + progress + `, t.created, t.updated, l.changes
	FROM task_summaries l CROSS JOIN tasks t ON t.seq = l.task WHERE l.summary = (` + oneSummary + `) ORDER BY l.task`

// TaskSummaries returns a conversation's tasks, the oldest first, as the last [Store.Summary] left them.
func (s *Store) TaskSummaries(ctx context.Context, key domain.Key) (tasks []domain.TaskSummary, err error) {
	err = s.reader.each(ctx, taskSummaries, []any{key.Owner, key.ContextID}, func(rows *sql.Rows) error {
		var t domain.TaskSummary
		var created, updated int64
		err := rows.Scan(&t.ID, &t.Title, &t.State, &created, &updated, &t.Changes)
		if t.Updated = time.UnixMilli(updated).UTC(); created > 0 {
			t.Created = time.UnixMilli(created).UTC()
		}
		tasks = append(tasks, t)
		return err
	})
	return tasks, err
}
