package acpagent_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/coder/acp-go-sdk"

	fake "github.com/ambassy/ambassy/fakes/acpagent"
)

func TestEchoesAndRecords(t *testing.T) {
	c, agent := start(t, fake.Script{})
	equal(t, "echo", c.ask("hello {{cwd}} \"x\""), "hello {{cwd}} \"x\"")
	equal(t, "placeholders", c.ask("second "+fake.Prompt(fake.Say("{{turn}}|{{prompt}}|{{history}}|{{env.COLOUR}}|{{mode}}|{{other}}"))),
		"2|second|hello {{cwd}} \"x\"|blue|default|{{other}}")

	r := record(t, agent)
	equal(t, "prompts", strings.Join(r.Prompts(), "/"), "hello {{cwd}} \"x\"/second")
	equal(t, "pids", fmt.Sprint(r.PIDs()), fmt.Sprint([]int{c.cmd.Process.Pid}))
	colour, _ := r.Starts()[0].Getenv("COLOUR")
	equal(t, "environment", colour, "blue")
	equal(t, "chunks", len(r.Sent("session/update")), 2)
}

func TestScriptedTurnsPlayInOrderAndTheLastRepeats(t *testing.T) {
	c, _ := start(t, fake.Script{Turns: [][]fake.Step{{fake.Say("one")}, {fake.Repeat(2, fake.Say("two"))}}})
	equal(t, "answers", c.ask("a")+c.ask("b")+c.ask("c"), "onetwotwotwotwo")
}

func TestUpdatesHaveTheShapesOfTheProtocol(t *testing.T) {
	c, _ := start(t, fake.Script{})
	response, err := c.prompt(fake.Prompt(
		fake.Think("hm"), fake.SayIn("m1", "hi"), fake.Plan(fake.PlanEntry{Content: "look"}),
		fake.ToolCall(fake.EditTool("t1", "a.txt", "x")), fake.ToolStatus("t1", "completed"),
		fake.UsageUpdate(10, 100, 0.5), fake.SwitchMode("auto"), fake.Flood(3),
		fake.Usage(fake.Tokens{Input: 7, Output: 2}), fake.Stop("max_tokens"),
	))
	check(t, err)
	u := c.take()
	equal(t, "updates", len(u), 10)
	equal(t, "thought", u[0].AgentThoughtChunk.Content.Text.Text, "hm")
	equal(t, "message id", *u[1].AgentMessageChunk.MessageId, "m1")
	equal(t, "plan", u[2].Plan.Entries[0].Status, "pending")
	equal(t, "location", u[3].ToolCall.Locations[0].Path, c.cwd+"/a.txt")
	equal(t, "diff", u[3].ToolCall.Content[0].Diff.NewText, "x")
	equal(t, "tool update", u[4].ToolCallUpdate.ToolCallId, "t1")
	equal(t, "cost", u[5].UsageUpdate.Cost.Amount, 0.5)
	equal(t, "mode", u[6].CurrentModeUpdate.CurrentModeId, "auto")
	equal(t, "flood", u[9].AgentMessageChunk.Content.Text.Text, "2\n")
	equal(t, "stop reason", response.StopReason, "max_tokens")
	equal(t, "usage", response.Usage.TotalTokens, 9)
}

// An agent left in its first mode must approve itself, or a test could not tell
// that a client forgot to set the mode.
func TestAsksOnlyInTheLastMode(t *testing.T) {
	agent := fake.New(t, fake.Script{})
	c := spawn(t, agent.Argv())
	equal(t, "first mode", c.newSession().Modes.CurrentModeId, "auto")
	step := fake.Permission(fake.ShellTool("t", "ls")).Then(fake.Say("yes {{answer}}")).Else(fake.Say("no {{answer}}"))
	equal(t, "in auto", c.play(step), "yes unasked")

	check(t, c.call("session/set_mode", object{"modeId": "default"}, nil))
	for option, want := range map[string]string{"allow-once": "yes allow-once", "reject": "no reject", "invented": "no invented"} {
		c.answerWith(func(_ string, params json.RawMessage) any {
			var request acp.RequestPermissionRequest
			if err := json.Unmarshal(params, &request); err != nil || request.SessionId != c.session || len(request.Options) != 3 {
				t.Errorf("request %s: %v", params, err)
			}
			return object{"outcome": object{"outcome": "selected", "optionId": option}}
		})
		equal(t, option, c.play(step), want)
	}
	equal(t, "recorded answers", len(record(t, agent).Answers("session/request_permission")), 3)
}

func TestQuestionEchoesItsAnswer(t *testing.T) {
	c, _ := start(t, fake.Script{})
	for reply, want := range map[string]string{
		`{"action":"accept","content":{"answer":"red"}}`: "red",
		`{"action":"accept","content":{"n":1,"b":true}}`: `{"b":true,"n":1}`,
		`{"action":"decline"}`:                           "decline",
	} {
		c.answerWith(func(_ string, params json.RawMessage) any {
			var request acp.CreateElicitationRequest
			if err := json.Unmarshal(params, &request); err != nil || request.Form == nil || request.Form.Session.SessionId != c.session {
				t.Errorf("request %s: %v", params, err)
			}
			return json.RawMessage(reply)
		})
		equal(t, reply, c.play(fake.Ask("Which?", "red", "green")), want)
	}
}

