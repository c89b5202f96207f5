package admin

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/google/go-cmp/cmp"

	"github.com/ambassy/ambassy/acpbridge/internal/core/approval"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/policy"
	"github.com/ambassy/ambassy/acpbridge/internal/store/sqlite"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
	"github.com/ambassy/ambassy/shared/safetext"
)

// listed is an API on the real stores of two agents.
type listed struct {
	*testing.T
	api    *API
	stores map[string]*sqlite.Store
	start  time.Time
}

func newListed(t *testing.T) *listed {
	l := &listed{t, &API{Approvals: approval.NewQueue(time.Hour)}, map[string]*sqlite.Store{}, time.Now().Add(-time.Hour)}
	for _, name := range []string{"codex", "claude"} {
		store, err := sqlite.Open(t.Context(), t.TempDir(), name)
		l.expect("Open", err, nil)
		t.Cleanup(func() { _ = store.Close() })
		agent := NewAgent(name, nil, nil)
		agent.Open(Services{Catalog: store, Events: telemetry.NewStream(telemetry.Secrets{Masker: safetext.NewMasker("hunter2")})})
		l.api.Agents, l.stores[name] = append(l.api.Agents, agent), store
	}
	return l
}

func (l *listed) expect(what string, got, want any) {
	l.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		l.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

// storedTask has its prompt as its status too.
type storedTask struct {
	agent, caller, context, repo, prompt string
	state                                a2a.TaskState
	minute                               int
}

func (l *listed) add(task storedTask) domain.Ref {
	ref := domain.Ref{Agent: task.agent, Key: domain.Key{Owner: task.caller, ContextID: task.context}}
	store, message := l.stores[task.agent], a2a.NewMessage(a2a.MessageRoleUser, a2a.NewTextPart(task.prompt))
	l.expect("Create", store.Create(l.Context(), task.caller, &a2a.Task{
		ID: a2a.NewTaskID(), ContextID: task.context, History: []*a2a.Message{message},
		Status: a2a.TaskStatus{State: task.state, Message: message, Timestamp: new(l.start.Add(time.Duration(task.minute) * time.Minute))},
	}), nil)
	if task.repo != "" {
		store.SaveConversationSoon(l.Context(), domain.Conversation{Key: ref.Key, Spec: domain.Spec{Source: domain.Source{Path: task.repo}}})
	}
	return ref
}

func (l *listed) list(query ListQuery) List {
	l.Helper()
	list, err := l.api.List(l.Context(), query)
	l.expect("List", err, nil)
	return list
}

func contextsOf(rows []domain.Summary) (ids []string) {
	for _, row := range rows {
		ids = append(ids, row.Ref.ContextID)
	}
	return ids
}

func TestTheListHasFirstWhatNeedsAPersonThenWhatIsAtWork(t *testing.T) {
	l := newListed(t)
	waits := l.add(storedTask{"claude", "", "waits", "/a", "go", a2a.TaskStateWorking, 1})
	l.add(storedTask{"codex", "bob", "asks", "/b", "Is it\nhunter2?", a2a.TaskStateInputRequired, 2})
	l.add(storedTask{"codex", "", "waits", "/a", "go", a2a.TaskStateWorking, 3})
	l.add(storedTask{"claude", "", "queued", "", "go", a2a.TaskStateSubmitted, 4})
	l.add(storedTask{"codex", "", "failed", "/a", "go", a2a.TaskStateFailed, 5})
	l.add(storedTask{"claude", "bob", "done", "/a", "go", a2a.TaskStateCompleted, 6})
	_, asked := l.api.Approvals.Snapshot()
	go l.api.Approvals.Ask(t.Context(), approval.Request{Agent: "claude", ContextID: "waits", Action: policy.Request{Kind: "execute", Command: "login hunter2"}})
	<-asked
	l.api.Agents = append(l.api.Agents, NewAgent("gemini", nil, nil))

	all := l.list(ListQuery{})
	var rows []string
	for _, row := range all.Rows {
		rows = append(rows, fmt.Sprint(row.Ref.Agent, " ", row.State, " ", row.Status))
	}
	l.expect("the rows", rows, []string{"codex question Is it ***?", "claude approval execute: login ***", "claude queued go", "codex running go", "claude completed go", "codex failed go"})
	l.expect("the rest", []any{all.Total, all.Sections, all.Next, all.Faults}, []any{6, [3]int{2, 2, 2}, "", []string{"the agent gemini does not serve: it is starting"}})
	summary, err := l.api.Summary(t.Context(), waits)
	l.expect("the summary", []any{summary, err, summary.ApprovalID != ""}, []any{all.Rows[1], nil, true})

	narrowed := l.list(ListQuery{Repo: "/a", Caller: None, State: " Running"})
	l.expect("the narrowed list", narrowed, List{
		Rows: all.Rows[3:4], Total: 1, Sections: [3]int{0, 1, 0}, Faults: all.Faults,
		Repos: []Choice{{"/a", 1}}, Agents: []Choice{{"claude", 0}, {"codex", 1}, {"gemini", 0}}, Callers: []Choice{{None, 1}},
		States: []Choice{{"approval", 1}, {"running", 1}, {"failed", 1}},
	})

	for _, bad := range []ListQuery{{State: "done"}, {After: "7"}, {Search: strings.Repeat("x", maxSearchBytes+1)}} {
		if _, err := l.api.List(t.Context(), bad); !errors.Is(err, ErrBadQuery) {
			t.Errorf("%.60v: %v", bad, err)
		}
	}
	if _, err := l.api.Summary(t.Context(), domain.Ref{Agent: "codex", Key: domain.Key{ContextID: "queued"}}); !errors.Is(err, ErrNotFound) {
		t.Errorf("another agent's conversation: %v", err)
	}
}

func TestPagesAddUpUnderEveryFilterWhileConversationsArrive(t *testing.T) {
	l, random := newListed(t), rand.New(rand.NewPCG(1, 2))
	pick := func(values ...string) string { return values[random.IntN(len(values))] }
	var tasks []storedTask
	for i := range 60 { // with many at the same moment
		tasks = append(tasks, storedTask{
			pick("claude", "codex"), pick("", "bob"), fmt.Sprint("c", i), pick("", "/a", "/b"), pick("red", "green"),
			a2a.TaskState("TASK_STATE_" + pick("COMPLETED", "COMPLETED", "FAILED", "WORKING")), random.IntN(3),
		})
		l.add(tasks[i])
	}
	for i := range 32 {
		choose := func(bit int, value string) string { return []string{"", value}[i>>bit&1] }
		query := ListQuery{Search: choose(0, "RED"), Repo: choose(1, None), Agent: choose(2, "codex"), Caller: choose(3, "bob"), State: choose(4, "completed"), Limit: 7}
		var want, got []string
		for _, task := range tasks {
			passes := []bool{task.prompt == "red", task.repo == "", task.agent == "codex", task.caller == "bob", task.state == a2a.TaskStateCompleted}
			if !slices.ContainsFunc([]int{0, 1, 2, 3, 4}, func(bit int) bool { return i>>bit&1 == 1 && !passes[bit] }) {
				want = append(want, task.context)
			}
		}
		l.expect(fmt.Sprint("the total of ", query), l.list(query).Total, len(want))
		for more := true; more; more = query.After != "" {
			page := l.list(query)
			got, query.After = append(got, contextsOf(page.Rows)...), page.Next
			if i == 0 { // at the top, where it would push a numbered page down
				tasks = append(tasks, storedTask{"claude", "", fmt.Sprint("new", len(tasks)), "/a", "green", a2a.TaskStateWorking, 9})
				l.add(tasks[len(tasks)-1])
			}
		}
		l.expect(fmt.Sprint("the pages of ", query), slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
	}
}

func TestTriesAreTheSameQuestionToAnotherAgent(t *testing.T) {
	l := newListed(t)
	for name, c := range map[string]struct {
		other storedTask
		isTry bool
	}{
		"same":         {storedTask{repo: "/a", minute: 1}, true},
		"not started":  {storedTask{}, true},
		"later":        {storedTask{repo: "/a", minute: 10}, false},
		"elsewhere":    {storedTask{repo: "/b"}, false},
		"other caller": {storedTask{repo: "/a", caller: "bob"}, false},
		"other words":  {storedTask{repo: "/a", prompt: " and more"}, false},
	} {
		prompt := strings.Repeat("A long question. ", 30) + name
		ref := l.add(storedTask{"claude", "", name, "/a", prompt, a2a.TaskStateCompleted, 0})
		l.add(storedTask{"claude", "", name + " again", "/a", prompt, a2a.TaskStateCompleted, 0})
		other := l.add(storedTask{"codex", c.other.caller, "try: " + name, c.other.repo, prompt + c.other.prompt, a2a.TaskStateFailed, c.other.minute})
		tries, err := l.api.Tries(t.Context(), ref)
		if err != nil || (len(tries) > 0) != c.isTry || c.isTry && (len(tries) != 1 || tries[0].Ref != other) {
			t.Errorf("%s: %+v, %v", name, tries, err)
		}
	}
}

func TestSpendAddsUpByDayAgentAndCallerAndMixesNoCurrencies(t *testing.T) {
	l, ctx := newListed(t), t.Context()
	foreign := func(amount float64, currency string) domain.Budget {
		return domain.Budget{Turns: 1, Unpriced: true, OtherCost: domain.Money{Amount: amount, Currency: currency}}
	}
	l.stores["claude"].SaveSpentSoon(ctx, "", "2026-01-29", domain.Budget{CostUSD: 100})
	l.stores["claude"].SaveSpentSoon(ctx, "", "2026-01-30", domain.Budget{TotalTokens: 7, CostUSD: 0.1})
	l.stores["claude"].AddReportedSoon(ctx, "", "2026-01-30", domain.Budget{Turns: 1})
	l.stores["codex"].AddReportedSoon(ctx, "bob", "2026-01-31", domain.Budget{Turns: 1, CostUSD: 0.2})
	l.stores["codex"].AddReportedSoon(ctx, "bob", "2026-01-31", foreign(3, "JPY"))
	l.stores["codex"].AddReportedSoon(ctx, "bob", "2026-01-31", foreign(2, "EUR"))
	l.api.Agents = append(l.api.Agents, NewAgent("gemini", nil, nil))

	counted := Cost{Turns: 1, Tokens: 7, USD: 0.1}
	reported := Cost{Turns: 3, USD: 0.2, ReportedUSD: 0.2, Unpriced: true, Other: []domain.Money{{Amount: 2, Currency: "EUR"}, {Amount: 3, Currency: "JPY"}}}
	first := time.Date(2026, 1, 30, 0, 0, 0, 0, time.UTC)
	l.expect("the spend", l.api.Spend(ctx, first, first.AddDate(0, 0, 1)), Spend{
		First: "2026-01-30", Last: "2026-01-31",
		Total:   Cost{Turns: 4, Tokens: 7, USD: 0.3, ReportedUSD: 0.2, Unpriced: true, Other: reported.Other},
		Days:    []NamedCost{{"2026-01-31", reported}, {"2026-01-30", counted}},
		Agents:  []NamedCost{{"codex", reported}, {"claude", counted}},
		Callers: []NamedCost{{"bob", reported}, {"", counted}},
		Rows:    []SpendRow{{"2026-01-31", "codex", "bob", reported}, {"2026-01-30", "claude", "", counted}},
		Faults:  []string{"the spend of gemini is missing: the agent gemini does not serve: it is starting"},
	})
}
