package storetest

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/shared/taskstore"
)

// Catalog is what the contract for the list of conversations covers.
type Catalog interface {
	Store
	OnChange(func(domain.Key))
	UpdateList(ctx context.Context, mask func(string) string) (left int, err error)
	Summaries(context.Context, domain.SummaryQuery) (domain.SummaryPage, error)
	Summary(ctx context.Context, key domain.Key, mask func(string) string) (domain.Summary, bool, error)
	TaskSummaries(context.Context, domain.Key) ([]domain.TaskSummary, error)
	AddReportedSoon(ctx context.Context, caller, day string, used domain.Budget)
	Spend(ctx context.Context, first, last string) ([]domain.Spend, error)
}

// RunCatalog tests a back end's list, search and spend.
func RunCatalog(t *testing.T, open func(t *testing.T) Catalog) {
	for name, test := range map[string]func(*lister){
		"a conversation has the state that most needs telling": conversationStates,
		"a summary follows its tasks and its record":           followsTasks,
		"a search finds what people type":                      searching,
		"pruned work leaves the list and the search":           prunedWork,
		"a change is announced once a read shows it":           announcements,
		"reported spend adds up apart from the gateway's":      reportedSpend,
	} {
		t.Run(name, func(t *testing.T) {
			test(&lister{T: t, Catalog: open(t), now: time.Now().Add(-time.Hour).Truncate(time.Second).UTC()})
		})
	}
}

// lister stores tasks a second apart.
type lister struct {
	*testing.T
	Catalog
	now time.Time
}

const secret = "hunter2-xyz"

func mask(text string) string { return strings.ReplaceAll(text, secret, "***") }

func (l *lister) status(state a2a.TaskState) *a2a.TaskStatus {
	l.now = l.now.Add(time.Second)
	return &a2a.TaskStatus{State: state, Timestamp: new(l.now)}
}

func (l *lister) begin(id a2a.TaskID, contextID, prompt string) {
	l.Helper()
	equal(l.T, "Create", l.Create(l.Context(), owner, &a2a.Task{
		ID: id, ContextID: contextID, Status: *l.status(a2a.TaskStateSubmitted),
		History: []*a2a.Message{a2a.NewMessage(a2a.MessageRoleUser, a2a.NewTextPart(prompt))},
	}), nil)
}

func (l *lister) apply(id a2a.TaskID, update taskstore.Update) {
	l.Helper()
	equal(l.T, "Apply", l.Apply(l.Context(), owner, id, update), nil)
}

func (l *lister) move(id a2a.TaskID, state a2a.TaskState) {
	l.Helper()
	l.apply(id, taskstore.Update{Status: l.status(state)})
}

// turn stores a completed task. The list is updated after each chunk of its answer.
func (l *lister) turn(id a2a.TaskID, contextID, prompt string, answer ...string) {
	l.begin(id, contextID, prompt)
	for _, chunk := range answer {
		l.apply(id, taskstore.Update{Append: true, Artifact: &a2a.Artifact{ID: "acp-answer", Parts: a2a.ContentParts{a2a.NewTextPart(chunk)}}})
		l.page("")
	}
	l.move(id, a2a.TaskStateCompleted)
}

func (l *lister) record(contextID string, source domain.Source, budget domain.Budget) {
	equal(l.T, "SaveConversation", l.SaveConversation(l.Context(), domain.Conversation{Key: key(contextID), Spec: domain.Spec{Source: source}, Budget: budget}), nil)
}

func (l *lister) page(search string) domain.SummaryPage {
	l.Helper()
	left, err := l.UpdateList(l.Context(), mask)
	equal(l.T, "UpdateList", []any{left, err}, []any{0, nil})
	page, err := l.Summaries(l.Context(), domain.SummaryQuery{Search: search, Limit: 100})
	equal(l.T, fmt.Sprintf("the search for %.50q", search), err, nil)
	return page
}

// found returns the context ids that a search finds, and checks the counts against them.
func (l *lister) found(search string) string {
	l.Helper()
	page, counted := l.page(search), 0
	for _, c := range page.Counts {
		counted += c.N
	}
	equal(l.T, "the count for "+search, counted, len(page.Ended))
	var ids []string
	for _, row := range slices.Concat(page.Open, page.Ended) {
		ids = append(ids, row.Ref.ContextID)
	}
	slices.Sort(ids)
	return strings.Join(ids, " ")
}

func (l *lister) summary(contextID string) domain.Summary {
	l.Helper()
	summary, found, err := l.Summary(l.Context(), key(contextID), mask)
	equal(l.T, "Summary of "+contextID, []any{found, err}, []any{true, nil})
	return summary
}

