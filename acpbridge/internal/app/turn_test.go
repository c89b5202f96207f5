package app

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/acpbridge/internal/core/translate"
	fake "github.com/ambassy/ambassy/fakes/acpagent"
	"github.com/ambassy/ambassy/shared/parts"
)

func counted(n int) string {
	var b strings.Builder
	for i := range n {
		fmt.Fprintln(&b, i)
	}
	return b.String()
}

func TestTheConversationOutlivesAnAgentThatMisbehaves(t *testing.T) {
	for name, c := range map[string]struct {
		steps   []fake.Step
		state   a2a.TaskState
		status  string
		answer  string
		session string // of the next turn
	}{
		"a burst of 100,000 chunks": {[]fake.Step{fake.Flood(100_000)}, done, "", counted(100_000), "live"},
		"junk on stdout": {[]fake.Step{
			fake.Say("a"), fake.Junk("Downloading… 50%"), fake.Junk("[1]"), fake.Junk("{}"), fake.Junk("null"),
			fake.Junk(`{"jsonrpc":2,"id":1,"method":"x"}`), fake.Junk(`{"id":999,"result":{}}`), fake.Say("b"),
		}, done, "", "ab", "live"},
		"unknown updates and methods": {[]fake.Step{
			fake.Repeat(2000, fake.Update(`{"sessionUpdate":"novelty"}`)), fake.Notify("_vendor/news", "{}"),
			fake.Request("vendor/ask", "{}").Else(fake.Say("refused")),
		}, done, "", "refused", "live"},
		"a crash in mid-turn": {[]fake.Step{fake.Say("half "), fake.Say("done"), fake.Crash("out of memory")}, failed, "out of memory", "half done", "resumed"},
		"a crash whose child holds the pipes": {
			[]fake.Step{fake.Spawn(fake.Child{HoldPipes: true}), fake.Say("half"), fake.Exit(9)}, failed, "exit code 9", "half", "resumed",
		},
		"a closed stdout":   {[]fake.Step{fake.Say("half"), fake.CloseStdout(), fake.Stall()}, failed, "closed its output", "half", "resumed"},
		"an oversized line": {[]fake.Step{fake.Say("half"), fake.Oversize(11 << 20)}, failed, "more than 10 MiB", "half", "resumed"},
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t, fake.Script{})
			f.send("c", c.steps...).want(c.state, c.status).wantAnswer(c.answer).stored().wantAnswer(c.answer)
			f.say("c", "still here").wantAnswer("still here").wantSession(c.session)
		})
	}
}

// The SDK alone takes this for a disconnect about twice in a hundred times.
func TestAReplyFollowedAtOnceByExitIsASuccess(t *testing.T) {
	f := start(t, fake.Script{})
	for i := range 60 {
		f.send(fmt.Sprint("context", i), fake.Say("bye"), fake.Stop("end_turn"), fake.Exit(0)).want(done).wantAnswer("bye")
	}
}

// The shell round the agent outlives it, as a launcher may, so nothing but the failed write shows that it is gone.
func TestAnAgentThatDiedUnseenBetweenTurnsCostsTheNextTaskNothing(t *testing.T) {
	agent := fake.New(t, fake.Script{})
	launcher := `sh -c '"$@"; exec <&-; : >deaf; until [ -e leave ]; do sleep 0.05; done' sh `
	f := start(t, fake.Script{}, "ACP_COMMAND="+launcher+agent.Command())
	workspace := f.send("c", fake.Say("{{cwd}}"), fake.Stop("end_turn"), fake.Exit(0)).want(done).answer()
	f.eventually("the agent's input is closed", func() bool { _, err := os.Stat(filepath.Join(workspace, "deaf")); return err == nil })

	k := f.send("c", fake.Say("again"))
	f.awaitLog("prompt.start", 2)
	f.must(os.WriteFile(filepath.Join(workspace, "leave"), nil, 0o600))
	k.want(done).wantAnswer("again").wantSession("resumed")
}

