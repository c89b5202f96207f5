package durable_test

import (
	"context"
	"encoding/json"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

// stalling is a turn that a restart finds running.
var stalling = "dig " + acpagent.Prompt(acpagent.PutFile("half.txt", "done"), acpagent.Say("so far"), acpagent.Stall())

// goesOn plays steps for each prompt that has none, as the one that says to go on.
func goesOn(steps ...acpagent.Step) acpagent.Script {
	return acpagent.Script{Steering: true, Turns: [][]acpagent.Step{steps}}
}

// eachSignal runs a test with each way of ending the bridge.
func eachSignal(t *testing.T, test func(t *testing.T, stop func(*harness.Service))) {
	for name, stop := range map[string]func(*harness.Service){"SIGKILL": (*harness.Service).Kill, "SIGTERM": (*harness.Service).Stop} {
		t.Run(name, func(t *testing.T) { t.Parallel(); test(t, stop) })
	}
}

// begin returns once the store has the start of a task's answer.
func begin(client *harness.A2A, text string, options ...harness.Option) *harness.Turn {
	turn := client.Begin(text, options...).UntilAnswer("so far")
	client.Get(turn.TaskID) // a read writes out the chunks that are waiting
	return turn
}

// prompts gives what the agent was told, with "go on" for the bridge's own words.
func prompts(agent *harness.Agent) []string {
	all := agent.Record().Prompts()
	for i, prompt := range all {
		if strings.Contains(prompt, "Go on from where you were") {
			all[i] = "go on"
		}
	}
	return all
}

// attached reads the file that came with the last prompt.
func attached(t *testing.T, agent *harness.Agent) string {
	received := agent.Record().Received("session/prompt")
	var params struct{ Prompt []struct{ URI string } }
	must(t, json.Unmarshal(received[len(received)-1].Params, &params))
	link, err := url.Parse(params.Prompt[len(params.Prompt)-1].URI)
	must(t, err)
	content, err := os.ReadFile(link.Path)
	must(t, err)
	return string(content)
}

func filesOf(turn *harness.Turn) (names []string) {
	if files := turn.Artifact("files"); files != nil {
		for _, part := range files.Parts {
			names = append(names, part.Filename)
		}
	}
	return names
}

func TestARunningTaskGoesOnAndQueuedOnesRunInOrder(t *testing.T) {
	eachSignal(t, func(t *testing.T, stop func(*harness.Service)) {
		script := goesOn(acpagent.PutFile("rest.txt", "done"), acpagent.Say("the rest"))
		script.Models = []string{"small", "large"}
		bridge, agent := harness.New(t).ACPBridge(script, harness.Env{"A2A_TOKENS": `{"alice":"alices-token-0123456789abcdef"}`})
		dial := func() *harness.A2A { return harness.DialA2A(t, bridge.URL, "alices-token-0123456789abcdef") }
		client, here, model := dial(), harness.InContext("c"), acpagent.Prompt(acpagent.Say("{{model}}"))
		empty := client.Send("", here).Want(a2a.TaskStateInputRequired)
		running := begin(client, stalling, here)
		queued := []*harness.Turn{
			client.Begin("one "+model, here),
			client.Begin("two "+model, harness.ReplyTo(empty)), // an older task with a later message
			client.Begin("three "+model, here, harness.WithOptions(harness.Options{"model": "large"})),
		}
		client.Cancel(client.Begin("unwanted", here).TaskID).Want(a2a.TaskStateCanceled)
		stop(bridge)
		bridge.Restart(harness.Env{"ACP_MAX_QUEUED": "1"})

		client = dial()
		ended := client.Await(running.TaskID).Want(completed, harness.WentOn)
		equal(t, "the answer, session and files", []any{ended.Answer(), ended.Session(), filesOf(ended)},
			[]any{"so far\n\nthe rest", "resumed", []string{"half.txt", "rest.txt"}})
		for i, want := range []string{"small", "small", "large"} {
			equal(t, "a queued task's model", client.Await(queued[i].TaskID).Want(completed).Answer(), want)
		}
		equal(t, "the prompts", prompts(agent), []string{"dig", "go on", "one", "two", "three"})
	})
}

func TestAnAgentThatGoesOnCanReadAllThatItsCallerSent(t *testing.T) {
	eachSignal(t, func(t *testing.T, stop func(*harness.Service)) {
		bridge, agent := harness.New(t).ACPBridge(goesOn(acpagent.Say("the rest")))
		client := bridge.A2A()
		asked := client.Send("paint it " + acpagent.Prompt(acpagent.Ask("Which colour?", "red", "green"), acpagent.Say("so far"), acpagent.Stall()))
		begin(client, "2", harness.ReplyTo(asked.Want(a2a.TaskStateInputRequired)))
		client.Begin("and quickly", harness.ReplyTo(asked))
		stop(bridge)
		bridge.Restart()

		bridge.A2A().Await(asked.TaskID).Want(completed, harness.WentOn)
		equal(t, "the prompts", prompts(agent), []string{"paint it", "go on"})
		file := attached(t, agent)
		for _, phrase := range []string{"paint it", "Which colour?", "wrote\n\n2\n", "and quickly", "so far\n"} {
			_, rest, found := strings.Cut(file, phrase)
			if !found {
				t.Fatalf("no %q in %q", phrase, file)
			}
			file = rest
		}
	})
}

func TestAQueuedReplyBecomesAPromptThatQuotesItsQuestion(t *testing.T) {
	t.Parallel()
	bridge, agent := harness.New(t).ACPBridge(goesOn(acpagent.Say("the rest")))
	asked := bridge.A2A().Send("paint it " + acpagent.Prompt(acpagent.Ask("Which colour?", "red", "green"))).Want(a2a.TaskStateInputRequired)
	crash(bridge)
	begin(bridge.A2A(), stalling, harness.InContext(asked.ContextID))
	bridge.A2A().Begin("green", harness.ReplyTo(asked))
	crash(bridge)

	equal(t, "the status", bridge.A2A().Await(asked.TaskID).Want(completed).StatusText(), "")
	told := prompts(agent)
	equal(t, "the prompts before", told[:len(told)-1], []string{"paint it", "dig", "go on"})
	if last := told[3]; !strings.Contains(last, "> Which colour?") || !strings.HasSuffix(last, "green") {
		t.Errorf("the reply's prompt is %q", last)
	}
}

func TestARunningTaskThatCannotGoOnFailsAndTheNextRuns(t *testing.T) {
	refuse := []acpagent.Step{acpagent.Fail(-32002, "no such session", nil)}
	for name, c := range map[string]struct {
		script         acpagent.Script
		shared, twice  bool
		reason, atTERM string
	}{
		"no way to restore": {script: acpagent.Script{NoResume: true, NoLoad: true}, reason: "could not be restored", atTERM: "shut down"},
		"a lost session":    {script: acpagent.Script{OnResume: refuse, OnLoad: refuse}, reason: "could not be restored"},
		"ACP_CWD":           {shared: true, reason: "ACP_CWD", atTERM: "shut down"},
		"a second time":     {script: goesOn(acpagent.Mark("again"), acpagent.Stall()), twice: true, reason: "once already", atTERM: "shut down"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			eachSignal(t, func(t *testing.T, stop func(*harness.Service)) {
				env, want := harness.Env{}, []string{"dig", "next"}
				if c.shared {
					env["ACP_CWD"] = t.TempDir()
				}
				bridge, agent := harness.New(t).ACPBridge(c.script, env)
				running := begin(bridge.A2A(), stalling)
				queued := bridge.A2A().Begin("next "+acpagent.Prompt(acpagent.Say("done")), harness.InContext(running.ContextID))
				if c.twice {
					crash(bridge)
					agent.AwaitMark("again")
					want = slices.Insert(want, 1, "go on")
				}
				stop(bridge)
				reason := c.reason
				if bridge.Wait() == 0 && c.atTERM != "" { // then the bridge knows in time, and hands over the files
					reason = c.atTERM
				}
				bridge.Restart()

				failed := bridge.A2A().Await(running.TaskID).Want(a2a.TaskStateFailed, reason)
				equal(t, "whether the status says that it had gone on", strings.Contains(failed.StatusText(), harness.WentOn), c.twice)
				next := bridge.A2A().Await(queued.TaskID).Want(completed)
				equal(t, "the saved output", failed.Answer(), "so far")
				equal(t, "the prompts", prompts(agent), want)
				if !c.shared {
					equal(t, "the files of both", append(filesOf(failed), filesOf(next)...), []string{"half.txt"})
				}
			})
		})
	}
}

