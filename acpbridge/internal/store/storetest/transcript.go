package storetest

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

// Transcripts is the part of the contract that keeps them.
type Transcripts interface {
	SaveTranscriptSoon(domain.TranscriptWrite)
	SaveTranscriptWithTask(a2a.TaskID, domain.TranscriptWrite)
	Transcript(context.Context, domain.Key, domain.TranscriptQuery) (domain.Transcript, bool, error)
	OpenEntries(context.Context) (map[domain.Key][]domain.Entry, error)
}

func transcripts(t *testing.T, open func(t *testing.T, dir string) Store) {
	t.Run("each query gives its entries", func(t *testing.T) { transcriptQueries(t, open) })
	t.Run("a prompt is stored with its task, and an entry by the next commit", func(t *testing.T) { transcriptCommits(t, open(t, t.TempDir())) })
	t.Run("the oldest work is dropped first", func(t *testing.T) { transcriptBound(t, open(t, t.TempDir())) })
	t.Run("it counts toward the storage, and is pruned", func(t *testing.T) { transcriptPruning(t, open(t, t.TempDir())) })
}

func writeOf(contextID string, done func([]int64, error), entries ...domain.Entry) domain.TranscriptWrite {
	return domain.TranscriptWrite{Key: key(contextID), Done: done, Take: func() domain.TranscriptChange {
		return domain.TranscriptChange{Entries: entries, Spent: domain.Budget{CostUSD: 0.5}}
	}}
}

// record commits entries, and returns their places.
func record(t *testing.T, s Store, contextID string, entries ...domain.Entry) (places []int64) {
	done := make(chan error, 1)
	s.SaveTranscriptSoon(writeOf(contextID, func(seqs []int64, err error) { places = seqs; done <- err }, entries...))
	equal(t, "the write", <-done, nil)
	return places
}

// read gives the first letter of each entry's text, or "none" if there is no transcript.
func read(t *testing.T, s Store, contextID string, query domain.TranscriptQuery) (domain.Transcript, string) {
	page, found, err := s.Transcript(t.Context(), key(contextID), query)
	if equal(t, "the read's error", err, nil); !found {
		return page, "none"
	}
	var letters strings.Builder
	for _, entry := range page.Entries {
		letters.WriteString(entry.Text[:1])
	}
	return page, letters.String()
}

func transcriptQueries(t *testing.T, open func(t *testing.T, dir string) Store) {
	dir := t.TempDir()
	s := open(t, dir)
	converse(t, s, "c", a2a.TaskStateWorking)
	at := record(t, s, "c", domain.Entry{Text: "a", TaskID: "1", Kind: domain.EntryPrompt}, domain.Entry{Text: "b", TaskID: "1", Open: true},
		domain.Entry{Text: "c", TaskID: "2", Kind: domain.EntryPrompt}, domain.Entry{Text: "d", TaskID: "2", Open: true})
	before, _ := read(t, s, "c", domain.TranscriptQuery{})
	record(t, s, "c", domain.Entry{Text: "e"}, domain.Entry{Seq: at[1], Text: "B", TaskID: "1"})
	equal(t, "Close", s.Close(), nil)

	s = open(t, dir)
	for _, c := range []struct {
		query          domain.TranscriptQuery
		want           string
		earlier, later int
	}{
		{domain.TranscriptQuery{}, "aBcde", 0, 0},
		{domain.TranscriptQuery{Limit: 2}, "de", 3, 0},
		{domain.TranscriptQuery{First: true, Limit: 2}, "aB", 0, 3},
		{domain.TranscriptQuery{Before: at[3], Limit: 2}, "Bc", 1, 2},
		{domain.TranscriptQuery{After: at[0], Limit: 1}, "B", 1, 3},
		{domain.TranscriptQuery{Seq: at[2]}, "c", 2, 2},
		{domain.TranscriptQuery{TaskID: "2", Limit: 1}, "d", 1, 0},
		{domain.TranscriptQuery{Kinds: []domain.EntryKind{domain.EntryPrompt}}, "ac", 0, 0},
		{domain.TranscriptQuery{Since: before.Version}, "Be", 0, 0},
		{domain.TranscriptQuery{Since: before.Version, Limit: 1}, "e", 0, 1},
	} {
		page, got := read(t, s, "c", c.query)
		equal(t, "the page for "+c.want, []any{got, page.Earlier, page.Later, page.Cost.CostUSD}, []any{c.want, c.earlier, c.later, 1.0})
	}
	page := before
	for _, want := range []string{"e", "B", "", ""} {
		var got string
		page, got = read(t, s, "c", domain.TranscriptQuery{Since: page.Version, Limit: 1})
		equal(t, "the next change", got, want)
	}
	left, err := s.OpenEntries(t.Context())
	equal(t, "the open entries", []any{len(left[key("c")]), left[key("c")][0].Seq, err}, []any{1, at[3], nil})
	_, found, err := s.Transcript(t.Context(), domain.Key{Owner: "bob", ContextID: "c"}, domain.TranscriptQuery{})
	equal(t, "another caller's", []any{found, err}, []any{false, nil})
}