func TestAnAgentThatStopsReadingHoldsUpNeitherPromptNorCancel(t *testing.T) {
	large := strings.Repeat("x", 4<<20)
	t.Run("prompt", func(t *testing.T) {
		t.Parallel()
		f := start(t, fake.Script{}, "ACP_STARTUP_TIMEOUT_MS=4s", "ACP_FORCE_KILL_AFTER_MS=100")
		f.send("c", fake.StopReading()).want(done)
		f.sendText("c", large).want(failed, "stopped reading")
		f.say("c", "back")
	})
	t.Run("cancel", func(t *testing.T) {
		t.Parallel()
		f := start(t, fake.Script{}, "ACP_STARTUP_TIMEOUT_MS=1h", "ACP_CANCEL_GRACE_MS=100")
		f.send("c", fake.Mark("deaf"), fake.StopReading()).want(done)
		k := f.sendText("c", large)
		f.awaitLog("prompt.start", 2)
		k.cancel().want(canceled)
		f.wantGone(f.mark("deaf"))
		f.say("c", "back")
	})
}

// Whatever the bridge writes next then waits behind that answer, where no context reaches it.
func TestAnAnswerThatTheAgentNeverReadsHoldsUpNothing(t *testing.T) {
	jam := fake.Steps(fake.Mark("deaf"), fake.PutFile("large", strings.Repeat("x", 200<<10)), fake.StopReading(),
		fake.Repeat(3, fake.Junk(`{"jsonrpc":"2.0","id":"r","method":"fs/read_text_file","params":{"sessionId":"{{session}}","path":"{{cwd}}/large"}}`)))
	t.Run("the next turn's clocks", func(t *testing.T) {
		t.Parallel()
		f := start(t, fake.Script{}, "ACP_STARTUP_TIMEOUT_MS=1h", "ACP_SILENCE_TIMEOUT_MS=3s", "ACP_CANCEL_GRACE_MS=100")
		f.send("c", jam).want(done)
		f.awaitLog("fs.read", 3)
		for k := f.sendText("c", "next"); k.read(); { // it fails or, if it was not yet being sent, goes to a new adapter
		}
		f.wantGone(f.mark("deaf"))
		f.say("c", "back")
	})
	t.Run("the asking mode", func(t *testing.T) {
		t.Parallel()
		f := start(t, fake.Script{}, "ACP_STARTUP_TIMEOUT_MS=1h", "ACP_CANCEL_GRACE_MS=100")
		k := f.send("c", jam, fake.Wait("jammed"), fake.SwitchMode("auto"), fake.Stall())
		f.awaitLog("fs.read", 3)
		f.open("jammed")
		k.want(failed, "left the asking mode")
		f.wantGone(f.mark("deaf"))
	})
}

func TestSilenceAndLengthEachFailATurnByName(t *testing.T) {
	f := start(t, fake.Script{}, "ACP_SILENCE_TIMEOUT_MS=200")
	f.send("c", fake.Stall()).want(failed, "ACP_SILENCE_TIMEOUT_MS")

	f = start(t, fake.Script{}, "ACP_TURN_TIMEOUT_MS=3s") // long enough for the prompt to have gone out
	f.send("c", fake.Repeat(100_000, fake.Think("."), fake.Sleep(10*time.Millisecond))).want(failed, "ACP_TURN_TIMEOUT_MS")
	if len(f.record().Received("session/cancel")) != 1 {
		t.Error("the agent was not told to stop")
	}
}

func TestWorkAndWaitingAreNotSilence(t *testing.T) {
	const long = 4 * time.Second
	f := start(t, fake.Script{}, "ACP_SILENCE_TIMEOUT_MS=3s")
	tool := f.send("tool", fake.ToolCall(fake.Tool{ID: "t", Title: "make all", Status: "in_progress"}), fake.Sleep(long))
	command := f.send("command", fake.ShellTerminal("sleep 4"), fake.WaitForTerminal())
	asking := f.send("asking", fake.Ask("Which?", "a")).want(parked)

	if beats := tool.want(done).updates(translate.KindWaiting); len(beats) < 2 || !strings.Contains(beats[0], "make all") {
		t.Errorf("heartbeats during the tool call: %q", beats)
	}
	command.want(done)
	asking.reply(parts.Text("a")).want(done).wantAnswer("a")
}

