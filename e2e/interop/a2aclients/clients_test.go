//go:build interop

package a2aclients

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

func TestMain(m *testing.M) { harness.Main(m) }

const token = "interop-token"

func needNode(t *testing.T) string {
	t.Helper()
	node := harness.Need(t, "node")
	if _, err := os.Stat("node_modules"); err != nil {
		harness.Lacking(t, "the clients are not installed; run make test-interop")
	}
	return node
}

// Each client walks walk.js against each agent, directly and through wiretap.
func TestJavaScriptClients(t *testing.T) {
	node := needNode(t)
	// Nothing here is pushed: configs are set on a finished task only.
	env := harness.Env{"A2A_TOKEN": token, "GRPC_PORT": "0", "A2A_PUSH_HOSTS": "127.0.0.1"}
	hold := acpagent.Prompt(acpagent.Say("so far"), acpagent.Stall())

	// The second service is one on which the text hold runs until it is canceled.
	for name, start := range map[string]func(*testing.T) (quick, slow *harness.Service){
		"revisor": func(t *testing.T) (_, _ *harness.Service) {
			return harness.New(t).Revisor(env), harness.New(t).Revisor(env, harness.Env{"REVISOR_STEP_DELAY_MS": "1h"})
		},
		"acpbridge": func(t *testing.T) (_, _ *harness.Service) {
			bridge, _ := harness.New(t).ACPBridge(acpagent.Script{}, env)
			return bridge, bridge
		},
	} {
		t.Run(name, func(t *testing.T) {
			quick, slow := start(t)
			quickTap, slowTap := harness.New(t).Wiretap(quick.URL), harness.New(t).Wiretap(slow.URL)
			for route, urls := range map[string][2]string{"direct": {quick.URL, slow.URL}, "tapped": {quickTap.URL, slowTap.URL}} {
				clients := []string{"1.3 JSONRPC", "1.3 HTTP+JSON", "0.3 JSONRPC"}
				if route == "direct" { // wiretap carries no gRPC
					clients = append(clients, "1.3 GRPC")
				}
				for _, client := range clients {
					t.Run(route+" "+client, func(t *testing.T) {
						version, binding, _ := strings.Cut(client, " ")
						walk := exec.CommandContext(harness.Context(t), node, "walk.js", version, binding, urls[0], urls[1], hold)
						walk.Env = []string{"A2A_TOKEN=" + token}
						if output, err := walk.CombinedOutput(); err != nil || !strings.HasSuffix(string(output), "walked\n") {
							t.Errorf("%v\n%s", err, output)
						}
					})
				}
			}
		})
	}
}

func TestLegacyRESTAndGRPCAreRefused(t *testing.T) {
	node := needNode(t)
	revisor := harness.New(t).Revisor(harness.Env{"GRPC_PORT": "0"})
	script := exec.CommandContext(harness.Context(t), node, "refused.js", revisor.URL)
	script.Env = []string{}
	if output, err := script.CombinedOutput(); err != nil || !strings.HasSuffix(string(output), "refused\n") {
		t.Errorf("%v\n%s", err, output)
	}
}
