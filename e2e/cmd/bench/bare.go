package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	acp "github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/e2e/internal/realagent"
	"github.com/ambassy/ambassy/fakes/model"
)

const greeting = "Hello from the model."

// A project is what both sides of a benchmark with a real adapter work on: a repository
// that has instructions, and a model that answers at once.
type project struct {
	agent, adapter, repository string
	model                      *model.Model
	// env is for an acpbridge with its default settings.
	env harness.Env
}

func (s *setup) project(agent string) project {
	p := project{agent: agent, repository: filepath.Join(harness.New(s).Dir, "app")}
	p.adapter = realagent.Program(s, map[string]string{realagent.Claude: "claude-agent-acp", realagent.Codex: "codex-acp"}[p.agent])
	harness.Check(s, generateRepository(s.Context(), p.repository, 100))
	harness.Check(s, os.WriteFile(filepath.Join(p.repository, "AGENTS.md"), []byte("Be brief.\n"), 0o600))
	p.model = model.New(model.Script{Steps: []model.Step{{Say: []string{greeting}, Repeat: true}}})
	server := httptest.NewServer(p.model)
	s.Cleanup(server.Close)
	p.env = realagent.Env(s, agent, server.URL).With(harness.Env{"ACP_WARM": "", "ACP_REPOS": p.repository})
	return p
}

// bareEnv gives the variables with which the adapter reaches the model with no bridge. It writes Codex's settings into home.
func (s *setup) bareEnv(p project, home string) harness.Env {
	env := p.env.With(harness.Env{"HOME": home})
	maps.DeleteFunc(env, func(name, _ string) bool { return strings.HasPrefix(name, "ACP_") })
	if p.agent == realagent.Codex {
		env["DEFAULT_AUTH_REQUEST"] = `{"methodId":"api-key"}`
		settings := fmt.Sprintf("openai_base_url = %q\n[features]\nenable_request_compression = false\n", env["OPENAI_BASE_URL"])
		harness.Check(s, os.MkdirAll(filepath.Join(home, ".codex"), 0o700))
		harness.Check(s, os.WriteFile(filepath.Join(home, ".codex", "config.toml"), []byte(settings), 0o600))
	}
	return env
}

// A greeter has a new conversation. It returns when the first text came.
type greeter func(context.Context) (time.Time, error)

// bare starts the adapter as an editor does: unconfined, in the repository itself, and with a
// home folder in which it has run before. Each adapter runs on until stop is called.
func (s *setup) bare(p project) (start func() (_ greeter, stop func())) {
	fixture := harness.New(s)
	env := s.bareEnv(p, fixture.Home).With(harness.Env{"TMPDIR": fixture.Dir})
	start = func() (greeter, func()) {
		cmd := fixture.Command(p.adapter, env)
		stdin, inErr := cmd.StdinPipe()
		stdout, outErr := cmd.StdoutPipe()
		cmd.Dir = p.repository
		harness.Check(s, errors.Join(inErr, outErr, cmd.Start()))
		agent := directAgent{stdin: stdin, stdout: bufio.NewReaderSize(stdout, 1<<20)}
		return func(context.Context) (time.Time, error) { return agent.greet(p.repository) }, func() {
			children := harness.Descendants(cmd.Process.Pid)
			_, _ = stdin.Close(), cmd.Wait()
			harness.AwaitGone(s, children...)
		}
	}
	greet, stop := start()
	defer stop()
	_, err := greet(s.Context())
	harness.Check(s, err)
	return start
}

// greet does the least that a client must do for an answer. It returns when the first text came.
func (a directAgent) greet(dir string) (first time.Time, err error) {
	// Without notices the adapters put their warnings in the answer.
	capabilities := acp.ClientCapabilities{Session: &acp.ClientSessionCapabilities{Notices: &acp.NoticeCapabilities{}}}
	if _, err := a.call(acp.AgentMethodInitialize, acp.InitializeRequest{ProtocolVersion: 1, ClientCapabilities: capabilities}, new(acp.InitializeResponse)); err != nil {
		return first, err
	}
	var session acp.NewSessionResponse
	if _, err := a.call(acp.AgentMethodSessionNew, acp.NewSessionRequest{Cwd: dir, McpServers: []acp.McpServer{}}, &session); err != nil {
		return first, err
	}
	a.onText = func(text string) {
		if first.IsZero() && text == greeting {
			first = time.Now()
		}
	}
	var response acp.PromptResponse
	text, err := a.call(acp.AgentMethodSessionPrompt,
		acp.PromptRequest{SessionId: session.SessionId, Prompt: []acp.ContentBlock{acp.TextBlock(sayHello)}}, &response)
	if err != nil || response.StopReason != acp.StopReasonEndTurn {
		return first, errors.Join(err, fmt.Errorf("the turn ended with %q after %q", response.StopReason, text))
	}
	return first, exact(a2a.TaskStateCompleted, text, greeting)
}
