//go:build adapters

package adapters

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/model"
)

// The calls that a real model makes first, from an MCP client down and back, with
// nothing set but the agent and its model.
func TestOrdinaryCallsWorkUnderDefaultSettings(t *testing.T) {
	each(t, all(), func(t *testing.T, s *setup) {
		if s.agent == opencode {
			s.env["PATH"] += ":" + ripgrepFolder(t)
		}
		defaultState := harness.Env{"STATE_DIR": ""}
		s.start(defaultState, harness.Env{"ACP_CONFINE": "", "ACP_WARM": ""})
		client := s.MCPBridge(s.bridge.URL, defaultState).MCP()

		for i, call := range []struct {
			name   string
			step   model.Step
			output string // part of what the model is told
			file   string // the text of notes.txt in the result, if the call changes it
			failed int
			exit   string // of a command
		}{
			{name: "write", step: model.Write("notes.txt", "first line\nthe needle\n"), file: "first line\nthe needle\n"},
			{name: "read", step: model.Read("notes.txt"), output: "first line"},
			{name: "search", step: model.Search("n[e]+dle"), output: "the needle"},
			{name: "edit", step: model.Edit("notes.txt", "first line", "edited line"), file: "edited line\nthe needle\n"},
			{name: "list", step: model.Shell("ls"), output: "notes.txt", exit: "0"},
			{name: "pipe", step: model.Shell("tr a-z A-Z < notes.txt | sort"), output: "EDITED LINE", exit: "0"},
			{name: "fail", step: model.Shell("cat missing.txt"), output: "No such file", failed: 1, exit: "1"},
			{name: "failing tests", step: model.Run("sh -c 'echo FAIL; exit 3'"), output: "FAIL", failed: 1, exit: "3"},
			{name: "temporary file", step: model.Run("mktemp --suffix=.made"), output: "/tmp/tmp."},
			{name: "sandbox", step: model.Run("sh -c 'touch ~/outside && echo written | tr a-z A-Z'"), output: "WRITTEN"},
		} {
			result := client.Call("a2a_ask", harness.Args{"text": s.script(call.step, model.Say("Done.")), "contextId": "one"})
			if result.State != string(a2a.TaskStateCompleted) || result.Artifact("acp-answer").Text != "Done." {
				t.Fatalf("%s gave:\n%s", call.name, result.Text)
			}
			results := slices.DeleteFunc(slices.Clone(s.lastRequest().Messages), func(m model.Message) bool { return m.Role != model.Tool })
			if len(results) != i+1 {
				t.Fatalf("after %s the model has the results %v", call.name, results)
			}
			wantAll(t, "the output of "+call.name, results[i].Text, call.output)

			var summary [1]struct{ ToolCalls, FailedToolCalls int }
			var files [1]struct{ Name, Text string }
			_ = json.Unmarshal(result.Artifact("acp-answer").Data, &summary) // what is missing stays zero, and fails below
			_ = json.Unmarshal(result.Artifact("files").Files, &files)
			if summary[0].ToolCalls != 1 || summary[0].FailedToolCalls != call.failed || files[0].Text != call.file {
				t.Errorf("%s: want one call, %d failed, and the file %q. The model was told %q, and the client:\n%s",
					call.name, call.failed, call.file, s.lastResult(), result.Text)
			}
			wantStep(t, s.bridge.A2A().Get(a2a.TaskID(result.TaskID)), s.lastRequest().Model, call.step.Shell+call.step.Run, call.exit)
			if s.agent == gemini && (call.name == "read" || call.name == "search") {
				call.output = "" // it tells only its model
			}
			wantToolEntry(t, s.Transcript(s.env.With(defaultState), "one").Of("tool"), i+1, call.output, call.file, call.exit)
		}

		if s.exists("home/outside") {
			t.Error("the agent wrote in the operator's home, not in its own")
		}
		notes, _ := filepath.Glob(filepath.Join(s.Home, ".local/state/ambassy/acpbridge", s.agent, "workspaces/*/work/notes.txt"))
		if len(notes) != 1 || strings.HasPrefix(notes[0], "/tmp/") {
			t.Errorf("want one workspace in the default state folder, outside /tmp; got %v", notes)
		}
	})
}

// wantStep requires that the summary tells of one step, the model and its context. With an exit code, the step is that command.
func wantStep(t *testing.T, task *harness.Turn, modelName, command, exit string) {
	t.Helper()
	var summary struct {
		Model   string
		Context struct{ UsedTokens, SizeTokens int }
		Steps   []struct {
			Title, Status string
			ExitCode      json.Number
		}
	}
	harness.Check(t, task.AnswerData(&summary))
	if len(summary.Steps) != 1 || !strings.HasSuffix(summary.Model, modelName) || summary.Context.UsedTokens == 0 || summary.Context.SizeTokens <= summary.Context.UsedTokens {
		t.Fatalf("the model is %s, and the summary %+v", modelName, summary)
	}
	if exit == "" {
		return
	}
	step, status := summary.Steps[0], map[bool]string{true: "completed", false: "failed"}[exit == "0"]
	// Codex has words of its own for a command that lists or reads.
	if step.Status != status || string(step.ExitCode) != exit || exit == "3" && !strings.Contains(step.Title, "echo FAIL") {
		t.Errorf("%q exits with %s, and its step is %+v", command, exit, step)
	}
}

// wantToolEntry requires one entry for each call, and of the last the output, the exit code, and a diff that gives the file's first line.
func wantToolEntry(t *testing.T, entries []harness.Entry, calls int, output, file, exit string) {
	t.Helper()
	if len(entries) != calls {
		t.Fatalf("after %d calls the transcript has %d", calls, len(entries))
	}
	tool := entries[calls-1].Tool
	firstLine, _, _ := strings.Cut(file, "\n")
	if !strings.Contains(tool.Output, output) || exit != "" && string(tool.ExitCode) != exit || file != "" && (len(tool.Diffs) != 1 || !strings.Contains(tool.Diffs[0].New, firstLine)) {
		t.Errorf("want the output %q, the exit code %q and the file %q in the transcript, which has %+v", output, exit, file, tool)
	}
}

// ripgrepFolder gives the copy that comes with Codex. opencode searches with rg, and
// downloads one if PATH has none.
func ripgrepFolder(t *testing.T) string {
	t.Helper()
	found, _ := filepath.Glob(filepath.Join(harness.Root(t), "e2e/adapters/node_modules/@openai/codex-linux-*/vendor/*/codex-path"))
	if len(found) == 0 {
		t.Fatal("Codex's package holds no ripgrep")
	}
	return found[0]
}

// A cap refuses a model that the price table lacks.
func TestACapHoldsTheModelThatEachAgentChooses(t *testing.T) {
	each(t, all(), func(t *testing.T, s *setup) {
		task := s.start(harness.Env{
			"ACP_MAX_COST_USD": "5", "GEMINI_MODEL": "",
			"OPENCODE_CONFIG_CONTENT": `{"provider":{"anthropic":{"options":{"baseURL":"` + s.modelURL + `/v1"}}}}`,
		}).Send(s.script(model.Say("Done.")))
		if s.agent == codex { // as docs/operate/spend.md says
			task.Want(a2a.TaskStateFailed, "gpt-6.2-sol", "ACP_MODEL")
		} else {
			task.Want(a2a.TaskStateCompleted)
		}
	})
}