func conversationStates(l *lister) {
	// Tasks a, b and c arrive in that order. Then they move in the order given.
	for moves, want := range map[string]string{
		"":                                     "queued a",
		"a:WORKING":                            "running a",
		"a:COMPLETED b:WORKING c:REJECTED":     "running b",
		"a:WORKING b:INPUT_REQUIRED":           "question b",
		"a:FAILED b:COMPLETED c:COMPLETED":     "completed c",
		"a:COMPLETED b:COMPLETED c:FAILED":     "failed c",
		"c:REJECTED a:COMPLETED b:COMPLETED":   "rejected c",
		"b:COMPLETED c:COMPLETED a:FAILED":     "failed a",
		"c:CANCELED a:COMPLETED b:FAILED":      "failed b",
		"a:COMPLETED b:COMPLETED c:CANCELED":   "canceled c",
		"a:COMPLETED b:CANCELED c:SUBMITTED":   "queued c",
		"a:INPUT_REQUIRED b:FAILED c:CANCELED": "question a",
	} {
		contextID := "after " + moves
		for _, name := range []string{"a", "b", "c"} {
			l.begin(a2a.TaskID(contextID+name), contextID, "do it")
		}
		for move := range strings.FieldsSeq(moves) {
			name, state, _ := strings.Cut(move, ":")
			l.move(a2a.TaskID(contextID+name), a2a.TaskState("TASK_STATE_"+state))
			l.page("")
		}
		got := l.summary(contextID)
		equal(l.T, "the state "+contextID, fmt.Sprint(got.State, " ", strings.TrimPrefix(got.TaskID, contextID)), want)
	}
}

func followsTasks(l *lister) {
	l.begin("first", "c", "\ufeff Use\r\n"+secret+"  to log in")
	want := domain.Summary{Ref: domain.Ref{Key: key("c")}, Title: "Use *** to log in", State: domain.Queued, TaskID: "first", Tasks: 1, Created: l.now, LastUsed: l.now, ID: l.summary("c").ID}
	equal(l.T, "with no record", l.summary("c"), want)

	want.Repo, want.Budget = "/srv/app", domain.Budget{Turns: 1, CostUSD: 0.5}
	l.record("c", domain.Source{Path: want.Repo}, want.Budget)
	equal(l.T, "with a record", l.page("").Open, []domain.Summary{want})

	changes := func(id a2a.TaskID, name, description string) {
		l.apply(id, taskstore.Update{Artifact: &a2a.Artifact{ID: a2a.NewArtifactID(), Name: name, Description: description, Parts: a2a.ContentParts{a2a.NewTextPart("diff")}}})
	}
	changes("first", "changes.patch", "1 file changed")
	l.move("first", a2a.TaskStateCompleted)
	l.begin("second", "c", strings.Repeat("word ", 100))
	changes("second", "changes.patch", "1 file changed")
	changes("second", "turn.patch", "no changes")
	failed := l.status(a2a.TaskStateFailed)
	failed.Message = a2a.NewMessage(a2a.MessageRoleAgent, a2a.NewTextPart("It broke."))
	l.apply("second", taskstore.Update{Status: failed})
	want.State, want.TaskID, want.Status, want.Tasks, want.Unsuccessful, want.LastUsed = domain.Failed, "second", "It broke.", 2, 1, l.now
	equal(l.T, "the page", l.page("broke"), domain.SummaryPage{
		Ended: []domain.Summary{want}, Counts: []domain.SummaryCount{{Owner: owner, Repo: want.Repo, State: domain.Failed, N: 1}},
	})

	tasks, err := l.TaskSummaries(l.Context(), key("c"))
	equal(l.T, "the tasks", []any{tasks, err}, []any{[]domain.TaskSummary{
		{ID: "first", Title: want.Title, State: domain.Completed, Created: want.Created, Updated: want.Created.Add(time.Second), Changes: "1 file changed"},
		{ID: "second", Title: strings.Repeat("word ", 39) + "word…", State: domain.Failed, Created: l.now.Add(-time.Second), Updated: l.now},
	}, nil})
	_, found, err := l.Summary(l.Context(), domain.Key{Owner: "bob", ContextID: "c"}, mask)
	equal(l.T, "another caller's", []any{found, err}, []any{false, nil})
}

