// Package doctor runs "acpbridge doctor" on set-ups that are sound, and on each kind that is not.
package doctor

import (
	"maps"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	fake "github.com/ambassy/ambassy/fakes/acpagent"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestASoundSetUpPassesWithoutAPromptEvenBesideItsBridge(t *testing.T) {
	r := harness.New(t)
	bridge, agent := r.ACPBridge(fake.Script{})
	bridge.AwaitReady()
	env := agent.Env()
	_, env["PORT"], _ = net.SplitHostPort(strings.TrimSuffix(strings.TrimPrefix(bridge.URL, "http://"), "/"))

	out := r.Run("acpbridge", env, "doctor")
	for _, line := range []string{`ok +port .*this bridge is running`, `warn +confinement`, `ok +handshake +fake-acp-agent`, `ok +asking mode +default`} {
		if !regexp.MustCompile(line).MatchString(out.Stdout) {
			t.Errorf("no line like %q", line)
		}
	}
	if out.Code != 0 || len(agent.Record().Prompts()) > 0 || t.Failed() {
		t.Errorf("exit code %d, prompts %q, output:\n%s", out.Code, agent.Record().Prompts(), out.Stdout)
	}
	harness.AwaitGone(t, agent.Record().PIDs()...)
}

func TestEachFailureComesWithItsFix(t *testing.T) {
	taken, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	file, tools := filepath.Join(t.TempDir(), "file"), t.TempDir()
	for path, content := range map[string]string{
		file:                                     "",
		filepath.Join(tools, "no-interpreter"):   "#!/no/such/interpreter\n",
		filepath.Join(tools, "http.json"):        `{"mcpServers":{"docs":{"url":"http://127.0.0.1:9/mcp"}}}`,
		filepath.Join(tools, "stdio.json"):       `{"mcpServers":{"docs":{"command":"no-such-server --stdio"}}}`,
		filepath.Join(tools, "node"):             "#!/bin/sh\necho v18.0.0\n",
		filepath.Join(tools, "claude-agent-acp"): "#!/usr/bin/env node\n",
	} {
		if err := os.WriteFile(path, []byte(content), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	claude := func(path string) harness.Env {
		return harness.Env{"ACP_AGENT": "claude", "ACP_COMMAND": "", "ACP_MODE": "", "PATH": path}
	}

	for name, c := range map[string]struct {
		script fake.Script
		env    harness.Env
		want   string
	}{
		"port":        {env: harness.Env{"PORT": strconv.Itoa(taken.Addr().(*net.TCPAddr).Port)}, want: `FAIL +port .*lsof`},
		"gRPC port":   {env: harness.Env{"GRPC_PORT": strconv.Itoa(taken.Addr().(*net.TCPAddr).Port)}, want: `FAIL +port .*GRPC_PORT.*lsof`},
		"logs":        {env: harness.Env{"LOG_DIR": filepath.Join(file, "logs")}, want: `FAIL +logs .*LOG_DIR`},
		"no adapter":  {env: claude(t.TempDir()), want: `FAIL +adapter .*acpbridge install-adapter`},
		"old node":    {env: claude(tools), want: `FAIL +adapter .*v18.*PATH`},
		"no login":    {env: harness.Env{"ACP_AGENT": "claude"}, want: `FAIL +login .*acpbridge login`},
		"logged out":  {script: fake.Script{OnNewSession: []fake.Step{fake.AuthRequired()}}, want: `FAIL +login .*not logged in`},
		"confinement": {env: harness.Env{"ACP_CONFINE": "require", "PATH": t.TempDir()}, want: `FAIL +confinement .*(bubblewrap|Linux)`},
		"handshake":   {script: fake.Script{OnSpawn: []fake.Step{fake.Crash("no \x1b[31mconfig")}}, want: `FAIL +handshake .*no \\x1b.31mconfig.*fix: run`},
		"no spawn":    {env: harness.Env{"ACP_COMMAND": filepath.Join(tools, "no-interpreter")}, want: `FAIL +handshake .*could not be started.*fix: run`},
		"MCP program": {env: harness.Env{"ACP_MCP_SERVERS": filepath.Join(tools, "stdio.json")}, want: `FAIL +mcp servers .*"docs".*full path`},
		"MCP on HTTP": {env: harness.Env{"ACP_MCP_SERVERS": filepath.Join(tools, "http.json")}, want: `FAIL +mcp servers .*over HTTP.*"docs"`},
		"asking mode": {env: harness.Env{"ACP_MODE": "careful"}, want: `FAIL +asking mode .*auto, default.*fix: set ACP_MODE`},
	} {
		t.Run(name, func(t *testing.T) {
			r := harness.New(t)
			env := r.FakeAgent(c.script).Env()
			env["PORT"] = "0"
			maps.Copy(env, c.env)
			if out := r.Run("acpbridge", env, "doctor"); out.Code != 1 || !regexp.MustCompile("(?s)"+c.want).MatchString(out.Stdout) {
				t.Errorf("exit code %d, want 1 and %q in:\n%s%s", out.Code, c.want, out.Stdout, out.Stderr)
			}
		})
	}
}

// A supervisor does not restart a service that exits with 2.
func TestAStartThatOnlyTheOperatorCanMendExitsWith2(t *testing.T) {
	f := harness.New(t)
	file := filepath.Join(f.Dir, "file")
	harness.Check(t, os.WriteFile(file, nil, 0o600))
	out := f.Run("acpbridge", f.FakeAgent(fake.Script{}).Env().With(harness.Env{"PORT": "0", "STATE_DIR": filepath.Join(file, "state")}))
	if out.Code != 2 || !strings.Contains(out.Stderr, "STATE_DIR") {
		t.Errorf("exit code %d: %s", out.Code, out.Stderr)
	}
}
