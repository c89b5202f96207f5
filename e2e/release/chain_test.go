// Package release_test checks that what is built, installed or released runs
// the chain and knows its version. The rehearsal has the build tag "release".
package release_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

func TestMain(m *testing.M) { harness.Main(m) }

var services = []string{"acpbridge", "mcpbridge", "revisor", "wiretap"}

func TestVersionsAgree(t *testing.T) {
	r := harness.New(t)
	version := strings.TrimSpace(strings.TrimPrefix(r.Run("revisor", nil, "--version").Stdout, "revisor "))
	if version == "" {
		t.Fatal("revisor has no version")
	}
	runChain(t, r, r.FakeAgent(acpagent.Script{}), version)
}

// runChain gets an answer through all the hops, from a folder outside the
// checkout, and requires the version wherever a service gives one.
func runChain(t *testing.T, r *harness.Fixture, agent *harness.Agent, version string) {
	t.Helper()
	for _, name := range services {
		if got := r.Run(name, nil, "--version").Stdout; got != name+" "+version+"\n" {
			t.Errorf("--version gives %q, want %s", got, version)
		}
	}

	bridge, revisor := r.Start("acpbridge", agent.Env()), r.Revisor()
	client := r.MCPBridge(r.Wiretap(bridge.URL).URL).MCP()
	result := client.Call("a2a_ask", harness.Args{"text": acpagent.Prompt(acpagent.Say("It runs."))})
	if result.State != string(a2a.TaskStateCompleted) || result.Artifact("acp-answer").Text != "It runs." {
		t.Errorf("the chain answered:\n%s", result.Text)
	}
	revisor.A2A().Send("Hello there.").Want(a2a.TaskStateCompleted)

	if got := client.Server.Version; got != version {
		t.Errorf("the MCP server info gives %q, want %s", got, version)
	}
	for _, s := range []*harness.Service{bridge, revisor} {
		var card a2a.AgentCard
		_, body := s.Get("/.well-known/agent-card.json")
		if err := json.Unmarshal([]byte(body), &card); err != nil || card.Version != version {
			t.Errorf("the card of %s gives %q (%v), want %s", s.Name, card.Version, err, version)
		}
	}
}
