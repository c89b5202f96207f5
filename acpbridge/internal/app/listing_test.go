package app

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/ambassy/ambassy/acpbridge/internal/api/admin"
	"github.com/ambassy/ambassy/acpbridge/internal/core/approval"
	"github.com/ambassy/ambassy/acpbridge/internal/core/retention"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	fake "github.com/ambassy/ambassy/fakes/acpagent"
	"github.com/ambassy/ambassy/shared/parts"
)

// awaitListed reads the list only when the feed wakes it, as a browser does, until it has one row in a state, or for "" none.
func (f *fixture) awaitListed(search string, state domain.Progress) (row domain.Summary) {
	f.t.Helper()
	for {
		_, changed := f.bridge.admin.Feed.Watch()
		list, err := f.bridge.admin.List(f.ctx, admin.ListQuery{Search: search})
		f.must(err)
		if row = (domain.Summary{}); list.Total == 1 {
			row = list.Rows[0]
		}
		if row.State == state {
			return row
		}
		select {
		case <-changed:
		case <-f.ctx.Done():
			f.t.Fatalf("no row for %q became %q: %+v", search, state, list)
		}
	}
}

func TestTheListFollowsAConversationAndItsSpendOutlivesIt(t *testing.T) {
	f := start(t, fake.Script{}, "ACP_APPROVAL=ask", "ACP_ALLOW_EXECUTE=false")
	api := f.bridge.admin
	k := f.send("c", fake.Wait("begin"), fake.UseTool(fake.ShellTool("t", "make")), fake.Ask("Which one?", "red", "blue"),
		fake.PutFile("a.txt", "a"), fake.UsageUpdate(1, 10, 0.25), fake.Say("Zan"), fake.Say("zibar"))
	f.awaitListed("", domain.Running)
	f.open("begin")
	row := f.awaitListed("", domain.NeedsApproval)
	_, err := api.Approvals.Answer("test", approval.Answer{ID: row.ApprovalID, Approve: true})
	f.must(err)
	if row = f.awaitListed("", domain.NeedsAnswer); row.Status != "Which one?" {
		t.Errorf("the question is given as %q", row.Status)
	}
	k.want(parked).reply(parts.Text("red")).want(done)
	if row = f.awaitListed("zanzibar", domain.Completed); row.Budget.CostUSD != 0.25 {
		t.Errorf("the cost is %v", row.Budget)
	}

	f.send("c", fake.Say("for no stated cost")).want(done)
	f.send("c", fake.Stop("refusal")).want(failed)
	row = f.awaitListed("zanzibar", domain.Failed)
	tasks, err := api.TaskSummaries(f.ctx, row.Ref)
	if err != nil || row.Status != "The model refused to go on." || len(tasks) != 3 || tasks[0].Changes != "1 file made or changed" || tasks[1].Changes != "" {
		t.Errorf("the row is %+v, and its tasks %+v, %v", row, tasks, err)
	}

	f.bridge.agents[0].pruner.Prune(f.ctx, "test", retention.Request{OlderThan: -time.Hour})
	f.awaitListed("", "")
	spend := api.Spend(f.ctx, time.Time{}, time.Now())
	if diff := cmp.Diff(admin.Cost{Turns: 3, USD: 0.25, ReportedUSD: 0.25, Unpriced: true}, spend.Total); diff != "" {
		t.Errorf("the spend (-want +got):\n%s", diff)
	}
}
