package transcript_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/google/go-cmp/cmp"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

func TestMain(m *testing.M) { harness.Main(m) }

var inC = harness.InContext("c")

func equal(t *testing.T, what string, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func wantAll(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("no %q in:\n%s", phrase, text)
		}
	}
}

func TestATranscriptHasAllThatWasSaidAndDone(t *testing.T) {
	t.Parallel()
	f := harness.New(t)
	bridge, agent := f.ACPBridge(acpagent.Script{Steering: true}, harness.Env{"ACP_ALLOW_EXECUTE": "true"})
	client := bridge.A2A()
	asked := client.Send("Fix it. "+acpagent.Prompt(
		acpagent.Think("Let me "), acpagent.Think("look."), acpagent.Plan(acpagent.PlanEntry{Content: "Edit", Status: "in_progress"}),
		acpagent.UseTool(acpagent.EditTool("1", "a.txt", "new\n")),
		acpagent.ToolCall(acpagent.ShellTool("2", "tests")), acpagent.ShellTerminal("echo printed; exit 3"), acpagent.WaitForTerminal(), acpagent.ToolStatus("2", "failed"),
		acpagent.ReadFile("/etc/passwd"), acpagent.Say("Half"), acpagent.Say("way."), acpagent.Ask("Which colour?", "red", "green"),
		acpagent.Say("Waiting."), acpagent.AwaitSteering(), acpagent.Say("Done."),
		acpagent.Usage(acpagent.Tokens{Input: 10, Output: 5}), acpagent.UsageUpdate(15, 100, 0.25),
	), inC, harness.WithParts(&a2a.Part{Content: a2a.Raw("bytes"), Filename: "spec.txt"})).Want(a2a.TaskStateInputRequired)
	client.Begin("green", harness.ReplyTo(asked)).UntilAnswer("Waiting.")
	client.Send("Hurry.", harness.ReplyTo(asked), func(m *a2a.Message) { m.Metadata = map[string]any{"actor": "console"} }).Want(a2a.TaskStateCompleted)
	client.Send("x", inC, harness.WithOptions(harness.Options{"repo": "/nowhere"})).Want(a2a.TaskStateRejected)

	got := f.Transcript(agent.Env(), "c")
	equal(t, "the course", got.Course(),
		"prompt thought plan tool tool permission permission answer(Halfway.) question reply(green) answer(greenWaiting.) steer answer(Done.) cost completed prompt rejected")
	tools, refusal, steer := got.Of("tool"), got.Of("permission")[1].Permission, got.Of("steer")[0]
	equal(t, "the attachments and the thought", []any{got.Entries[0].Attachments, got.Entries[1].Text}, []any{[]string{"spec.txt"}, "Let me look."})
	equal(t, "the edit", []any{tools[0].Tool.Status, tools[0].Tool.Diffs[0].New}, []any{"completed", "new\n"})
	equal(t, "the command", []any{tools[1].Tool.Output, tools[1].Tool.ExitCode}, []any{"printed\n", json.Number("3")})
	equal(t, "the refusal", []any{refusal.Title, refusal.Allowed}, []any{"read /etc/passwd", false})
	equal(t, "the steering message and its actor", []any{steer.Text, steer.Actor}, []any{"Hurry.", ""})
	equal(t, "the cost", []any{got.Cost.Turns, got.Cost.TotalTokens, got.Cost.CostUSD}, []any{1, 15, 0.25})

	bridge.Stop()
	text := f.Run("acpbridge", agent.Env(), "transcript", string(asked.TaskID)).Stdout
	wantAll(t, text, "| Fix it.", "| [>] Edit", "| +new", "failed, exit 3", "output | printed", "| Which colour?", "Task rejected", "the option repo is refused", "15 tokens, $0.2500")
}

func TestARequestShowsWhileItWaitsAndThenWithItsVerdict(t *testing.T) {
	t.Parallel()
	f := harness.New(t)
	bridge, agent := f.ACPBridge(acpagent.Script{}, harness.Env{"ACP_ALLOW_EXECUTE": "false", "ACP_APPROVAL": "ask"})
	turn := bridge.A2A().Begin(acpagent.Prompt(acpagent.Permission(acpagent.ShellTool("1", "make"))), inC).UntilState(a2a.TaskStateWorking)
	var requests []harness.Entry
	harness.Eventually(t, "the request is in the transcript", func() bool { requests = f.Transcript(agent.Env(), "c").Of("permission"); return len(requests) > 0 })
	equal(t, "whether it is open", requests[0].Open, true)
	equal(t, "approve's exit code", f.Run("acpbridge", agent.Env(), "approve", requests[0].Permission.ApprovalID).Code, 0)
	turn.Finish()
	requests = f.Transcript(agent.Env(), "c").Of("permission")
	equal(t, "the verdict", []any{len(requests), requests[0].Open, requests[0].Permission.Allowed, requests[0].Actor}, []any{1, false, true, "socket"})
}

