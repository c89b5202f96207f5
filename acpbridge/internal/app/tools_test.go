package app

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/ambassy/ambassy/acpbridge/internal/core/translate"
	fake "github.com/ambassy/ambassy/fakes/acpagent"
)

// wantResults plays each step, and requires a phrase in what the bridge answered to it.
func (f *fixture) wantResults(pairs ...any) *task {
	f.t.Helper()
	var steps []fake.Step
	for i := 0; i < len(pairs); i += 2 {
		steps = append(steps, pairs[i].(fake.Step), fake.SayResult())
	}
	k := f.send("c", steps...).want(done)
	lines := strings.Split(strings.TrimSpace(k.answer()), "\n")
	if len(lines) != len(pairs)/2 {
		f.t.Fatalf("the answer is %q", k.answer())
	}
	for i, line := range lines {
		if want := pairs[2*i+1].(string); !strings.Contains(line, want) {
			f.t.Errorf("step %d gave %s, want %s", i+1, line, want)
		}
	}
	return k
}

func TestFilesAreServedInsideTheWorkspaceOnly(t *testing.T) {
	f := start(t, fake.Script{}, "ACP_MAX_FILE_BYTES=20")
	outside := filepath.Join(f.dir, "secret")
	f.must(os.WriteFile(outside, []byte("kept"), 0o600))
	f.send("c", fake.Shell("mkfifo fifo && ln -s "+f.dir+" out && ln -s .git sneaky && seq 100 >large")).want(done)

	k := f.wantResults(
		fake.WriteFile("src/a.txt", "1\n2\n3\n"), "{}",
		fake.ReadLines("src/a.txt", 2, 1), `{"content":"2\n"}`,
		fake.ReadFile("missing"), "-32002",
		fake.ReadFile("fifo"), "not a regular file",
		fake.ReadFile("large"), "ACP_MAX_FILE_BYTES",
		fake.ReadFile(outside), "outside the workspace",
		fake.WriteFile("out/secret", "changed"), "outside the workspace",
		fake.WriteFile("sneaky/hooks/pre-commit", "x"), "refused",
	)
	if content, _ := os.ReadFile(outside); string(content) != "kept" || len(k.summary().Refusals) != 3 || len(f.log("fs.denied")) != 5 {
		t.Errorf("the outside file holds %q; refusals %+v; logged %+v", content, k.summary().Refusals, f.log("fs.denied"))
	}
}

func TestATerminalFromCreateToRelease(t *testing.T) {
	f := start(t, fake.Script{})
	f.wantResults(
		fake.Steps(fake.PutFile("sub/x", ""), fake.CreateTerminal(fake.Terminal{
			Command: "sh", Args: []string{"-c", `echo "$WORD ${PWD##*/}" >&2; exit 3`}, Env: map[string]string{"WORD": "in"}, Cwd: "{{cwd}}/sub",
		})), "term-1",
		fake.WaitForTerminal(), `{"exitCode":3}`,
		fake.TerminalOutput(), `"output":"in sub\n"`,
		fake.ReleaseTerminal(), "{}",
		fake.TerminalOutput(), "no such terminal",
		fake.KillTerminal(), "no such terminal",
		fake.WaitForTerminal(), "no such terminal",
		fake.ReleaseTerminal(), "no such terminal",

		fake.Steps(fake.CreateTerminal(fake.Terminal{Command: "printf 日本語", OutputByteLimit: 7}), fake.WaitForTerminal(), fake.TerminalOutput()),
		`"output":"本語","truncated":true`,
		fake.CreateTerminal(fake.Terminal{Command: "pwd", Cwd: f.dir}), "outside the workspace",
		fake.CreateTerminal(fake.Terminal{Command: "no-such-program", Args: []string{"x"}}), "not found",
	)
}

func TestTerminalsAndTheirOutputAreBounded(t *testing.T) {
	start(t, fake.Script{}).wantResults(
		fake.Steps(fake.CreateTerminal(fake.Terminal{Command: "seq 200000", OutputByteLimit: 1 << 30}), fake.WaitForTerminal(), fake.TerminalOutput()),
		`200000\n","truncated":true`,
		fake.Repeat(31, fake.ShellTerminal("true")), "term-32",
		fake.ShellTerminal("true"), "release one first",
		fake.Request("terminal/release", `{"terminalId":"term-1"}`), "{}",
		fake.ShellTerminal("true"), "term-33",
	)
}

func TestATerminalHasTheRightsOfAShellCommand(t *testing.T) {
	f := start(t, fake.Script{}, "ACP_ALLOW_EXECUTE=false", "ACP_ALLOW_COMMANDS=echo")
	f.wantResults(
		fake.CreateTerminal(fake.Terminal{Command: "echo", Args: []string{"a; b"}}), "term-1",
		fake.CreateTerminal(fake.Terminal{Command: "echo a; touch b"}), "refused",
	).want(done, "Permission was refused", "touch b")
}

func TestReleaseCancelAndReapingEachEndATerminalThatIgnoresSIGTERM(t *testing.T) {
	for name, c := range map[string]struct {
		then fake.Step
		end  func(*task)
	}{
		"release": {fake.Steps(fake.ReleaseTerminal(), fake.Say("released"), fake.Stall()), func(k *task) { k.until("released") }},
		"cancel":  {fake.Stall(), func(k *task) { k.cancel().want(canceled) }},
		"reaping": {fake.Say(""), func(k *task) { k.want(done).fixture.awaitLog("terminal.create", 1) }},
	} {
		t.Run(name, func(t *testing.T) {
			idle := map[bool]string{true: "50", false: "1h"}[name == "reaping"]
			f := start(t, fake.Script{}, "ACP_FORCE_KILL_AFTER_MS=200", "ACP_IDLE_TIMEOUT_MS="+idle)
			k := f.send("c", fake.ShellTerminal(`trap '' TERM; sleep 600 & echo $$ $! >pids; echo READY; wait`), fake.AwaitOutput("READY"),
				fake.GetFile("pids"), fake.Say("{{result}} noted"), c.then).until("noted")
			var pids []int
			for _, field := range strings.Fields(k.answer())[:2] {
				pid, err := strconv.Atoi(field)
				f.must(err)
				pids = append(pids, pid)
			}
			if c.end(k); name == "reaping" {
				f.awaitGone(pids...)
			}
			f.wantGone(pids...)
		})
	}
}

func TestAStepHasTheExitCodeOfItsTerminalAndNoSecret(t *testing.T) {
	f := start(t, fake.Script{}, "ACP_PASS_ENV=GORACE,GOCOVERDIR,DEPLOY_TOKEN", "DEPLOY_TOKEN=opensesame")
	got := f.send("c", fake.ShellTerminal("exit 3"),
		fake.Update(`{"sessionUpdate":"tool_call","toolCallId":"a","kind":"execute","title":"deploy {{env.DEPLOY_TOKEN}}",
			"content":[{"type":"terminal","terminalId":"{{terminal}}"}]}`),
		fake.WaitForTerminal(), fake.ReleaseTerminal(), fake.ToolStatus("a", "completed"),
		fake.Update(`{"sessionUpdate":"usage_update","used":30,"size":200}`),
	).want(done).stored().summary()
	if len(got.Steps) != 1 || got.Context != (translate.Context{UsedTokens: 30, SizeTokens: 200}) {
		t.Fatalf("the summary is %+v", got)
	}
	if step := got.Steps[0]; step.Title != "deploy ***" || step.Status != translate.StepFailed || step.ExitCode == nil || *step.ExitCode != 3 {
		t.Errorf("the step is %+v", step)
	}
}
