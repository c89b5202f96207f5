package durable_test

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

type conversation struct {
	ContextID, State, Workspace string
	Budget                      struct{ Turns, TotalTokens int }
}

func operate(t *testing.T, r *harness.Fixture, bridge *harness.Service, args ...string) string {
	t.Helper()
	got := r.Run("acpbridge", bridge.Env, args...)
	if got.Code != 0 {
		t.Fatalf("acpbridge %v: %+v", args, got)
	}
	return got.Stdout
}

func conversations(t *testing.T, r *harness.Fixture, bridge *harness.Service) map[string]conversation {
	t.Helper()
	var all []conversation
	must(t, json.Unmarshal([]byte(operate(t, r, bridge, "conversations", "--json")), &all))
	byID := map[string]conversation{}
	for _, c := range all {
		byID[c.ContextID] = c
	}
	return byID
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func TestConversationsAreListedAndPrunedWithOrWithoutTheBridge(t *testing.T) {
	for name, running := range map[string]bool{"running": true, "stopped": false} {
		t.Run(name, func(t *testing.T) {
			r := harness.New(t)
			bridge, agent := r.ACPBridge(acpagent.Script{})
			const hostile = "done\x1b[2J\nforged"
			done := bridge.A2A().Send(acpagent.Prompt(acpagent.Usage(acpagent.Tokens{Input: 40, Output: 2})), harness.InContext(hostile)).Want(completed)
			parked := bridge.A2A().Send(acpagent.Prompt(acpagent.Ask("Sure?")), harness.InContext("parked")).Want(a2a.TaskStateInputRequired)
			if !running {
				bridge.Stop()
			}

			before := conversations(t, r, bridge)
			old := before[hostile]
			equal(t, "the listing", []any{old.State, old.Budget.Turns, old.Budget.TotalTokens, exists(old.Workspace), before["parked"].State},
				[]any{"idle", 1, 42, true, "parked"})
			if table := operate(t, r, bridge, "conversations"); strings.Count(table, "\n") != 3 || strings.Contains(table, "\x1b") || !strings.Contains(table, old.Workspace) {
				t.Errorf("the table is:\n%s", table)
			}

			equal(t, "a prune by ACP_RETENTION_MS", operate(t, r, bridge, "prune"), "Removed 0 conversation(s), 0 task(s) and 0 stray workspace(s).\n")
			dry := operate(t, r, bridge, "prune", "--older-than", "0s", "--dry-run")
			equal(t, "the conversations after a dry run", conversations(t, r, bridge), before)
			report := operate(t, r, bridge, "prune", "--older-than", "0s")
			equal(t, "the report", report, strings.ReplaceAll(dry, "Would remove", "Removed"))
			if !strings.Contains(report, "1 conversation(s), 1 task(s)") || strings.Contains(report, "\x1b") {
				t.Errorf("the report is:\n%s", report)
			}
			equal(t, "which workspaces are left", []bool{exists(old.Workspace), exists(before["parked"].Workspace)}, []bool{false, true})
			harness.AwaitGone(t, promptedPID(agent))

			if !running {
				bridge.Restart()
			}
			client := bridge.A2A()
			if _, err := client.GetTask(harness.Context(t), &a2a.GetTaskRequest{ID: done.TaskID}); !errors.Is(err, a2a.ErrTaskNotFound) {
				t.Errorf("reading the pruned task: %v", err)
			}
			equal(t, "the forgotten context's session", client.Send("hello", harness.InContext(hostile)).Want(completed).Session(), "new")
			client.Send("yes", harness.ReplyTo(parked)).Want(completed)
		})
	}
}

func TestTheBridgeExpiresConversationsByItselfButNeverACPCWD(t *testing.T) {
	r, cwd := harness.New(t), t.TempDir()
	bridge, _ := r.ACPBridge(acpagent.Script{}, harness.Env{"ACP_RETENTION_MS": "1", "ACP_CWD": cwd})
	bridge.A2A().Send(acpagent.Prompt(acpagent.PutFile("result.txt", "x"))).Want(completed)
	harness.Eventually(t, "a sweep to remove the conversation", func() bool {
		for _, record := range bridge.Log("calls", "prune") {
			if record["conversations"] == 1.0 {
				return true
			}
		}
		return false
	})
	equal(t, "the conversations and the file", []any{len(conversations(t, r, bridge)), exists(filepath.Join(cwd, "result.txt"))}, []any{0, true})
}

func TestTheSpareOfAKilledBridgeIsClearedAway(t *testing.T) {
	r := harness.New(t)
	bridge, _ := r.ACPBridge(acpagent.Script{}, harness.Env{"ACP_WARM": "1"})
	bridge.AwaitReady()
	spares, _ := filepath.Glob(filepath.Join(stateFolder(r), "workspaces", "*"))
	equal(t, "the number of spares", len(spares), 1)
	crash(bridge)
	harness.Eventually(t, "the old spare's folder to go", func() bool { return !exists(spares[0]) })
}

func TestTheCommandsBeforeAnyBridgeHasRun(t *testing.T) {
	r := harness.New(t)
	equal(t, "the list", r.Run("acpbridge", nil, "conversations", "--json"), harness.Outcome{Stdout: "[]\n"})
	equal(t, "the exit code of prune", r.Run("acpbridge", nil, "prune", "--older-than", "7d").Code, 0)
	equal(t, "whether they made a state folder", exists(filepath.Join(r.StateDir, "acpbridge")), false)
	// A bare number could be taken for days, and would remove everything.
	for _, age := range []string{"30", "-1h", "d", "1,5d", "99999999d", ""} {
		if got := r.Run("acpbridge", nil, "prune", "--older-than="+age); got.Code != 2 || !strings.Contains(got.Stderr, "--older-than") {
			t.Errorf("--older-than=%s: %+v", age, got)
		}
	}
}

// An operator may carry on in an old conversation's folder, by naming it as ACP_CWD.
func TestPruneWithNoBridgeKeepsTheWorkspaceThatIsACPCWD(t *testing.T) {
	r := harness.New(t)
	bridge, _ := r.ACPBridge(acpagent.Script{})
	bridge.A2A().Send(acpagent.Prompt(acpagent.PutFile("work.txt", "mine")), harness.InContext("old")).Want(completed)
	bridge.Stop()
	folder := conversations(t, r, bridge)["old"].Workspace

	got := r.Run("acpbridge", bridge.Env.With(harness.Env{"ACP_CWD": folder}), "prune", "--older-than", "0s")
	equal(t, "whether the operator's file is left", exists(filepath.Join(folder, "work.txt")), true)
	if got.Code != 1 || !strings.Contains(got.Stderr, "is kept, since ACP_CWD") {
		t.Errorf("prune did not say why it kept the folder: %+v", got)
	}
}