func TestWhatComesAfterTheResponseBelongsToNoTask(t *testing.T) {
	f := start(t, fake.Script{})
	first := f.send("c", fake.Wait("queued"), fake.Say("first"), fake.Together(fake.Stop("end_turn"), fake.Flood(2000)))
	second := f.send("c", fake.Say("second")).until("Queued")
	f.open("queued")
	first.want(done).wantAnswer("first")
	second.want(done).wantAnswer("second")

	f.send("c", fake.Stop("end_turn"), fake.Permission(fake.ShellTool("late", "ls")).Else(fake.Mark("refused"))).want(done)
	f.mark("refused")
	if logged := f.log("permission")[0]; logged.Verdict != "deny" || logged.Reason != "no turn is in flight" || logged.TaskID != "" {
		t.Errorf("logged %+v", logged)
	}
}

func TestChunksThatTrailTheResponseAreKeptForOpencode(t *testing.T) {
	f := start(t, fake.Script{NoModes: true}, "ACP_AGENT=opencode", "ACP_MODE=")
	f.send("c", fake.Say("a"), fake.Together(fake.Stop("end_turn"), fake.Say("b"))).want(done).wantAnswer("ab")
}

func TestOnlyALoginFailureGetsLoginAdvice(t *testing.T) {
	f := start(t, fake.Script{}, "ACP_PASS_ENV=GORACE,VENDOR_API_KEY", "VENDOR_API_KEY=hunter2hunter2")
	f.send("c", fake.Mark("logged out"), fake.AuthRequired()).want(failed, "not logged in")
	f.wantGone(f.mark("logged out")) // so that the next task sees a new login

	k := f.send("c", fake.Fail(-32000, "Quota gone for hunter2hunter2", `{"retryAfter":30}`)).want(failed, "-32000", "Quota gone", `"retryAfter":30`)
	if text := k.text(); strings.Contains(text, "logged in") || strings.Contains(text, "hunter2") {
		t.Errorf("the status is %q", text)
	}
}

func TestACodexOutageIsAFailure(t *testing.T) {
	f := start(t, fake.Script{Modes: []string{"agent", "read-only"}}, "ACP_AGENT=codex", "ACP_MODE=")
	f.send("c", fake.Update(`{"sessionUpdate":"session_info_update","_meta":{"codex":{"threadStatus":{"type":"systemError"}}}}`),
		fake.Say("High demand.\n\n")).want(failed, "High demand.")
	f.say("c", "recovered")
}

func TestOutputPastTheLimitEndsTheTurnAndIsKeptUpToIt(t *testing.T) {
	f := start(t, fake.Script{}, "ACP_MAX_OUTPUT_BYTES=1000")
	f.send("c", fake.Flood(5000), fake.Stall()).want(failed, "ACP_MAX_OUTPUT_BYTES").wantAnswer(counted(5000)[:1000])
	f.send("c", fake.Repeat(100, fake.Plan()), fake.Stall()).want(failed, "ACP_MAX_OUTPUT_BYTES")
	f.say("c", strings.Repeat("x", 1000))
}

// The stock client refuses an event of more than 10 MiB.
// The stock client refuses an event over 10 MiB. It reads the answer only once, which is slow under the race detector.
func TestAStockClientReadsTheSnapshotOfALargeAnswer(t *testing.T) {
	const half = 5<<20 + 1<<10
	f := start(t, fake.Script{})
	k := f.send("c", fake.Oversize(half), fake.Oversize(half), fake.Say("[end]"), fake.Ask("More?", "no"))
	k.hangUp()
	f.awaitLog("task.input_required", 1)
	if got := len(k.subscribe().until("[end]").answer()); got != 2*half+len("[end]") {
		t.Errorf("got %d bytes", got)
	}
}