func searching(l *lister) {
	const random = "0190add1-7c3e-7b5a-9f00-5ac1e2d4b6f8"
	l.turn("t1", "en", "Make the FLAKY test pass, it's 100% --verbose", "It was a ra", "ce in foo_bar.go; the key is hunter", "2-xyz")
	l.turn("t2", "en", "Now add a NEAR miss")
	l.turn("t3", "fr", "Réparer l’été à Straße, Łódź", "Cafe\u0301 ΟΔΟΣ")
	l.turn("t4", "zh", "请修复登录页面的错误。")
	l.turn("t5", "ar", "أَصْلِحْ صفحة الدخـــول")
	l.turn("7e57ab1e-0000-7000-8000-00000000beef", random, "?")
	l.record("zh", domain.Source{Path: "/srv/Shop"}, domain.Budget{})
	l.begin("t6", "open", "A flaky\x00build")
	var long strings.Builder
	for i := range 30_000 {
		fmt.Fprint(&long, "w", i, " ")
	}
	l.turn("t7", "long", "alpha "+long.String()+"omega")

	all := random + " ar en fr long open zh"
	for search, want := range map[string]string{
		"": all, " \t\u200f": all,
		"flaky": "en open", "lAk": "en open", "ky": "en open", "build": "open", "pass flaky": "en", "flaky nothing": "", "flakytest": "",
		"flaky miss": "en", "race": "en", "foo_bar.go": "en", "foo_bar_go": "", "ＦＬＡＫＹ": "en open",
		`"flaky test"`: "en", "“flaky” test ?": "en", "it’s": "en", `"`: "", "?": random, "'; DROP TABLE search; --": "",
		"%": "en", "100%": "en", "f%y": "", "_": "en", "--verbose": "en", "—verbose": "en", "-flaky": "", "fla*": "",
		"NEAR": "en", "flaky OR 登录": "", "words:flaky": "", `\`: "", "\xff": "", "\x00": all,
		"reparer ETE": "fr", "l'ete": "fr", "strasse lodz": "fr", "café": "fr", "οδος": "fr",
		"登录": "zh", "误": "zh", "修复登录页面": "zh", "错误 登录。": "zh", "录登": "",
		"اصلح": "ar", "دخول صفحه": "ar",
		"shop": "zh", "shop 登录": "zh", "zh": "zh",
		random: random, "0190ADD1": random, "b6f8": random, "7e57ab1e": random, "add": "en",
		secret: "", "hunter": "", "alpha omega": "long",
	} {
		equal(l.T, fmt.Sprintf("what %q finds", search), l.found(search), want)
	}
}

func prunedWork(l *lister) {
	l.turn("t1", "gone", "apples")
	l.turn("t2", "kept", "pears")
	l.turn("t3", "kept", "plums")
	equal(l.T, "before", l.found("es"), "gone")
	n, err := l.DeleteOldTasks(l.Context(), l.now)
	equal(l.T, "DeleteOldTasks", []any{n, err}, []any{2, nil})
	l.turn("t4", "new", "figs") // it may get a number that was another's
	for search, want := range map[string]string{"": "kept new", "apples": "", "gone": "", "pears": "", "plums": "kept"} {
		equal(l.T, fmt.Sprintf("what %q finds", search), l.found(search), want)
	}
	kept := l.summary("kept")
	equal(l.T, "what is left", []any{kept.Title, kept.Tasks}, []any{"plums", 1})

	_, err = l.DeleteOldTasks(l.Context(), time.Now())
	equal(l.T, "DeleteOldTasks", err, nil)
	l.turn("t5", "last", "limes")
	equal(l.T, "after all went", []string{l.found(""), l.found("plums"), l.found("kept")}, []string{"last", "", ""})
}

func announcements(l *lister) {
	announced := make(chan domain.Key, 100)
	l.OnChange(func(key domain.Key) { announced <- key })
	expect := func(what string, want domain.Key) {
		select {
		case got := <-announced:
			equal(l.T, "what is announced of "+what, got, want)
		case <-time.After(time.Minute):
			l.Fatalf("%s was not announced", what)
		}
	}
	l.begin("t", "c", "do it")
	expect("a new task", key("c"))
	l.move("t", a2a.TaskStateWorking) // which nobody waits for
	expect("its progress", key("c"))
	equal(l.T, "the state", l.summary("c").State, domain.Running)
	l.record("c", domain.Source{}, domain.Budget{})
	expect("its record", key("c"))
	l.move("t", a2a.TaskStateFailed)
	expect("its ending", key("c"))
	l.page("")
	equal(l.T, "announcements that reading caused", len(announced), 0)
	_, err := l.DeleteOldTasks(l.Context(), time.Now())
	equal(l.T, "DeleteOldTasks", err, nil)
	expect("a prune", domain.Key{})
}

func reportedSpend(l *lister) {
	const day = "2026-01-31"
	gateway, euros := domain.Budget{TotalTokens: 9, CostUSD: 1}, domain.Budget{Turns: 1, Unpriced: true, OtherCost: domain.Money{Amount: 2, Currency: "EUR"}}
	l.SaveSpentSoon(l.Context(), owner, day, gateway)
	l.AddReportedSoon(l.Context(), owner, day, domain.Budget{Turns: 1, TotalTokens: 5, CostUSD: 0.25, Unpriced: true})
	l.AddReportedSoon(l.Context(), owner, day, domain.Budget{Turns: 1, TotalTokens: 5, CostUSD: 0.5})
	l.AddReportedSoon(l.Context(), "bob", day, euros)
	l.AddReportedSoon(l.Context(), owner, "2026-02-01", euros)
	_, err := l.DeleteOldTasks(l.Context(), time.Now())
	equal(l.T, "DeleteOldTasks", err, nil)

	spend, err := l.Spend(l.Context(), day, day)
	equal(l.T, "the day's spend", []any{spend, err}, []any{[]domain.Spend{
		{Day: day, Owner: owner, Budget: gateway},
		{Day: day, Owner: owner, Reported: true, Budget: domain.Budget{Turns: 2, TotalTokens: 10, CostUSD: 0.75, Unpriced: true}},
		{Day: day, Owner: "bob", Reported: true, Budget: euros},
	}, nil})
	capped, err := l.Spent(l.Context(), owner, day)
	equal(l.T, "what the caps count", []any{capped, err}, []any{gateway, nil})
}
