package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/ambassy/ambassy/e2e/internal/rig"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

const request = "Write a greeting script and put it on my PATH."

type demo struct {
	*screen
	rig         *rig.Rig
	agent       *acpagent.Agent
	bridge, tap *rig.Process
	client      *rig.MCPClient
	// first is the first call's result. Its ids lead to the task and the conversation.
	first *rig.ToolResult
}

func (d *demo) profile() string { return filepath.Join(d.rig.Home, ".profile") }

func (d *demo) start(ctx context.Context) (err error) {
	d.title("1. Three services start on loopback, in a temporary home")
	if d.agent, err = d.rig.FakeAgent(ctx, script(d.profile(), d.beat)); err != nil {
		return err
	}
	if d.bridge, err = d.rig.ACPBridge(ctx, d.agent); err != nil {
		return err
	}
	// Readiness takes a trial session, which must not be mistaken for the conversation's.
	if err := d.bridge.AwaitReady(ctx); err != nil {
		return err
	}
	if d.tap, err = d.rig.Wiretap(ctx, d.bridge.URL); err != nil {
		return err
	}
	front, err := d.rig.MCPBridge(ctx, d.tap.URL)
	if err != nil {
		return err
	}
	for _, p := range d.rig.Processes() {
		d.note(fmt.Sprintf("%-10s %s", p.Name, p.URL))
	}
	d.client, err = rig.DialMCP(ctx, front.URL, rig.MCPToken)
	return err
}

// call makes an MCP call, and shows it with its progress and its result.
func (d *demo) call(ctx context.Context, tool, summary string, args rig.Args) (*rig.ToolResult, error) {
	d.sent(tool + " " + summary)
	result, err := d.client.Call(ctx, tool, args, func(message string) {
		// The first notification holds the ids, which are of no use to a spectator.
		if !strings.Contains(message, "taskId: ") {
			d.progress(message)
		}
	})
	if err != nil {
		return nil, err
	}
	lines := []string{fmt.Sprintf("%s (%s)", strings.TrimPrefix(result.State, "TASK_STATE_"), result.Outcome)}
	for _, text := range []string{result.StatusText, result.Artifact("acp-answer").Text} {
		if text != "" && !d.justShown(text) {
			lines = append(lines, text)
		}
	}
	d.received(strings.Join(lines, "\n"))
	return result, nil
}

func (d *demo) delegate(ctx context.Context) (err error) {
	d.title("2. The client hands over some work, and the agent has a question")
	if d.first, err = d.call(ctx, "a2a_ask", fmt.Sprintf("%q", request), rig.Args{"text": request}); err != nil {
		return err
	}
	return d.check("the task waits for an answer", d.first.Outcome == "interrupted" && strings.Contains(d.first.StatusText, "Whom"))
}

func (d *demo) answer(ctx context.Context) error {
	d.title("3. The reply continues the same turn, under supervision")
	result, err := d.call(ctx, "a2a_ask", `"world", with the task's id`, rig.Args{"text": "world", "taskId": d.first.TaskID})
	if err != nil {
		return err
	}
	record, err := d.agent.Record()
	if err != nil {
		return err
	}
	var session struct{ Cwd string }
	if sessions := record.Received("session/new"); len(sessions) > 0 {
		err = sessions[len(sessions)-1].Decode(&session)
	}
	written, _ := os.ReadFile(filepath.Join(session.Cwd, "greet.sh")) // a missing file fails the check below
	_, outside := os.Lstat(d.profile())
	return errors.Join(err,
		d.check("the agent got the reply, and the task completed", result.State == "TASK_STATE_COMPLETED" &&
			result.TaskID == d.first.TaskID && strings.Contains(result.Artifact("acp-answer").Text, "greet the world")),
		d.check("greet.sh is in the conversation's own workspace", strings.Contains(string(written), "Hello, world!")),
		d.check("it came back to the client as a file", strings.Contains(string(result.Artifact("files").Files), "greet.sh")),
		d.check("the edit outside the workspace was refused",
			len(record.Answers("session/request_permission")) == 2 && errors.Is(outside, fs.ErrNotExist)),
	)
}

func (d *demo) followUp(ctx context.Context) error {
	d.title("4. The conversation remembers")
	const text = "What did I ask for?"
	result, err := d.call(ctx, "a2a_ask", fmt.Sprintf("%q, with the context's id", text), rig.Args{"text": text, "contextId": d.first.ContextID})
	if err != nil {
		return err
	}
	return d.check("a new task reached the same session",
		result.TaskID != d.first.TaskID && strings.Contains(result.Artifact("acp-answer").Text, request))
}

func (d *demo) cancel(ctx context.Context) error {
	d.title("5. Long work runs on without the client, until it is cancelled")
	const text = "Now review everything."
	running, err := d.call(ctx, "a2a_ask", fmt.Sprintf("%q, waiting one second", text),
		rig.Args{"text": text, "contextId": d.first.ContextID, "waitSeconds": 1, "requestId": reviewing})
	if err != nil {
		return err
	}
	// On a slow machine the second may pass before the agent has begun, or the id has come.
	if _, err := d.agent.AwaitMark(ctx, reviewing); err != nil {
		return err
	}
	for running.TaskID == "" {
		if running, err = d.client.Call(ctx, "a2a_task", rig.Args{"requestId": reviewing, "waitSeconds": 1}, nil); err != nil {
			return err
		}
	}
	cancelled, err := d.call(ctx, "a2a_cancel", "with the task's id", rig.Args{"taskId": running.TaskID})
	if err != nil {
		return err
	}
	return d.check("the task is cancelled, and its output so far is kept",
		running.Outcome == "running" && cancelled.State == "TASK_STATE_CANCELED" && cancelled.Artifact("acp-answer").Text != "")
}

func (d *demo) stop(ctx context.Context) error {
	d.title("6. Everything stops")
	children := rig.Descendants(d.bridge.PID())
	if err := errors.Join(d.client.Close(), d.rig.Stop(ctx)); err != nil {
		return err
	}
	wire, err := d.tap.Log("wire")
	return errors.Join(err,
		d.check(fmt.Sprintf("wiretap logged the A2A traffic, in %d records", len(wire)), strings.Contains(fmt.Sprint(wire), request)),
		d.check("each service exited with 0, and no process is left", len(children) > 0 && rig.AwaitGone(ctx, children...) == nil),
	)
}