func TestFilesThatCannotBeCollectedAreMentionedInAnyEnding(t *testing.T) {
	f := start(t, fake.Script{})
	const lost = "could not be read from its workspace"
	wreck := fake.Shell(`rm -rf "{{cwd}}"`)
	f.send("done", wreck).want(failed, lost)
	f.send("failed", wreck, fake.Fail(-32603, "the first cause", nil)).want(failed, "the first cause", lost)
	f.send("cancelled", wreck, fake.Say("wrecked"), fake.Stall()).until("wrecked").cancel().want(canceled, lost)
}

func TestUsageAndLogRecordsBelongToTheirOwnTask(t *testing.T) {
	f := start(t, fake.Script{})
	var tasks []*task
	for i := range int64(3) {
		tool := fake.Tool{ID: "same", Title: fmt.Sprint("tool ", i), Kind: "think"}
		tasks = append(tasks, f.send("c", fake.Wait("all queued"), fake.UseTool(tool),
			fake.UsageUpdate(1, 1, []float64{1, 3, 7}[i]), fake.Usage(fake.Tokens{Input: 10 << i})))
	}
	f.open("all queued")
	for i, k := range tasks {
		s := k.want(done).summary()
		if s.Usage.InputTokens != 10<<i || s.Usage.CostUSD != float64(int(1)<<i) || s.ToolCalls != 1 ||
			s.Budget.InputTokens != []int64{10, 30, 70}[i] || s.Budget.Turns != int64(i+1) {
			t.Errorf("task %d: %+v", i, s)
		}
		var events []string
		for _, e := range f.log("") {
			if e.TaskID != string(k.info.TaskID) {
				continue
			}
			events = append(events, e.Event)
			if e.ContextID != "c" || (e.Title != "" && e.Title != fmt.Sprint("tool ", i)) || (e.Usage != nil && *e.Usage != s.Usage) ||
				(e.Event == "task.finish" && (e.Budget == nil || e.SessionID == "")) {
				t.Errorf("task %d has the record %+v", i, e)
			}
		}
		for _, want := range []string{"task.start", "prompt.start", "tool.call", "permission", "tool.update", "prompt.stop", "task.finish"} {
			if !slices.Contains(events, want) {
				t.Errorf("task %d lacks %s among %v", i, want, events)
			}
		}
	}

	_, metrics := f.get("metrics")
	for _, want := range []string{
		`acpbridge_tasks_total{outcome="completed"} 3`, `acpbridge_tokens_total{kind="input"} 70`,
		`acpbridge_permission_verdicts_total{verdict="allow"} 3`, `acpbridge_adapters{state="idle"} 1`, "acpbridge_queue_depth 0",
	} {
		if !strings.Contains(metrics, want+"\n") {
			t.Errorf("/metrics lacks %s", want)
		}
	}
}

func TestAnAgentThatLeavesTheAskingModeIsPutBackOrStopped(t *testing.T) {
	f := start(t, fake.Script{})
	f.send("c", fake.SwitchMode("auto")).want(done)
	f.say("c", "{{mode}}").wantAnswer("default")

	f.must(f.agent.Rewrite(fake.Script{OnSetMode: []fake.Step{fake.GetFile("strayed").Then(fake.Fail(-32603, "never", nil))}}))
	f.send("stubborn", fake.Mark("stubborn"), fake.PutFile("strayed", ""), fake.SwitchMode("auto"), fake.Stall()).want(failed, "left the asking mode")
	f.wantGone(f.mark("stubborn"))
}

func TestARestoredSessionsCostIsNotCountedTwice(t *testing.T) {
	f := start(t, fake.Script{})
	for _, turn := range []struct{ total, usage, budget float64 }{
		{0.2, 0.2, 0.2},
		{0.3, 0.1, 0.3},    // the total carried over
		{0.05, 0.05, 0.35}, // it began again
	} {
		s := f.send("c", fake.UsageUpdate(1, 1, turn.total), fake.Exit(1)).want(failed).summary()
		if s.Usage.CostUSD != turn.usage || s.Budget.CostUSD != turn.budget {
			t.Errorf("got %v of %v, want %+v", s.Usage.CostUSD, s.Budget.CostUSD, turn)
		}
	}
}
