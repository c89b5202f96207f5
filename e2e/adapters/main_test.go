//go:build adapters

package adapters

import (
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/e2e/internal/realagent"
	"github.com/ambassy/ambassy/fakes/model"
)

func TestMain(m *testing.M) {
	if err := realagent.Isolate(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	// Users keep their state outside /tmp, and there Codex's own sandbox acts differently.
	if strings.HasPrefix(os.TempDir()+"/", "/tmp/") {
		_ = os.Setenv("TMPDIR", "/var/tmp") // fails only for a bad name
	}
	harness.Main(m)
}

const (
	claude   = realagent.Claude
	codex    = realagent.Codex
	gemini   = realagent.Gemini
	opencode = realagent.Opencode
)

// lab is one real agent with a home, a state folder and a fake model of its own.
type lab struct {
	*harness.Fixture
	t        *testing.T
	agent    string
	model    *model.Model
	modelURL string
	env      harness.Env // for acpbridge
	bridge   *harness.Service
	scripts  int
}

func newLab(t *testing.T, agent string) *lab {
	t.Helper()
	l := &lab{t: t, agent: agent, model: model.New()}
	server := httptest.NewServer(l.model)
	t.Cleanup(server.Close) // after the fixture has stopped the agents
	l.Fixture, l.modelURL, l.env = harness.New(t), server.URL, realagent.Env(t, agent, server.URL)
	return l
}

// each runs a test in a new lab for each of the agents.
func each(t *testing.T, agents []string, test func(*testing.T, *lab)) {
	t.Helper()
	for _, agent := range agents {
		t.Run(agent, func(t *testing.T) { test(t, newLab(t, agent)) })
	}
}

func both() []string { return []string{claude, codex} }
func all() []string  { return []string{claude, codex, gemini, opencode} }

// start starts acpbridge, confined unless env says otherwise.
func (l *lab) start(env ...harness.Env) *harness.A2A {
	l.t.Helper()
	l.bridge = l.Start("acpbridge", l.env.With(env...))
	return l.bridge.A2A()
}

// script returns a prompt to which the model replies with the steps.
func (l *lab) script(steps ...model.Step) string {
	l.scripts++
	prompt := fmt.Sprintf("Please do job number %d.", l.scripts)
	l.model.Add(model.Script{When: prompt, Steps: steps})
	return prompt
}

// lastRequest returns the latest request of the agent's main loop.
func (l *lab) lastRequest() model.Request {
	l.t.Helper()
	for _, request := range slices.Backward(l.model.Requests()) {
		if !request.Side {
			return request
		}
	}
	l.t.Fatal("the agent has not asked the model anything")
	return model.Request{}
}

// lastResult returns what the model was told about the latest tool call.
func (l *lab) lastResult() string {
	l.t.Helper()
	for _, message := range slices.Backward(l.lastRequest().Messages) {
		if message.Role == model.Tool {
			return message.Text
		}
	}
	return ""
}

// asked returns how many permission requests the bridge has judged.
func (l *lab) asked() (count int) {
	for _, record := range l.bridge.Log("work", "permission") {
		if record.Text("source") == "permission" {
			count++
		}
	}
	return count
}

// at returns the path of a file in the fixture's folder, where "home" is HOME.
func (l *lab) at(name string) string { return filepath.Join(l.Dir, name) }

func (l *lab) put(name, content string) {
	l.t.Helper()
	if err := os.MkdirAll(filepath.Dir(l.at(name)), 0o700); err != nil {
		l.t.Fatal(err)
	}
	if err := os.WriteFile(l.at(name), []byte(content), 0o700); err != nil {
		l.t.Fatal(err)
	}
}

// get returns a file's content, or "" if there is no such file.
func (l *lab) get(name string) string {
	data, _ := os.ReadFile(l.at(name))
	return string(data)
}

func (l *lab) exists(name string) bool {
	_, err := os.Lstat(l.at(name))
	return err == nil
}

// project makes the folder "project" with the files, and returns the setting that
// hands it to the agent. There the bridge allows edits and refuses commands.
func (l *lab) project(files map[string]string) harness.Env {
	l.t.Helper()
	l.put("project/README", "")
	for name, content := range files {
		l.put("project/"+name, content)
	}
	return harness.Env{"ACP_CWD": l.at("project")}
}

func wantAll(t *testing.T, what, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("no %q in %s:\n%.3000s", phrase, what, text)
		}
	}
}
