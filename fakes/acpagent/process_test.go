//go:build unix

package acpagent_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/coder/acp-go-sdk"

	fake "github.com/ambassy/ambassy/fakes/acpagent"
)

func failsWith(t *testing.T, err error, code int) {
	t.Helper()
	if failure, ok := errors.AsType[*acp.RequestError](err); !ok || failure.Code != code {
		t.Fatalf("got %v, want the error %d", err, code)
	}
}

func TestOnlyTheFirstStartsFail(t *testing.T) {
	agent := fake.New(t, fake.Script{
		OnSpawn:      []fake.Step{fake.FirstStarts(1, fake.Crash("start {{start}} broke"))},
		OnInitialize: []fake.Step{fake.AfterStarts(2, fake.Fail(-32603, "worn out", nil))},
	})
	first := spawn(t, agent.Argv())
	equal(t, "exit code", first.wait(), 1)
	equal(t, "stderr", first.stderr.String(), "start 1 broke\n")
	spawn(t, agent.Argv()).newSession()
	failsWith(t, spawn(t, agent.Argv()).call("initialize", object{}, nil), -32603)

	check(t, agent.Rewrite(fake.Script{}))
	spawn(t, agent.Argv()).newSession()
}

func TestSimultaneousStartsGetTheirOwnNumbers(t *testing.T) {
	agent := fake.New(t, fake.Script{OnSpawn: []fake.Step{fake.Exit(0)}})
	var clients []*client
	for range 8 {
		clients = append(clients, spawn(t, agent.Argv()))
	}
	for _, c := range clients {
		c.wait()
	}
	var numbers []int
	for _, entry := range record(t, agent).Starts() {
		numbers = append(numbers, entry.Start)
	}
	slices.Sort(numbers)
	equal(t, "starts", fmt.Sprint(numbers), "[1 2 3 4 5 6 7 8]")
}

func TestHandshakeFollowsTheScript(t *testing.T) {
	c := spawn(t, fake.New(t, fake.Script{
		Name: "other", ProtocolVersion: 7, NoResume: true, NoLoad: true, NoImages: true, AuthMethod: "api-key",
		Modes: []string{"agent", "read-only"}, ModeAsOption: true, Models: []string{"small", "large"},
	}).Argv())
	var hello acp.InitializeResponse
	check(t, c.call("initialize", object{}, &hello))
	able := hello.AgentCapabilities
	equal(t, "handshake", fmt.Sprintln(hello.AgentInfo.Name, hello.ProtocolVersion, len(hello.AuthMethods),
		able.LoadSession, able.PromptCapabilities.Image, able.SessionCapabilities.Resume != nil), "other 7 1 false false false\n")
	failsWith(t, c.call("session/resume", c.sessionParams(), nil), -32601)

	failsWith(t, c.call("session/new", c.sessionParams(), nil), -32000)
	check(t, c.call("authenticate", object{"methodId": "api-key"}, nil))
	if session := c.newSession(); session.Modes != nil || len(session.ConfigOptions) != 2 {
		t.Fatalf("session: %+v", session)
	}
	failsWith(t, c.call("session/set_mode", object{"modeId": "read-only"}, nil), -32601)
	failsWith(t, c.call("session/set_config_option", object{"configId": "mode", "value": "wild"}, nil), -32602)
	check(t, c.call("session/set_config_option", object{"configId": "mode", "value": "read-only"}, &acp.SetSessionConfigOptionResponse{}))
	check(t, c.call("session/set_config_option", object{"configId": "model", "value": "large"}, nil))
	equal(t, "chosen", c.play(fake.Say("{{mode}} {{model}}")), "read-only large")
}

func TestReplyReplacesTheUsualAnswer(t *testing.T) {
	c, _ := start(t, fake.Script{OnSetMode: []fake.Step{fake.Reply(`{}`)}})
	equal(t, "mode", c.play(fake.Say("{{mode}}")), "auto")
}

func TestSessionsAreRestoredByAnotherProcess(t *testing.T) {
	first, agent := start(t, fake.Script{})
	restored := func(method string) (*client, error) {
		c := spawn(t, agent.Argv())
		c.session = first.session
		return c, c.call(method, c.sessionParams(), nil)
	}
	_, err := restored("session/resume")
	failsWith(t, err, -32002) // never prompted

	first.ask("blue")
	loaded, err := restored("session/load")
	check(t, err)
	replay := loaded.take()
	equal(t, "replay", replay[0].UserMessageChunk.Content.Text.Text+" "+replay[1].AgentMessageChunk.Content.Text.Text, "blue blue")

	resumed, err := restored("session/resume")
	check(t, err)
	equal(t, "memory and mode", resumed.play(fake.Say("{{history}} {{turn}} {{mode}}")), "blue 2 auto")
}

func TestWorksWhereItCannotKeepARecord(t *testing.T) {
	agent := fake.New(t, fake.Script{Turns: [][]fake.Step{{fake.Say("it's fine")}}})
	check(t, os.RemoveAll(agent.Dir))
	check(t, os.WriteFile(agent.Dir, nil, 0o600))
	c := spawn(t, []string{"/bin/sh", "-c", "exec " + agent.InlineCommand()})
	c.newSession()
	equal(t, "answer", c.ask("hello"), "it's fine")
}

