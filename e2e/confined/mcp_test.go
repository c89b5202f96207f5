package confined

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

func TestEverySessionGetsTheMCPServersAndNeverTheirFile(t *testing.T) {
	harness.NeedConfinement(t)
	r := harness.New(t)
	file, program := filepath.Join(r.Dir, "shown/mcp.json"), filepath.Join(r.Dir, "programs/server")
	put(t, program, "#!/bin/sh\necho served\n")
	put(t, file, `{"mcpServers": {
		"local": {"command": "../programs/server", "args": ["-v"], "env": {"DB_PASSWORD": "stdio-secret"}},
		"remote": {"url": "http://127.0.0.1:9/mcp?key=query-secret", "headers": {"X-Api-Key": "header-secret"}}}}`)
	agent := r.FakeAgent(acpagent.Script{MCPOverHTTP: true, OnNewSession: []acpagent.Step{acpagent.Stderr("using stdio-secret")}})
	env := agent.Env().With(harness.Env{
		"ACP_CONFINE": "require", "ACP_CONFINE_WRITE": agent.Dir, "ACP_CONFINE_READ": filepath.Dir(file), "ACP_MCP_SERVERS": file, "PORT": "0",
	})
	if out := r.Run("acpbridge", env, "doctor"); out.Code != 0 || !strings.Contains(out.Stdout, "local: runs "+program) ||
		!strings.Contains(out.Stdout, "remote: at http://127.0.0.1:9, ") || strings.Contains(out.Stdout, "-secret") {
		t.Errorf("the doctor said:\n%s", out.Stdout)
	}

	bridge := r.Start("acpbridge", env)
	if got := run(bridge.A2A(), "c", program+"; cat "+file+"; true"); !strings.HasPrefix(got, "served") || strings.Contains(got, "mcpServers") {
		t.Errorf("the agent got %q", got)
	}
	bridge.Restart()
	run(bridge.A2A(), "c", "true")
	for _, method := range []string{"session/new", "session/resume"} {
		var params struct{ MCPServers json.RawMessage }
		must(t, agent.Record().Received(method)[0].Decode(&params))
		if got := string(params.MCPServers); !strings.Contains(got, program) || !strings.Contains(got, "stdio-secret") || !strings.Contains(got, "/_mcp/remote") ||
			strings.Contains(got, "header-secret") || strings.Contains(got, "query-secret") {
			t.Errorf("%s has the servers %s", method, got)
		}
	}
	if logs, _ := json.Marshal(append(bridge.Log("calls"), bridge.Log("work")...)); !strings.Contains(string(logs), "using ***") {
		t.Errorf("the logs are %s", logs)
	}
}
