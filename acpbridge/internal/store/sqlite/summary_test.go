package sqlite

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"modernc.org/sqlite"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/store/listed"
	"github.com/ambassy/ambassy/acpbridge/internal/store/storetest"
)

func TestCatalogContract(t *testing.T) {
	storetest.RunCatalog(t, func(t *testing.T) storetest.Catalog { return open(t, t.TempDir()) })
}

func unmasked(text string) string { return text }

func updateList(t testing.TB, s *Store) {
	for left := 1; left > 0; {
		var err error
		left, err = s.UpdateList(t.Context(), unmasked)
		must(t, err)
	}
}

func TestWhatEarlierVersionsStoredIsListedAndFound(t *testing.T) {
	for version := 1; version <= 4; version++ {
		dir := t.TempDir()
		database, err := os.ReadFile(fixturePath(version, "db"))
		must(t, err)
		must(t, os.WriteFile(filepath.Join(dir, databaseName), database, 0o600))
		s := open(t, dir)
		updateList(t, s)
		page, err := s.Summaries(t.Context(), domain.SummaryQuery{Search: "do which"})
		must(t, err)
		equal(t, "the number of conversations", len(page.Open), 1)
		row, record := page.Open[0], sampleConversation()
		equal(t, "the row", []any{row.Title, row.Repo, row.State, row.Status, row.Tasks, row.Budget},
			[]any{"do it", record.Spec.Source.Path, domain.NeedsAnswer, "Which?", 3, record.Budget})
		spend, err := s.Spend(t.Context(), "", "9")
		must(t, err)
		equal(t, "the spend", []any{len(spend), spend[0].Day, spend[0].Budget.CostUSD}, []any{1, row.LastUsed.Format(time.DateOnly), record.Budget.CostUSD})
	}
}

func TestNoQueryOfTheListScansWhatGrows(t *testing.T) {
	s := open(t, t.TempDir())
	// These have a row for each kind of conversation, each match, or each task that is to be read.
	small := regexp.MustCompile(`^SCAN (c|summary_counts|u|(f|json_each|search) VIRTUAL TABLE .*|CONSTANT ROW)$`)
	for _, query := range []string{
		summariesQuery(openSummaries, byUse), summariesQuery(endedSummaries(fromAll), byUse), summariesQuery(endedSummaries(fromFound), byUse),
		summariesQuery(oneSummary, byUse), summariesQuery(askedSummaries, byUse), countAll, countFound, taskSummaries, findTerm, sumUp, unlistedQuery("true"),
	} {
		args := []any{1, 1, 1, 1}
		for name := range strings.FieldsSeq("found state owner repo used id limit") {
			args = append(args, sql.Named(name, 1))
		}
		must(t, s.reader.each(t.Context(), "EXPLAIN QUERY PLAN "+query, args, func(rows *sql.Rows) error {
			var step string
			err := rows.Scan(new(int), new(int), new(int), &step)
			if strings.HasPrefix(step, "SCAN") && !small.MatchString(step) || strings.Contains(step, "AUTOMATIC") {
				t.Errorf("%s in\n%s", step, query)
			}
			return err
		}))
	}
}

// A plan does not show that SQLite leaves each run of the index early.
func TestAPageReadsLittleMoreOfALongListThanOfAShortOne(t *testing.T) {
	pagesRead := func(conversations int) (pages int) {
		s := open(t, t.TempDir())
		_, err := s.writer.conn.db.Exec(`WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?)
			INSERT INTO summaries (owner, context_id, state, last_used) SELECT printf('%.500c', 'x'), i, 'completed', i FROM n;
			INSERT INTO summary_counts SELECT state, owner, repo, count(*) FROM summaries`, conversations)
		must(t, err)
		s.reader.db.SetMaxOpenConns(1)
		for _, used := range []time.Time{{}, time.UnixMilli(50)} {
			page, err := s.Summaries(t.Context(), domain.SummaryQuery{Limit: 10, LastUsed: used})
			equal(t, "the page", []any{len(page.Ended), err}, []any{10, nil})
		}
		conn, err := s.reader.db.Conn(t.Context())
		must(t, err)
		defer conn.Close()
		must(t, conn.Raw(func(driver any) (err error) {
			pages, _, err = driver.(sqlite.DBStatus).Status(sqlite.DBStatusCacheMiss, false)
			return err
		}))
		return pages
	}
	if short, long := pagesRead(100), pagesRead(2000); long > short*3/2 {
		t.Errorf("a list of 100 took %d pages of the database, and one of 2,000 took %d", short, long)
	}
}

func TestTheSearchCountsAsStorageAndPruningFreesIt(t *testing.T) {
	s := open(t, t.TempDir())
	size := func() int64 {
		storage, err := s.Storage(t.Context())
		must(t, err)
		return storage.Bytes
	}
	empty := size()
	for i := range 20 {
		task := newTask(a2a.NewTaskID(), fmt.Sprint(i), a2a.TaskStateCompleted)
		task.Status.Timestamp = new(time.Unix(int64(i), 0))
		for range 100 {
			task.History[0].Parts = append(task.History[0].Parts, a2a.NewTextPart(string(a2a.NewTaskID())))
		}
		must(t, s.Create(t.Context(), owner, task))
	}
	stored := size()
	updateList(t, s)
	indexed, estimate := size(), int64(0)
	oldest, err := s.OldestWork(t.Context(), indexed)
	must(t, err)
	for _, work := range oldest {
		estimate += work.Bytes
	}
	_, err = s.DeleteOldTasks(t.Context(), time.Unix(10, 0))
	must(t, err)
	if taken := indexed - empty; indexed <= stored || estimate < taken*2/3 || estimate > taken*3/2 || size()-empty > taken*2/3 {
		t.Errorf("empty %d, with tasks %d, with their index %d, with half pruned %d; the tasks were put at %d", empty, stored, indexed, size(), estimate)
	}
}

func TestATaskThatEndsWhileItIsBeingListedIsListedAgain(t *testing.T) {
	s := open(t, t.TempDir())
	create(t, s, "t", "c", a2a.TaskStateWorking)
	ended := false
	_, err := s.UpdateList(t.Context(), func(text string) string {
		if !ended {
			ended = true
			last := chunk("last words")
			last.Artifact.ID = listed.Answer
			apply(t, s, "t", last, become(a2a.TaskStateFailed))
		}
		return text
	})
	must(t, err)
	updateList(t, s)
	page, err := s.Summaries(t.Context(), domain.SummaryQuery{Search: "words", Limit: 1})
	equal(t, "what the search finds", []any{page.Counts, err}, []any{[]domain.SummaryCount{{Owner: owner, State: domain.Failed, N: 1}}, nil})
}