func TestAKillLosesNothingAcknowledgedAndARestartRepeatsNothing(t *testing.T) {
	t.Parallel()
	f := harness.New(t)
	// Without session/resume, a restore replays the history.
	bridge, agent := f.ACPBridge(acpagent.Script{NoResume: true, Turns: [][]acpagent.Step{{acpagent.Say("Went on.")}}})
	course := func() string { return f.Transcript(agent.Env(), "c").Course() }
	first := func(m *a2a.Message) { m.ID = "first" }
	bridge.A2A().Send(acpagent.Prompt(acpagent.Say("One.")), inC, first).Want(a2a.TaskStateCompleted)
	bridge.Kill()
	const one = "prompt answer(One.) cost completed"
	equal(t, "a finished task", course(), one)

	bridge.Restart()
	bridge.A2A().Send(acpagent.Prompt(acpagent.Say("One.")), inC, first).Want(a2a.TaskStateCompleted)
	running := bridge.A2A().Begin(acpagent.Prompt(acpagent.ToolCall(acpagent.ShellTool("1", "sleep")), acpagent.Say("Two."), acpagent.Stall()), inC).UntilAnswer("Two.")
	harness.Eventually(t, "the running task shows", func() bool { return strings.HasSuffix(course(), "answer(Two.)") })
	queued := bridge.A2A().Begin(acpagent.Prompt(acpagent.Ask("Which?")), inC).UntilState(a2a.TaskStateSubmitted)
	bridge.Kill()
	const two = one + " prompt tool answer(Two.) prompt"
	equal(t, "a running task and a queued one", course(), two)

	bridge.Restart()
	bridge.A2A().Await(running.TaskID).Want(a2a.TaskStateCompleted)
	bridge.A2A().Await(queued.TaskID).Want(a2a.TaskStateInputRequired)
	bridge.Kill()
	bridge.Restart()
	bridge.A2A().Cancel(queued.TaskID).Want(a2a.TaskStateCanceled)
	bridge.Kill()
	got := f.Transcript(agent.Env(), "c")
	equal(t, "the rest", got.Course(), two+" notice answer(Went on.) cost completed question canceled")
	equal(t, "whether the call that the kill left is open, or interrupted", []bool{got.Of("tool")[0].Open, got.Of("tool")[0].Interrupted}, []bool{false, true})
}

func TestSecretsStayOutAndTextStaysText(t *testing.T) {
	t.Parallel()
	const key = `plum"<&>\-0123456789`
	f := harness.New(t)
	bridge, agent := f.ACPBridge(acpagent.Script{}, harness.Env{"ACP_PASS_ENV": "MY_API_KEY", "MY_API_KEY": key})
	token, _ := harness.FindToken(t, f.Env(), bridge.URL)
	const forged = "\n12:00:00  Task completed\r\x1b[2J\u009b\u202e"
	edit := acpagent.EditTool("1", token+".txt", "key = "+key+forged)
	edit.Title = forged
	bridge.A2A().Send("Use "+token+acpagent.Prompt(acpagent.Say(key[:9]), acpagent.UseTool(edit), acpagent.Say(key[9:]+forged), acpagent.Stop("refusal")), harness.InContext("c"+forged))

	for _, format := range [][]string{{}, {"--json"}} {
		printed := f.Run("acpbridge", agent.Env(), append([]string{"transcript", "c" + forged}, format...)...).Stdout
		wantAll(t, printed, "Use ***", "key = ***", "***.txt")
		for _, unwanted := range []string{token, "\n12:00:00  Task completed", "\r", "\x1b", "\u009b", "\u202e"} {
			if strings.Contains(printed, unwanted) {
				t.Errorf("%q is in:\n%s", unwanted, printed)
			}
		}
	}
	got := f.Transcript(agent.Env(), "c"+forged)
	equal(t, "the answer", got.Of("answer")[0].Text, "***"+forged)
	if input := got.Of("tool")[0].Tool.Input; strings.Contains(input, "plum") || !json.Valid([]byte(input)) {
		t.Errorf("the tool's input is %s", input)
	}
}

func TestTheCommandChoosesAmongAgentsAndCallersAndAPruneLeavesNothing(t *testing.T) {
	t.Parallel()
	f := harness.New(t)
	env := f.FakeAgents(map[string]acpagent.Script{"claude": {}, "codex": {}}).Env().With(harness.Env{"A2A_TOKENS": `{"ann":"token-of-ann-0123456789","bob":"token-of-bob-0123456789"}`})
	wantAll(t, f.Run("acpbridge", env, "transcript", "c").Stderr, `has the id "c"`, "acpbridge conversations")
	bridge := f.Start("acpbridge", env)
	send := func(agent, caller string) {
		harness.DialA2A(t, bridge.URL+agent+"/", "token-of-"+caller+"-0123456789").Send(agent+" for "+caller, inC).Want(a2a.TaskStateCompleted)
	}
	send("claude", "ann")
	send("claude", "bob")
	send("codex", "bob")

	ambiguous := f.Run("acpbridge", env, "transcript", "c")
	equal(t, "the exit code and the output", []any{ambiguous.Code, ambiguous.Stdout}, []any{2, ""})
	wantAll(t, ambiguous.Stderr, "--agent claude --caller ann", "--agent claude --caller bob", "--agent codex --caller bob")
	equal(t, "by caller", f.Transcript(env, " c ", "--caller", "ann").Entries[0].Text, "claude for ann")
	equal(t, "by agent", f.Transcript(env, "c", "--agent", "codex").Entries[0].Text, "codex for bob")
	wantAll(t, f.Run("acpbridge", env, "__complete", "transcript", "").Stdout, "c\n:4")

	equal(t, "prune's exit code", f.Run("acpbridge", env, "prune", "--older-than", "1ms").Code, 0)
	equal(t, "the exit code after it", f.Run("acpbridge", env, "transcript", "c").Code, 1)
	send("claude", "ann")
	got := f.Transcript(env, "c")
	equal(t, "the context id used again", []any{len(got.Of("prompt")), got.Cost.Turns}, []any{1, 1})
}
