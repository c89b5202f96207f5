package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/e2e/internal/show"
)

const request = "Write a greeting script and put it on my PATH."

type demo struct {
	*show.Screen
	fixture     *harness.Fixture
	agent       *harness.Agent
	bridge, tap *harness.Service
	client      *harness.MCP
	// first is the first call's result. Its ids lead to the task and the conversation.
	first *harness.ToolResult
}

func (d *demo) profile() string { return filepath.Join(d.fixture.Home, ".profile") }

func (d *demo) start() {
	d.Title("1. Three services start on loopback, in a temporary home")
	d.bridge, d.agent = d.fixture.ACPBridge(script(d.profile(), d.Delay))
	// Readiness takes a trial session, which must not be mistaken for the conversation's.
	d.bridge.AwaitReady()
	d.tap = d.fixture.Wiretap(d.bridge.URL)
	front := d.fixture.MCPBridge(d.tap.URL)
	for _, p := range []*harness.Service{d.bridge, d.tap, front} {
		d.Note(fmt.Sprintf("%-10s %s", p.Name, p.URL))
	}
	d.client = front.MCP()
}

// call makes an MCP call, and shows it with its progress and its result.
func (d *demo) call(tool, summary string, args harness.Args) *harness.ToolResult {
	d.Sent(tool + " " + summary)
	result := d.client.Watch(tool, args, func(message string) {
		// The first notification holds the ids, which are of no use to a spectator.
		if !strings.Contains(message, "taskId: ") {
			d.Progress(message)
		}
	})
	lines := []string{fmt.Sprintf("%s (%s)", strings.TrimPrefix(result.State, "TASK_STATE_"), result.Outcome)}
	for _, text := range []string{result.StatusText, result.Artifact("acp-answer").Text} {
		if text != "" && !d.JustShown(text) {
			lines = append(lines, text)
		}
	}
	d.Received(strings.Join(lines, "\n"))
	return result
}

func (d *demo) delegate() {
	d.Title("2. The client hands over some work, and the agent has a question")
	d.first = d.call("a2a_ask", fmt.Sprintf("%q", request), harness.Args{"text": request})
	d.Check("the task waits for an answer", d.first.Outcome == "interrupted" && strings.Contains(d.first.StatusText, "Whom"))
}

func (d *demo) answer() {
	d.Title("3. The reply continues the same turn, under supervision")
	result := d.call("a2a_ask", `"world", with the task's id`, harness.Args{"text": "world", "taskId": d.first.TaskID})
	record := d.agent.Record()
	var session struct{ Cwd string }
	if sessions := record.Received("session/new"); len(sessions) > 0 {
		harness.Check(d.T, sessions[len(sessions)-1].Decode(&session))
	}
	written, _ := os.ReadFile(filepath.Join(session.Cwd, "greet.sh")) // a missing file fails the check below
	_, outside := os.Lstat(d.profile())
	d.Check("the agent got the reply, and the task completed", result.State == "TASK_STATE_COMPLETED" &&
		result.TaskID == d.first.TaskID && strings.Contains(result.Artifact("acp-answer").Text, "greet the world"))
	d.Check("greet.sh is in the conversation's own workspace", strings.Contains(string(written), "Hello, world!"))
	d.Check("it came back to the client as a file", strings.Contains(string(result.Artifact("files").Files), "greet.sh"))
	d.Check("the edit outside the workspace was refused",
		len(record.Answers("session/request_permission")) == 2 && errors.Is(outside, fs.ErrNotExist))
}

func (d *demo) followUp() {
	d.Title("4. The conversation remembers")
	const text = "What did I ask for?"
	result := d.call("a2a_ask", fmt.Sprintf("%q, with the context's id", text), harness.Args{"text": text, "contextId": d.first.ContextID})
	d.Check("a new task reached the same session",
		result.TaskID != d.first.TaskID && strings.Contains(result.Artifact("acp-answer").Text, request))
}

func (d *demo) cancel() {
	d.Title("5. Long work runs on without the client, until it is cancelled")
	const text = "Now review everything."
	running := d.call("a2a_ask", fmt.Sprintf("%q, waiting one second", text),
		harness.Args{"text": text, "contextId": d.first.ContextID, "waitSeconds": 1, "requestId": reviewing})
	// On a slow machine the second may pass before the agent has begun, or the id has come.
	d.agent.AwaitMark(reviewing)
	harness.Eventually(d.T, "the task has an id", func() bool {
		if running.TaskID == "" {
			running = d.client.Call("a2a_task", harness.Args{"requestId": reviewing, "waitSeconds": 1})
		}
		return running.TaskID != ""
	})
	cancelled := d.call("a2a_cancel", "with the task's id", harness.Args{"taskId": running.TaskID})
	d.Check("the task is cancelled, and its output so far is kept",
		running.Outcome == "running" && cancelled.State == "TASK_STATE_CANCELED" && cancelled.Artifact("acp-answer").Text != "")
}

func (d *demo) stop() {
	d.Title("7. Everything stops")
	children := d.bridge.Descendants()
	harness.Check(d.T, d.client.Close())
	d.fixture.Stop()
	harness.AwaitGone(d.T, children...)
	stopped, wire := !d.T.Failed(), d.tap.Log("wire")
	d.Check(fmt.Sprintf("wiretap logged the A2A traffic, in %d records", len(wire)), strings.Contains(fmt.Sprint(wire), request))
	d.Check("each service exited with 0, and no process is left", stopped && len(children) > 0)
}
