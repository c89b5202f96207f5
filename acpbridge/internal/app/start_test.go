package app

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	fake "github.com/ambassy/ambassy/fakes/acpagent"
	"github.com/ambassy/ambassy/shared/parts"
)

func TestAHundredFirstMessagesShareOneProcessAndSession(t *testing.T) {
	f := start(t, fake.Script{}, "ACP_MAX_QUEUED=100")
	var callers sync.WaitGroup
	for range 100 {
		callers.Go(func() {
			message := a2a.NewMessageForTask(a2a.MessageRoleUser, a2a.TaskInfo{ContextID: "c"}, parts.Text("hello"))
			result, err := f.client.SendMessage(f.ctx, &a2a.SendMessageRequest{Message: message})
			if task, ok := result.(*a2a.Task); !ok || task.Status.State != done {
				t.Errorf("got %+v, %v", result, err)
			}
		})
	}
	callers.Wait()
	const probe = 1
	record := f.record()
	if starts, sessions := len(record.Starts())-probe, len(record.Received("session/new"))-probe; starts != 1 || sessions != 1 {
		t.Errorf("%d processes and %d sessions", starts, sessions)
	}
}

func TestAFailedStartSaysWhyLeavesNothingAndCanBeTriedAgain(t *testing.T) {
	trouble := func(step fake.Step) []fake.Step {
		return []fake.Step{fake.Spawn(fake.Child{OwnSession: true, IgnoreTERM: true}), fake.Stderr("last words"), step}
	}
	const timeout = "ACP_STARTUP_TIMEOUT_MS"
	for name, c := range map[string]struct {
		script fake.Script
		want   []string
	}{
		"exit at spawn":           {fake.Script{OnSpawn: trouble(fake.Exit(3))}, []string{"exit code 3", "last words"}},
		"silence at spawn":        {fake.Script{OnSpawn: trouble(fake.Stall())}, []string{"initialize", timeout, "last words"}},
		"error at initialize":     {fake.Script{OnInitialize: trouble(fake.Fail(-32603, "no config", nil))}, []string{"initialize", "no config", "last words"}},
		"crash at session/new":    {fake.Script{OnNewSession: trouble(fake.Exit(1))}, []string{"session/new", "exit code 1", "last words"}},
		"silence at session/new":  {fake.Script{OnNewSession: trouble(fake.Stall())}, []string{"session/new", timeout, "last words"}},
		"error at mode selection": {fake.Script{OnSetMode: trouble(fake.Fail(-32602, "never", nil))}, []string{"mode selection", "never", "last words"}},
		"silence at the mode":     {fake.Script{OnSetMode: trouble(fake.Stall())}, []string{"mode selection", timeout, "last words"}},
		"no asking mode":          {fake.Script{Modes: []string{"yolo"}}, []string{`asking mode "default"`, "yolo"}},
		"another protocol":        {fake.Script{ProtocolVersion: 7}, []string{"unsupported ACP protocol version 7"}},
		"not logged in":           {fake.Script{OnNewSession: []fake.Step{fake.AuthRequired()}}, []string{"not logged in"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			limit := "1m"
			if strings.HasPrefix(name, "silence") {
				limit = "4s"
			}
			f := start(t, fake.Script{}, timeout+"="+limit)
			f.must(f.agent.Rewrite(c.script))
			f.sendText("c", "hello").want(failed, c.want...)
			record := f.record()
			f.wantGone(record.Where(func(e fake.Entry) bool { return e.Start == 2 }).PIDs()...)
			if len(record.Prompts()) > 0 {
				t.Error("the agent was prompted")
			}
			if status, _ := f.get("readyz"); status != http.StatusServiceUnavailable {
				t.Errorf("/readyz gave %d after a failed start", status)
			}

			f.must(f.agent.Rewrite(fake.Script{}))
			f.eventually("the bridge is ready again, with no traffic", func() bool { status, _ := f.get("readyz"); return status == http.StatusOK })
			f.say("c", "fine").wantSession("new")
			f.eventually("only that conversation has a workspace", func() bool { return len(f.workspaces()) == 1 })
		})
	}
}

func TestAnAdapterThatCannotBeSpawnedFailsTheTask(t *testing.T) {
	link := filepath.Join(t.TempDir(), "agent")
	agent := fake.New(t, fake.Script{})
	if err := os.Symlink(agent.Argv()[0], link); err != nil {
		t.Fatal(err)
	}
	f := start(t, fake.Script{}, "ACP_COMMAND="+strings.Replace(agent.Command(), agent.Argv()[0], link, 1))
	f.must(os.Remove(link))
	f.sendText("c", "hello").want(failed, "could not be started", link)
}

