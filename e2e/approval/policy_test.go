// Package approval_test holds acpbridge to its policy, its asking mode and the
// operator's approvals, as the caller, the agent and the operator each see them.
package approval_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

func TestMain(m *testing.M) { harness.Main(m) }

// patient gives a slow agent time to answer a cancel, or to be put back in its mode.
var patient = harness.Env{"ACP_CANCEL_GRACE_MS": harness.Patience.String()}

// asking asks for a permission, and says which option it was given.
func asking(tool acpagent.Tool, options ...acpagent.Option) acpagent.Step {
	return acpagent.Steps(acpagent.Permission(tool, options...), acpagent.Say("{{answer}}"))
}

func refusals(t *testing.T, turn *harness.Turn) (reasons []string) {
	t.Helper()
	var data struct{ Refusals []struct{ Reason string } }
	if err := turn.AnswerData(&data); err != nil {
		t.Fatal(err)
	}
	for _, refusal := range data.Refusals {
		reasons = append(reasons, refusal.Reason)
	}
	return reasons
}

func wantAnswer(t *testing.T, turn *harness.Turn, want string) {
	t.Helper()
	if got := turn.Answer(); got != want {
		t.Errorf("the agent said %q, want %q", got, want)
	}
}

func TestVerdictsReachTheAgentTheLogAndTheCaller(t *testing.T) {
	t.Parallel()
	bridge, _ := harness.New(t).ACPBridge(acpagent.Script{}, harness.Env{"ACP_ALLOW_EXECUTE": "false", "ACP_ALLOW_COMMANDS": "go test,git status"})
	option := func(id, kind string) acpagent.Option { return acpagent.Option{ID: id, Name: id, Kind: kind} }
	reject := option("reject", "reject_once")
	move := acpagent.Tool{ID: "move", Kind: "edit", Paths: []string{"{{cwd}}/a"}}

	for i, tt := range []struct {
		step           acpagent.Step
		answer, reason string
	}{
		{asking(acpagent.EditTool("1", "{{cwd}}/a.txt", "x")), "allow-once", "inside the workspace"},
		{asking(acpagent.EditTool("1", "{{cwd}}/../a.txt", "x")), "reject", "outside the workspace"},
		{asking(acpagent.EditTool("1", "{{cwd}}/.claude/settings.json", "x")), "reject", "configures"},
		{asking(acpagent.EditTool("1", "{{cwd}}/.git/hooks/pre-commit", "x")), "reject", "configures"},
		{asking(acpagent.Tool{ID: "1", Kind: "edit"}), "allow-once", "names no path"},
		{asking(acpagent.Tool{ID: "1", Kind: "read", Paths: []string{"{{env.HOME}}/notes"}}), "reject", "outside the workspace"},
		{asking(acpagent.ShellTool("1", "git status && go test ./...")), "allow-once", "covers the command"},
		{asking(acpagent.ShellTool("1", "go test; rm x")), "reject", `does not cover "rm x"`},
		{asking(acpagent.Tool{ID: "1", Kind: "fetch"}), "reject", "ACP_ALLOW_EXECUTE is false"},
		// Codex names the destination of a move only before it asks.
		{acpagent.Steps(acpagent.ToolCall(acpagent.EditTool("move", "{{cwd}}/../b", "x")), asking(move)), "reject", "outside the workspace"},
		{asking(move, option("always", "allow_always"), reject), "reject", "just once"},
		{asking(acpagent.Tool{ID: "1", Kind: "switch_mode"}, option("exit-plan-auto", "allow_once"), reject), "reject", "may switch only"},
		{asking(acpagent.Tool{ID: "1", Kind: "switch_mode"}, option("exit-plan-default", "allow_once"), reject), "exit-plan-default", "asking mode"},
	} {
		turn := bridge.A2A().Send(acpagent.Prompt(tt.step), harness.InContext("c")).Want(a2a.TaskStateCompleted)
		wantAnswer(t, turn, tt.answer)

		verdict, told := "allow", refusals(t, turn)
		if tt.answer == "reject" {
			verdict = "deny"
			turn.Want(a2a.TaskStateCompleted, tt.reason)
		}
		if (verdict == "deny") != (len(told) == 1 && strings.Contains(told[0], tt.reason)) {
			t.Errorf("%d: the caller was told %q", i, told)
		}
		record := bridge.AwaitLog("work", "permission", i+1)[i]
		if record.Text("verdict") != verdict || !strings.Contains(record.Text("reason"), tt.reason) ||
			record.Text("taskId") != string(turn.TaskID) || record.Text("sessionId") == "" {
			t.Errorf("%d: logged %v, want %s for %q", i, record, verdict, tt.reason)
		}
	}
}

func TestAutoGoesByWorkspaceAndExposure(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct {
		env    harness.Env
		answer string
	}{
		"a workspace that the bridge made": {nil, "allow-once"},
		"a folder that it was handed":      {harness.Env{"ACP_CWD": t.TempDir()}, "reject"},
		"the same, with leave":             {harness.Env{"ACP_CWD": t.TempDir(), "ACP_ALLOW_EXECUTE": "true"}, "allow-once"},
		"unconfined behind a proxy":        {harness.Env{"PUBLIC_URL": "https://agent.example/", "A2A_TOKEN": "a-token-of-some-length"}, "reject"},
	} {
		t.Run(name, func(t *testing.T) {
			bridge, _ := harness.New(t).ACPBridge(acpagent.Script{}, tt.env)
			wantAnswer(t, bridge.A2A().Send(acpagent.Prompt(asking(acpagent.ShellTool("1", "make")))), tt.answer)
		})
	}
}

// An agent that skips the permission request gains nothing by it.
func TestTerminalsAndFilesAreJudgedToo(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	bridge, _ := harness.New(t).ACPBridge(acpagent.Script{}, harness.Env{"ACP_CWD": dir, "ACP_ALLOW_COMMANDS": "touch"})
	turn := bridge.A2A().Send(acpagent.Prompt(
		acpagent.ShellTerminal("touch listed").Then(acpagent.WaitForTerminal()),
		acpagent.ShellTerminal("mkdir unlisted").Then(acpagent.WaitForTerminal()),
		acpagent.WriteFile("{{cwd}}/plain", "x"),
		acpagent.WriteFile("{{cwd}}/.mcp.json", "x"),
	)).Want(a2a.TaskStateCompleted)
	for name, want := range map[string]bool{"listed": true, "unlisted": false, "plain": true, ".mcp.json": false} {
		if _, err := os.Stat(filepath.Join(dir, name)); (err == nil) != want {
			t.Errorf("%s: %v", name, err)
		}
	}
	if told := refusals(t, turn); len(told) != 2 {
		t.Errorf("the caller was told %q", told)
	}
}

// Codex ends its turn as cancelled when it is refused, which alone would tell the caller nothing.
func TestRefusalThatEndsTheTurnIsExplained(t *testing.T) {
	t.Parallel()
	bridge, _ := harness.New(t).ACPBridge(acpagent.Script{}, harness.Env{"ACP_ALLOW_EXECUTE": "false"})
	bridge.A2A().Send(acpagent.Prompt(acpagent.Permission(acpagent.ShellTool("1", "make")).Else(acpagent.Stop("cancelled")))).
		Want(a2a.TaskStateCanceled, "make", "ACP_ALLOW_EXECUTE is false")
}
