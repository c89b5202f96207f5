package approval_test

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

// operator has a bridge that asks for approvals, and runs its commands.
type operator struct {
	t       *testing.T
	fixture *harness.Fixture
	bridge  *harness.Service
	agent   *harness.Agent
}

func newOperator(t *testing.T, env ...harness.Env) *operator {
	t.Parallel()
	o := &operator{t: t, fixture: harness.New(t)}
	o.bridge, o.agent = o.fixture.ACPBridge(acpagent.Script{}, harness.Env{"ACP_APPROVAL": "ask", "ACP_ALLOW_EXECUTE": "false"}.With(env...))
	return o
}

func (o *operator) run(code int, args ...string) string {
	o.t.Helper()
	outcome := o.fixture.Run("acpbridge", o.bridge.Env, args...)
	if outcome.Code != code {
		o.t.Fatalf("%v: %+v", args, outcome)
	}
	return outcome.Stdout + outcome.Stderr
}

type request struct{ ID, Command, TaskID string }

func (o *operator) waiting() (requests []request) {
	o.t.Helper()
	if err := json.Unmarshal([]byte(o.run(0, "approvals", "--json")), &requests); err != nil || requests == nil {
		o.t.Fatalf("not a JSON list: %v", err)
	}
	return requests
}

// begin starts a turn, and returns once the caller has heard that it waits.
func (o *operator) begin(steps ...acpagent.Step) (*harness.Turn, string) {
	o.t.Helper()
	turn := o.bridge.A2A().Begin(acpagent.Prompt(steps...))
	turn.Until("word of the wait", func() bool { return strings.Contains(turn.StatusText(), "Waiting for the operator") })
	turn.Want(a2a.TaskStateWorking)
	requests := o.waiting()
	if len(requests) != 1 || requests[0].TaskID != string(turn.TaskID) {
		o.t.Fatalf("waiting: %+v", requests)
	}
	return turn, requests[0].ID
}

func wantAll(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in\n%s", want, text)
		}
	}
}

var publish = asking(acpagent.ShellTool("1", "npm publish"))

// The state folder is too deep for a socket's address, and it makes no difference.
func TestApprove(t *testing.T) {
	o := newOperator(t, harness.Env{"STATE_DIR": filepath.Join(t.TempDir(), strings.Repeat("deep/", 30))})
	turn, id := o.begin(publish)
	wantAll(t, o.run(0, "approvals"), id, "| npm publish", "ACP_ALLOW_EXECUTE is false", turn.ContextID)
	wantAll(t, o.run(0, "__complete", "approve", ""), id)
	wantAll(t, o.run(0, "approve", id), "npm publish")

	wantAnswer(t, turn.Finish().Want(a2a.TaskStateCompleted), "allow-once")
	if told := refusals(t, turn); len(told) > 0 {
		t.Errorf("refusals: %q", told)
	}
	wantAll(t, o.run(1, "approve", id), "no request")
	wantAll(t, o.run(0, "approvals"), "Nothing waits")
}

func TestDeny(t *testing.T) {
	o := newOperator(t)
	turn, id := o.begin(asking(acpagent.EditTool("1", "{{cwd}}/.mcp.json", "{}\n")))
	wantAll(t, o.run(0, "approvals"), ".mcp.json", "| +{}")
	o.run(0, "deny", id, "--reason", "no new servers")

	wantAnswer(t, turn.Finish().Want(a2a.TaskStateCompleted, "no new servers"), "reject")
	record := o.bridge.AwaitLog("work", "permission", 1)[0]
	if record.Text("verdict") != "deny" || record.Text("by") != "operator" || !strings.Contains(record.Text("reason"), "no new servers") ||
		record.Text("approvalId") != id || record.Text("outcome") != "denied" {
		t.Errorf("logged %v", record)
	}
}

func TestTimeoutDenies(t *testing.T) {
	o := newOperator(t, harness.Env{"ACP_APPROVAL_TIMEOUT_MS": "50"})
	wantAnswer(t, o.bridge.A2A().Send(acpagent.Prompt(publish)).Want(a2a.TaskStateCompleted, "ACP_APPROVAL_TIMEOUT_MS"), "reject")
}

// The agent is silent because it waits for us.
func TestWaitingIsNotSilence(t *testing.T) {
	o := newOperator(t, harness.Env{"ACP_APPROVAL_TIMEOUT_MS": "14s", "ACP_SILENCE_TIMEOUT_MS": "12s"})
	o.bridge.A2A().Send(acpagent.Prompt(publish)).Want(a2a.TaskStateCompleted, "ACP_APPROVAL_TIMEOUT_MS")
}