func transcriptCommits(t *testing.T, s Store) {
	want := func(when, letters string) {
		_, got := read(t, s, "c", domain.TranscriptQuery{})
		equal(t, "the transcript "+when, got, letters)
	}
	ignore := func([]int64, error) {}
	s.SaveTranscriptWithTask("t", writeOf("c", ignore, domain.Entry{Text: "a"}))
	record(t, s, "c", domain.Entry{Text: "x"})
	want("of a context with no task", "none")
	add(t, s, &a2a.Task{ID: "t", ContextID: "c"}, a2a.TaskStateWorking)
	want("with the task", "a")
	s.SaveTranscriptSoon(writeOf("c", ignore, domain.Entry{Text: "b"}))
	converse(t, s, "other")
	want("after another commit", "ab")
}

func transcriptBound(t *testing.T, s Store) {
	converse(t, s, "c", a2a.TaskStateWorking)
	large := func(kind domain.EntryKind, letter string) domain.Entry {
		return domain.Entry{Kind: kind, Text: strings.Repeat(letter, domain.MaxTranscriptBytes*2/5)}
	}
	want := func(letters string, dropped int) {
		page, got := read(t, s, "c", domain.TranscriptQuery{First: true})
		equal(t, "the first page, and the number dropped", []any{got, page.Dropped}, []any{letters, dropped})
	}
	at := record(t, s, "c", domain.Entry{Kind: domain.EntryPrompt, Text: "a"}, large(domain.EntryTool, "b"), large(domain.EntryAnswer, "c"), large(domain.EntryAnswer, "d"))
	want("ac", 1)
	record(t, s, "c", domain.Entry{Seq: at[1], Kind: domain.EntryTool, Text: "B"}, large(domain.EntryAnswer, "e"))
	want("d", 3)
}

func transcriptPruning(t *testing.T, s Store) {
	now := time.Now()
	converse(t, s, "recorded")
	addAt(t, s, "1", "recorded", now.Add(-3*time.Hour), 0)
	addAt(t, s, "2", "rejected", now.Add(-2*time.Hour), 0)
	addAt(t, s, "3", "rejected", now.Add(-time.Hour), 0)
	record(t, s, "recorded", domain.Entry{Text: strings.Repeat("a", 2*mebibyte)})
	record(t, s, "rejected", domain.Entry{Text: strings.Repeat("b", mebibyte)})
	oldest, err := s.OldestWork(t.Context(), 100*mebibyte)
	var sizes []int64
	for _, work := range oldest {
		sizes = append(sizes, work.Bytes/mebibyte)
	}
	equal(t, "the MiB of the three tasks and the conversation", []any{sizes, err}, []any{[]int64{0, 0, 1, 2}, nil})

	want := func(when string, err error, letters ...string) {
		_, recorded := read(t, s, "recorded", domain.TranscriptQuery{})
		_, rejected := read(t, s, "rejected", domain.TranscriptQuery{})
		equal(t, "the transcripts after "+when, []any{err, []string{recorded, rejected}}, []any{nil, letters})
	}
	_, err = s.DeleteOldTasks(t.Context(), now.Add(-90*time.Minute))
	want("some tasks", err, "a", "b")
	_, err = s.DeleteOldTasks(t.Context(), now)
	want("all tasks", err, "a", "none")
	_, err = s.DeleteExpiredConversation(t.Context(), key("recorded"), now.Add(time.Hour))
	want("the conversation", err, "none", "none")
	addAt(t, s, "4", "recorded", now, 0)
	record(t, s, "recorded", domain.Entry{Text: "c"})
	want("a new task", nil, "c", "none")
}