// The client answers the wait only after the kill, so this hangs unless both are in flight together.
func TestTerminalCallsUseTheReturnedIDAndRunInParallel(t *testing.T) {
	c, agent := start(t, fake.Script{})
	killed, polls := make(chan struct{}), make(chan string, 2)
	polls <- "RE"
	polls <- "READY"
	c.answerWith(func(method string, _ json.RawMessage) any {
		switch method {
		case "terminal/create":
			return object{"terminalId": "term-7"}
		case "terminal/output":
			return object{"output": <-polls, "truncated": false}
		case "terminal/wait_for_exit":
			<-killed
			return object{"signal": "SIGKILL"}
		case "terminal/kill":
			close(killed)
		}
		return object{}
	})
	got := c.play(fake.ShellTerminal("sleep 9"), fake.AwaitOutput("READY"),
		fake.Parallel(fake.Steps(fake.WaitForTerminal(), fake.SayResult()), fake.KillTerminal()), fake.ReleaseTerminal())
	equal(t, "answer", got, `{"signal":"SIGKILL"}`+"\n")
	var release acp.ReleaseTerminalRequest
	check(t, record(t, agent).Sent("terminal/release")[0].Decode(&release))
	equal(t, "released", release.TerminalId, "term-7")
}

func TestRefusedCallIsSaidAsAnError(t *testing.T) {
	c, _ := start(t, fake.Script{})
	got := c.play(fake.ReadLines("a.txt", 2, 1).Then(fake.Say("read")).Else(fake.SayResult()))
	if !strings.HasPrefix(got, `error {"code":-32601`) {
		t.Fatalf("said %q", got)
	}
}

func TestWorksOnFilesAndCommandsItself(t *testing.T) {
	c, _ := start(t, fake.Script{})
	got := c.play(fake.PutFile("sub/a.txt", "one"), fake.PutBytes("b.bin", []byte{0, 0xff}),
		fake.Shell("cat sub/a.txt; exit 3").Else(fake.SayResult()), fake.GetFile("sub/a.txt"), fake.SayResult())
	equal(t, "answer", got, "oneerror exit status 3\none\n")
	data, err := os.ReadFile(filepath.Join(c.cwd, "b.bin"))
	check(t, err)
	equal(t, "bytes", string(data), "\x00\xff")
}

func TestCancel(t *testing.T) {
	for name, test := range map[string]struct {
		steps []fake.Step
		want  string
	}{
		"obeyed":   {[]fake.Step{fake.Stall(), fake.Say("never")}, "cancelled "},
		"answered": {[]fake.Step{fake.Wait("after"), fake.WaitForCancel(), fake.Say("bye")}, "end_turn bye"},
		"ignored":  {[]fake.Step{fake.Wait("after"), fake.Say("on"), fake.IgnoreCancel()}, "end_turn on"},
	} {
		t.Run(name, func(t *testing.T) {
			c, agent := start(t, fake.Script{})
			var wg sync.WaitGroup
			defer wg.Wait()
			wg.Go(func() {
				_, running := agent.AwaitMark(c.ctx, "running")
				sent := c.conn.SendNotification(c.ctx, "session/cancel", object{"sessionId": c.session})
				// A request sent after the cancel is answered after the cancel has been seen.
				seen := c.call("initialize", object{}, nil)
				if err := errors.Join(running, sent, seen, agent.Open("after")); err != nil {
					t.Error(err)
				}
			})
			response, err := c.prompt(fake.Prompt(fake.Mark("running"), fake.Steps(test.steps...)))
			check(t, err)
			equal(t, "ending", fmt.Sprint(response.StopReason, " ", c.said()), test.want)
		})
	}
}

func TestErrorKeepsItsCodeAndData(t *testing.T) {
	c, _ := start(t, fake.Script{})
	_, err := c.prompt(fake.Prompt(fake.Fail(-32603, "outage", `{"errorKind":"rate_limit"}`)))
	var failure *acp.RequestError
	if !errors.As(err, &failure) {
		t.Fatalf("got %v", err)
	}
	equal(t, "error", fmt.Sprint(failure.Code, " ", failure.Message, " ", string(failure.Data)), `-32603 outage {"errorKind":"rate_limit"}`)
	equal(t, "next turn", c.ask("still here"), "still here")
}

// A mistyped step that was echoed or skipped would let a test pass without testing.
func TestMistypedStepsAreRefused(t *testing.T) {
	c, _ := start(t, fake.Script{})
	for steps, want := range map[string]string{`[{"do":"sing"}]`: "sing", `[{"do":"say","txt":"a"}]`: "txt", `[{"do":"run"}]`: "argv"} {
		if _, err := c.prompt("@steps" + steps); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v", steps, err)
		}
	}
}