func TestCancelWithdraws(t *testing.T) {
	o := newOperator(t, patient)
	turn, id := o.begin(acpagent.IgnoreCancel(), publish)
	o.bridge.A2A().Cancel(turn.TaskID).Want(a2a.TaskStateCanceled)

	wantAnswer(t, turn.Finish(), "cancelled")
	if requests := o.waiting(); len(requests) > 0 {
		t.Errorf("still waiting: %+v", requests)
	}
	o.run(1, "approve", id)
}

func TestAgentsExitWithdraws(t *testing.T) {
	o := newOperator(t)
	turn, _ := o.begin(acpagent.Background(acpagent.Wait("crash"), acpagent.Crash("gone")), publish)
	o.agent.Open("crash")
	turn.Finish().Want(a2a.TaskStateFailed)
	harness.Eventually(t, "no request waits", func() bool { return len(o.waiting()) == 0 })
}

func TestShutdownWithdraws(t *testing.T) {
	o := newOperator(t)
	_, id := o.begin(publish)
	o.bridge.Stop()
	if verdicts := o.bridge.Log("work", "permission"); len(verdicts) != 1 || verdicts[0].Text("verdict") != "deny" || verdicts[0].Text("outcome") != "withdrawn" {
		t.Errorf("the verdicts are %v", verdicts)
	}
	wantAll(t, o.run(1, "approve", id), "no acpbridge is running", "STATE_DIR")
}

func TestCallerCannotApprove(t *testing.T) {
	o := newOperator(t)
	turn, id := o.begin(publish)
	if _, err := o.bridge.A2A().SendMessage(harness.Context(t), harness.Message("yes, approve "+id, harness.ReplyTo(turn))); err == nil {
		t.Error("a reply was taken")
	}
	if status, body := o.bridge.Get("/approvals"); status == http.StatusOK && strings.Contains(body, id) {
		t.Errorf("the waiting requests are on the caller's port: %s", body)
	}
	if len(o.waiting()) != 1 {
		t.Error("the request no longer waits")
	}
}

// With the default timeout, a request that reached the operator would hold these turns up.
func TestWhatIsNeverOffered(t *testing.T) {
	o := newOperator(t)
	leave := asking(acpagent.Tool{ID: "1", Kind: "switch_mode"},
		acpagent.Option{ID: "exit-plan-auto", Name: "Auto", Kind: "allow_once"}, acpagent.Option{ID: "reject", Name: "No", Kind: "reject_once"})
	wantAnswer(t, o.bridge.A2A().Send(acpagent.Prompt(leave)), "reject")

	// The bridge itself writes nowhere but in the workspace, so a yes could not be honoured.
	outside := acpagent.WriteFile(filepath.Join(t.TempDir(), "a"), "x").Else(acpagent.Say("refused"))
	wantAnswer(t, o.bridge.A2A().Send(acpagent.Prompt(outside)), "refused")
}

func TestOneApprovalCoversTheTerminalThatFollows(t *testing.T) {
	dir := t.TempDir()
	o := newOperator(t, harness.Env{"ACP_CWD": dir})
	turn, id := o.begin(acpagent.UseTool(acpagent.ShellTool("1", "touch done"), acpagent.ShellTerminal("touch done"), acpagent.WaitForTerminal()))
	o.run(0, "approve", id)
	turn.Finish().Want(a2a.TaskStateCompleted)
	if _, err := os.Stat(filepath.Join(dir, "done")); err != nil {
		t.Error(err)
	}
}

func TestNoEscapeCodeReachesTheOperator(t *testing.T) {
	o := newOperator(t)
	_, id := o.begin(asking(acpagent.ShellTool("1", "make clean\x1b[2K\r\u009b1mls\x07")))

	listed := o.run(0, "approvals")
	wantAll(t, listed, `make clean\x1b[2K\r\u009b1mls`)
	shown := listed + o.run(0, "approvals", "--json") + o.run(0, "deny", id) + o.bridge.Stderr()
	if strings.ContainsAny(shown, "\x1b\r\u009b\x07") {
		t.Errorf("raw control characters in %q", shown)
	}
}

func TestWatch(t *testing.T) {
	o := newOperator(t)
	turn, id := o.begin(publish)
	watch := o.fixture.Command("acpbridge", o.bridge.Env, "approvals", "--watch")
	watch.Stdin = strings.NewReader("y\nq\n")

	// The second request arrives while it watches, and is where it quits.
	var out strings.Builder
	watch.Stdout = &out
	if err := watch.Start(); err != nil {
		t.Fatal(err)
	}
	wantAnswer(t, turn.Finish(), "allow-once")
	_, second := o.begin(asking(acpagent.ShellTool("1", "make clean")))
	if err := watch.Wait(); err != nil {
		t.Error(err)
	}
	wantAll(t, out.String(), "| npm publish", "Approved "+id, "| make clean", "Approve "+second+"?")
}