// SIGKILL can end a write part way, and the next process appends to what is left.
func TestRecordOutlivesAnEntryThatAKillCutShort(t *testing.T) {
	agent := fake.New(t, fake.Script{OnSpawn: []fake.Step{fake.Exit(0)}})
	cut := `{"time":"2026-01-01T00:00:00Z","kind":"in","params":{"time":"noon"}`
	check(t, os.WriteFile(filepath.Join(agent.Dir, "record.jsonl"), []byte(cut), 0o600))
	spawn(t, agent.Argv()).wait()
	r := record(t, agent)
	equal(t, "entries and starts", fmt.Sprint(len(r), len(r.Starts())), "2 1")
}

func TestBadScriptExitsWith2(t *testing.T) {
	c := spawn(t, append(fake.New(t, fake.Script{}).Argv()[:2], "-json", `{"onSpwan":[]}`))
	if code := c.wait(); code != 2 || !strings.Contains(c.stderr.String(), "onSpwan") {
		t.Fatalf("exit code %d: %s", code, &c.stderr)
	}
}

func TestIgnoresShutdownOnlyWhenTold(t *testing.T) {
	polite, _ := start(t, fake.Script{})
	check(t, polite.stdin.Close())
	equal(t, "exit code at the end of input", polite.wait(), 0)

	c, agent := start(t, fake.Script{OnSpawn: []fake.Step{fake.IgnoreShutdown()}})
	check(t, c.stdin.Close())
	_, err := agent.AwaitMark(c.ctx, "ignored the end of input")
	check(t, err)
	check(t, c.cmd.Process.Signal(syscall.SIGTERM))
	_, err = agent.AwaitMark(c.ctx, "ignored SIGTERM")
	check(t, err)
}

func TestChildOutlivesTheAgentAndSIGTERM(t *testing.T) {
	for _, orphan := range []bool{false, true} {
		c, agent := start(t, fake.Script{})
		pid, err := strconv.Atoi(c.play(fake.Spawn(fake.Child{OwnSession: true, IgnoreTERM: true, Orphan: orphan}), fake.Say("{{child}}")))
		check(t, err)
		t.Cleanup(func() { _ = syscall.Kill(pid, syscall.SIGKILL) })
		equal(t, "recorded", record(t, agent).PIDs()[1], pid)
		check(t, syscall.Kill(pid, syscall.SIGTERM))
		check(t, c.stdin.Close())
		c.wait()
		group, err := syscall.Getpgid(pid)
		check(t, err)
		if group == syscall.Getpgrp() {
			t.Error("the child is in our process group")
		}
		// A zombie has a group too, so this asks for the state where it can be had.
		if stat, err := os.ReadFile(filepath.Join("/proc", strconv.Itoa(pid), "stat")); err == nil && strings.Contains(string(stat), ") Z ") {
			t.Error("the child died")
		}
	}
}

// raw starts an agent that plays steps at spawn, and gives its bare pipes.
func raw(t *testing.T, steps ...fake.Step) (stdin *os.File, stdout *bufio.Reader, agent *fake.Agent) {
	agent = fake.New(t, fake.Script{OnSpawn: steps})
	cmd := exec.CommandContext(t.Context(), agent.Argv()[0], agent.Argv()[1:]...)
	in, stdin, err := os.Pipe()
	check(t, err)
	defer in.Close()
	cmd.Stdin = in
	out, err := cmd.StdoutPipe()
	check(t, err)
	check(t, cmd.Start())
	t.Cleanup(func() { _, _ = cmd.Wait(), stdin.Close() })
	return stdin, bufio.NewReader(out), agent
}

func TestMisbehavesOnStdout(t *testing.T) {
	_, stdout, _ := raw(t, fake.Junk("not JSON"), fake.Oversize(11<<20), fake.Flood(100_000), fake.Notify("_odd", `[1]`), fake.CloseStdout())
	all, err := io.ReadAll(stdout)
	check(t, err)
	lines := strings.Split(string(all), "\n")
	equal(t, "lines", len(lines), 100_004)
	equal(t, "junk", lines[0], "not JSON")
	equal(t, "oversized text", strings.Contains(lines[1], `"`+strings.Repeat("x", 11<<20)+`"`), true)
	for i, line := range lines[2:100_002] {
		if !strings.HasSuffix(line, `"text":"`+strconv.Itoa(i)+`\n"}}}}`) {
			t.Fatalf("chunk %d is %s", i, line)
		}
	}
	equal(t, "notification", lines[100_002], `{"jsonrpc":"2.0","method":"_odd","params":[1]}`)
}

// A write that must block is shown by a deadline that runs out: a slow machine cannot make this fail.
func TestDeafAgentLetsItsInputFillUp(t *testing.T) {
	stdin, stdout, agent := raw(t, fake.StopReading(), fake.Junk("deaf"))
	_, err := stdout.ReadString('\n')
	check(t, err)
	check(t, stdin.SetWriteDeadline(time.Now().Add(300*time.Millisecond)))
	if _, err := stdin.WriteString(strings.Repeat(`{"method":"ping"}`+"\n", 20_000)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("the write gave %v", err)
	}
	equal(t, "messages seen", len(record(t, agent).Received("ping")), 0)
}

func TestStepsGoOnAfterTheResponse(t *testing.T) {
	c, agent := start(t, fake.Script{})
	equal(t, "in the turn", c.play(fake.Say("now"), fake.Proceed(), fake.Wait("later"), fake.Say("late"), fake.Request("_seen", nil), fake.Mark("said")), "now")
	check(t, agent.Open("later"))
	_, err := agent.AwaitMark(c.ctx, "said")
	check(t, err)
	equal(t, "after it", c.said(), "late")

	equal(t, "first", c.play(fake.Background(fake.Wait("end"), fake.Exit(3)), fake.Say("done")), "done")
	check(t, agent.Open("end"))
	equal(t, "exit code", c.wait(), 3)
}
