//go:build cluster

package cluster_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/cluster"
	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

// A stuckWebhook never answers its first request, and refuses its second for now.
type stuckWebhook struct {
	mu          sync.Mutex
	ids, bodies []string
}

func (h *stuckWebhook) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	h.mu.Lock()
	h.ids, h.bodies = append(h.ids, r.Header.Get("X-A2A-Notification-Id")), append(h.bodies, string(body))
	n := len(h.ids)
	h.mu.Unlock()
	switch n {
	case 1:
		<-r.Context().Done()
	case 2:
		w.WriteHeader(http.StatusServiceUnavailable)
	}
}

func (h *stuckWebhook) got() (ids, bodies []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.ids), slices.Clone(h.bodies)
}

func TestPushGoesOnInOrderAfterItsReplicaIsKilled(t *testing.T) {
	t.Parallel()
	hook := &stuckWebhook{}
	server := httptest.NewServer(hook)
	t.Cleanup(server.Close)
	c := cluster.Start(t, cluster.Config{Replicas: 1, Env: harness.Env{"A2A_PUSH_HOSTS": "127.0.0.1", "ACP_LEASE_MS": "4000"}})
	request := harness.Message(acpagent.Prompt(acpagent.Say("the answer")))
	request.Config = &a2a.SendMessageConfig{PushConfig: &a2a.PushConfig{URL: server.URL}}
	_, err := c.Replicas[0].A2A().SendMessage(harness.Context(t), request)
	must(t, err)
	harness.Eventually(t, "the first replica is delivering", func() bool { ids, _ := hook.got(); return len(ids) > 0 })
	c.Replicas[0].Kill()
	c.Add()

	harness.Eventually(t, "the queue is empty", func() bool { return c.SQL("SELECT count(*) FROM notifications") == "0" })
	ids, bodies := hook.got()
	equal(t, "the ids of the first three requests", ids[:3], []string{ids[0], ids[0], ids[0]})
	equal(t, "how many later ones differ", len(slices.Compact(slices.Sorted(slices.Values(ids[2:])))), len(ids)-2)
	place := func(text string) int {
		return slices.IndexFunc(bodies[2:], func(body string) bool { return strings.Contains(body, text) })
	}
	if answer := place(`"artifactUpdate"`); place("TASK_STATE_SUBMITTED") != 0 || answer < 1 || place("TASK_STATE_COMPLETED") != len(bodies)-3 {
		t.Errorf("the webhook got:\n%s", strings.Join(bodies, "\n"))
	}
}
