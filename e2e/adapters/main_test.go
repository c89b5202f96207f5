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

// setup is one real agent with a home, a state folder and a fake model of its own.
type setup struct {
	*harness.Fixture
	t        *testing.T
	agent    string
	model    *model.Model
	modelURL string
	env      harness.Env // for acpbridge
	bridge   *harness.Service
	scripts  int
}

func newSetup(t *testing.T, agent string) *setup {
	t.Helper()
	s := &setup{t: t, agent: agent, model: model.New()}
	server := httptest.NewServer(s.model)
	t.Cleanup(server.Close) // after the fixture has stopped the agents
	s.Fixture, s.modelURL, s.env = harness.New(t), server.URL, realagent.Env(t, agent, server.URL)
	return s
}

// each runs a test in a new setup for each of the agents.
func each(t *testing.T, agents []string, test func(*testing.T, *setup)) {
	t.Helper()
	for _, agent := range agents {
		t.Run(agent, func(t *testing.T) { test(t, newSetup(t, agent)) })
	}
}

func both() []string { return []string{claude, codex} }
func all() []string  { return []string{claude, codex, gemini, opencode} }

// start starts acpbridge, confined unless env says otherwise.
func (s *setup) start(env ...harness.Env) *harness.A2A {
	s.t.Helper()
	s.bridge = s.Start("acpbridge", s.env.With(env...))
	return s.bridge.A2A()
}

// script returns a prompt to which the model replies with the steps.
func (s *setup) script(steps ...model.Step) string {
	s.scripts++
	prompt := fmt.Sprintf("Please follow script number %d.", s.scripts)
	s.model.Add(model.Script{When: prompt, Steps: steps})
	return prompt
}

// lastRequest returns the latest request of the agent's main loop.
func (s *setup) lastRequest() model.Request {
	s.t.Helper()
	for _, request := range slices.Backward(s.model.Requests()) {
		if !request.Side {
			return request
		}
	}
	s.t.Fatal("the agent has not asked the model anything")
	return model.Request{}
}

// lastResult returns what the model was told about the latest tool call.
func (s *setup) lastResult() string {
	s.t.Helper()
	for _, message := range slices.Backward(s.lastRequest().Messages) {
		if message.Role == model.Tool {
			return message.Text
		}
	}
	return ""
}

// asked returns how many permission requests the bridge has judged.
func (s *setup) asked() (count int) {
	for _, record := range s.bridge.Log("work", "permission") {
		if record.Text("source") == "permission" {
			count++
		}
	}
	return count
}

// at returns the path of a file in the fixture's folder, where "home" is HOME.
func (s *setup) at(name string) string { return filepath.Join(s.Dir, name) }

func (s *setup) put(name, content string) {
	s.t.Helper()
	if err := os.MkdirAll(filepath.Dir(s.at(name)), 0o700); err != nil {
		s.t.Fatal(err)
	}
	if err := os.WriteFile(s.at(name), []byte(content), 0o700); err != nil {
		s.t.Fatal(err)
	}
}

// get returns a file's content, or "" if there is no such file.
func (s *setup) get(name string) string {
	data, _ := os.ReadFile(s.at(name))
	return string(data)
}

func (s *setup) exists(name string) bool {
	_, err := os.Lstat(s.at(name))
	return err == nil
}

// project makes the folder "project" with the files, and returns the setting that
// hands it to the agent. There the bridge allows edits and refuses commands.
func (s *setup) project(files map[string]string) harness.Env {
	s.t.Helper()
	s.put("project/README", "")
	for name, content := range files {
		s.put("project/"+name, content)
	}
	return harness.Env{"ACP_CWD": s.at("project")}
}

func wantAll(t *testing.T, what, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("no %q in %s:\n%.3000s", phrase, what, text)
		}
	}
}