func TestTheModeAndModelAreSetBeforeAnyPrompt(t *testing.T) {
	for name, script := range map[string]fake.Script{
		"as modes":     {Models: []string{"small", "large"}},
		"as an option": {Models: []string{"small", "large"}, ModeAsOption: true},
	} {
		t.Run(name, func(t *testing.T) {
			start(t, script, "ACP_MODEL=large").say("c", "{{mode}} {{model}}").wantAnswer("default large")
		})
	}
}

func TestAnIdleAdapterIsReapedWithAllItsDescendantsAndItsSessionRestored(t *testing.T) {
	for name, c := range map[string]struct {
		script  fake.Script
		session string
	}{
		"by resume":                {fake.Script{}, "resumed"},
		"by load, without replay":  {fake.Script{NoResume: true}, "resumed"},
		"by load when resume errs": {fake.Script{OnResume: []fake.Step{fake.Fail(-32603, "no", nil)}}, "resumed"},
		"not at all":               {fake.Script{NoResume: true, NoLoad: true}, "restarted"},
		"not once it is gone":      {fake.Script{NoLoad: true, OnResume: []fake.Step{fake.Fail(-32002, "no", nil)}}, "restarted"},
		"after one error":          {fake.Script{NoLoad: true, OnResume: []fake.Step{fake.FirstStarts(3, fake.Fail(-32603, "busy", nil))}}, "resumed"},
		"after one crash":          {fake.Script{OnResume: []fake.Step{fake.FirstStarts(3, fake.Crash("busy"))}}, "resumed"},
		"not after crashes":        {fake.Script{OnResume: []fake.Step{fake.Crash("bad history")}}, "restarted"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := start(t, c.script, "ACP_IDLE_TIMEOUT_MS=50", "ACP_FORCE_KILL_AFTER_MS=100")
			first := f.sendText("c", "remember me"+fake.Prompt(
				fake.IgnoreShutdown(), fake.Spawn(fake.Child{OwnSession: true, IgnoreTERM: true}), fake.Spawn(fake.Child{Orphan: true, OwnSession: true}),
				fake.Say("{{cwd}}"))).want(done)
			f.awaitGone(f.record().PIDs()...)

			second := f.send("c", fake.Say("{{cwd}} {{mode}} [{{history}}]")).want(done).wantSession(c.session)
			if c.session == "resumed" {
				second.wantAnswer(first.answer() + " default [remember me]")
			} else {
				second.want(done, "lost its memory").wantAnswer(first.answer() + " default []")
			}
		})
	}
}

// The third adapter makes a new session and exits before its prompt. The fourth
// restores that session, which remembers nothing.
func TestLostMemoryIsToldEvenIfTheEmptySessionIsThenRestored(t *testing.T) {
	third := func(steps ...fake.Step) fake.Step { return fake.AfterStarts(2, fake.FirstStarts(3, steps...)) }
	keepSession := fake.PutFile("{{dir}}/sessions/{{session}}.jsonl", "") // the agent keeps none that was never prompted
	f := start(t, fake.Script{
		NoLoad:    true,
		OnResume:  []fake.Step{third(fake.Fail(-32002, "no", nil))},
		OnSetMode: []fake.Step{third(keepSession, fake.Proceed(), fake.Exit(1))},
	})
	f.send("c", fake.Exit(1)).want(failed)
	// Saving the attachment gives the bridge time to see the exit.
	k := (&task{fixture: f, info: a2a.TaskInfo{ContextID: "c"}}).reply(parts.Text("go on"), parts.File("large.bin", "application/octet-stream", make([]byte, 7<<20)))
	for k.read() {
	}
	if k.wantSession("restarted"); !strings.Contains(k.text(), "lost its memory") {
		t.Errorf("the task is %s (%s)", k.status.State, k.text())
	}
}

func TestAnAdapterInATurnIsNotReaped(t *testing.T) {
	f := start(t, fake.Script{}, "ACP_IDLE_TIMEOUT_MS=1")
	running := f.send("running", fake.Mark("running"), fake.Wait("go"), fake.Say("finished"))
	asking := f.send("asking", fake.Mark("asking"), fake.Ask("Which?", "a", "b")).want(parked)
	// Another conversation's adapter comes and is reaped, so the idle time has passed.
	f.send("idle", fake.Mark("idle")).want(done)
	f.awaitGone(f.mark("idle"))

	if !alive(f.mark("running")) || !alive(f.mark("asking")) {
		t.Fatal("an adapter with a turn in flight was stopped")
	}
	f.open("go")
	running.want(done).wantAnswer("finished")
	asking.reply(parts.Text("b")).want(done).wantAnswer("b")
}

func TestAnEmptyMessageParksWithoutAnAdapter(t *testing.T) {
	f := start(t, fake.Script{})
	k := f.sendText("c", " \n").want(parked).reply(parts.Text("")).want(parked)
	if starts := len(f.record().Starts()); starts != 1 || len(f.workspaces()) > 1 {
		t.Errorf("%d starts, the probe included", starts)
	}
	k.reply(parts.Text("now")).want(done).wantAnswer("now")
}