func TestACancelThatAKillCutShortStillEndsTheTask(t *testing.T) {
	t.Parallel()
	bridge, agent := harness.New(t).ACPBridge(acpagent.Script{}, harness.Env{"ACP_CANCEL_GRACE_MS": "1h"})
	client := bridge.A2A()
	running := begin(client, "dig "+acpagent.Prompt(acpagent.IgnoreCancel(), acpagent.Say("so far"), acpagent.Stall()))
	ctx, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	go func() { _, _ = client.CancelTask(ctx, &a2a.CancelTaskRequest{ID: running.TaskID}) }()
	agent.Await(func(r acpagent.Record) bool { return len(r.Received("session/cancel")) > 0 })
	crash(bridge)

	equal(t, "the saved output", bridge.A2A().Await(running.TaskID).Want(a2a.TaskStateCanceled).Answer(), "so far")
	equal(t, "the prompts", prompts(agent), []string{"dig"})
}

func TestKeptTasksWaitForAnAgentThatIsNotReady(t *testing.T) {
	t.Parallel()
	script := goesOn(acpagent.Say("the rest"))
	bridge, agent := harness.New(t).ACPBridge(script)
	patient, broken := begin(bridge.A2A(), stalling), acpagent.Script{OnSpawn: []acpagent.Step{acpagent.Crash("no network yet")}}
	agent.Rewrite(broken)
	crash(bridge)
	waiting := bridge.A2A().Subscribe(patient.TaskID)
	waiting.Until("it says why it waits", func() bool { return strings.Contains(waiting.StatusText(), "not ready") })
	agent.Rewrite(script)
	waiting.Finish().Want(completed, harness.WentOn)

	late := begin(bridge.A2A(), stalling)
	agent.Rewrite(broken)
	bridge.Restart(harness.Env{"ACP_SILENCE_TIMEOUT_MS": "1"})
	bridge.A2A().Await(late.TaskID).Want(a2a.TaskStateFailed, "restarted while the task was running", "no network yet")
}

func TestThePatchOfATurnThatWentOnCoversAllOfIt(t *testing.T) {
	t.Parallel()
	f := harness.New(t)
	repo := filepath.Join(f.Dir, "repo")
	equal(t, "git's exit code", f.Run(harness.Need(t, "git"), nil, "init", "-q", repo).Code, 0)
	bridge, _ := f.ACPBridge(goesOn(acpagent.PutFile("rest.txt", "done"), acpagent.Say("the rest")), harness.Env{"ACP_REPO": repo})
	first := bridge.A2A().Send(acpagent.Prompt(acpagent.PutFile("first.txt", "done"), acpagent.Say("done"))).Want(completed)
	running := begin(bridge.A2A(), stalling, harness.InContext(first.ContextID))
	bridge.Restart()
	running.WantKept()

	ended := bridge.A2A().Await(running.TaskID).Want(completed, harness.WentOn)
	equal(t, "the patches", []string{ended.Artifact("turn.patch").Description, ended.Artifact("changes.patch").Description},
		[]string{"2 files changed, 2 insertions(+)", "3 files changed, 3 insertions(+)"})
}
