package harness

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ambassy/ambassy/fakes/acpagent"
)

// Agents are scripted agents that stand in for the real adapters, by the names of ACP_AGENTS.
type Agents map[string]*Agent

var adapterPrograms = map[string]string{"claude": "claude-agent-acp", "codex": "codex-acp", "gemini": "gemini", "opencode": "opencode"}

// FakeAgents installs a scripted agent as the adapter of each name, where acpbridge looks first.
func (f *Fixture) FakeAgents(scripts map[string]acpagent.Script) Agents {
	f.t.Helper()
	agents := Agents{}
	for name, script := range scripts {
		if name == "codex" && script.Modes == nil {
			script.Modes = []string{"auto", "read-only"}
		}
		agents[name] = f.FakeAgent(script)
		program := filepath.Join(f.StateDir, "adapters", name, "node_modules", ".bin", adapterPrograms[name])
		Check(f.t, os.MkdirAll(filepath.Dir(program), 0o700))
		Check(f.t, os.WriteFile(program, []byte("#!/bin/sh\nexec "+agents[name].Command()+"\n"), 0o700))
	}
	return agents
}

// Env gives the settings that put acpbridge and mcpbridge on these agents, as [Agent.Env] does for one.
func (agents Agents) Env() Env {
	names := slices.Sorted(maps.Keys(agents))
	var records, programs []string
	for _, name := range names {
		records, programs = append(records, agents[name].Dir), append(programs, agents[name].Argv()[0])
	}
	return Env{
		"ACP_AGENTS": strings.Join(names, ","), "ACP_WARM": "0",
		"ACP_CONFINE": "off", "ACP_CONFINE_WRITE": strings.Join(records, ","), "ACP_CONFINE_READ": strings.Join(programs, ","),
	}
}

// A2AOf connects to one of the agents of an acpbridge.
func (s *Service) A2AOf(agent string) *A2A {
	s.t.Helper()
	return DialA2A(s.t, s.At("/"+agent+"/"), s.Token())
}
