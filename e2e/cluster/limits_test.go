//go:build cluster

package cluster_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/cluster"
	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

// askPricedModel costs $0.30 in a meteredCluster.
var askPricedModel = acpagent.Shell(`curl -s -H "x-api-key: $ANTHROPIC_API_KEY" -H 'content-type: application/json' -d '{"model":"claude-sonnet-4-5","messages":[]}' "$ANTHROPIC_BASE_URL/v1/messages"`)

// meteredCluster has two replicas, and counts the requests that reach their model.
func meteredCluster(t *testing.T, env harness.Env) (*cluster.Cluster, *atomic.Int32) {
	t.Parallel()
	harness.Need(t, "curl")
	requests := new(atomic.Int32)
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"type":"message","content":[],"usage":{"input_tokens":100000,"output_tokens":0}}`)
	}))
	t.Cleanup(provider.Close)
	return cluster.Start(t, cluster.Config{Replicas: 2, Env: env.With(harness.Env{
		"ACP_AGENT": "claude", "ANTHROPIC_API_KEY": "dummy-key-for-claude", "ANTHROPIC_BASE_URL": provider.URL, "ACP_MAX_COST_USD": "0.50",
	})}), requests
}

func TestLimitsHoldOverAllReplicas(t *testing.T) {
	c, requests := meteredCluster(t, harness.Env{"ACP_MAX_DAILY_COST_USD": "1.20", "ACP_MAX_PARKED": "1", "ACP_MAX_QUEUED": "1"})
	first, second := c.Replicas[0].A2A(), c.Replicas[1].A2A()

	// ACP_MAX_PARKED
	question := acpagent.Prompt(acpagent.Ask("Which?", "this", "that"))
	parked := first.Send(question).Want(a2a.TaskStateInputRequired)
	second.Send(question).Want(a2a.TaskStateRejected, "ACP_MAX_PARKED")
	second.Cancel(parked.TaskID)
	second.Send(question).Want(a2a.TaskStateInputRequired)

	// ACP_MAX_QUEUED
	running := first.Begin(acpagent.Prompt(acpagent.Say("begun"), acpagent.Wait("go"), askPricedModel), harness.InContext("c")).UntilAnswer("begun")
	queued := second.Begin("hello", harness.InContext("c"))
	queued.Until("it is queued", func() bool { return strings.Contains(queued.StatusText(), "Queued") })
	second.Send("hello", harness.InContext("c")).Want(a2a.TaskStateRejected, "ACP_MAX_QUEUED")
	second.Cancel(queued.TaskID)

	// ACP_MAX_DAILY_COST_USD, for new tasks and for the one that has been running all the while
	second.Send(acpagent.Prompt(askPricedModel, askPricedModel, askPricedModel)).Want(a2a.TaskStateFailed, "ACP_MAX_COST_USD")
	first.Send(acpagent.Prompt(askPricedModel)).Want(a2a.TaskStateCompleted)
	second.Send(acpagent.Prompt(askPricedModel)).Want(a2a.TaskStateCompleted)
	c.Agent.Open("go")
	running.Finish().Want(a2a.TaskStateFailed, "$1.2000 today")
	first.Send("hello").Want(a2a.TaskStateRejected, "$1.2000 today")
	second.Send("hello").Want(a2a.TaskStateRejected, "$1.2000 today")
	equal(t, "the requests that reached the model", requests.Load(), int32(4))
}

func TestATaskKeepsItsCostWhenItsReplicaIsKilled(t *testing.T) {
	c, requests := meteredCluster(t, harness.Env{"ACP_LEASE_MS": "4000"})
	// The first turn has no save, so the next replica plays it from the start.
	turn := c.Replicas[0].A2A().Begin(acpagent.Prompt(askPricedModel, acpagent.Say("paid"), acpagent.Wait("go"), askPricedModel)).UntilAnswer("paid")
	agents := c.Replicas[0].Descendants()
	c.Replicas[0].Kill()
	harness.AwaitGone(t, agents...)
	c.Agent.Open("go")
	c.Replicas[1].A2A().Await(turn.TaskID).Want(a2a.TaskStateFailed, "$0.6000", "ACP_MAX_COST_USD")
	equal(t, "the requests that reached the model", requests.Load(), int32(2))
}
