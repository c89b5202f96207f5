package turn

import (
	"context"
	"sync"

	acp "github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/acpbridge/internal/core/traffic"
	"github.com/ambassy/ambassy/acpbridge/internal/policy"
)

// maxRemembered bounds the hosts and refusals that one turn keeps in mind.
const maxRemembered = 1000

// AllowHost asks the operator about a host, if the operator wants to be asked. Tools
// open many connections and try again, so one verdict stands for the whole turn.
func (t *turn) AllowHost(_ context.Context, hostPort string) bool {
	return t.once(hostPort, func() bool {
		request, verdict := policy.Connection(hostPort)
		// Not under the connection's context: a tool may give up long before a person answers.
		return t.settle(t.requests, request, verdict).Allow
	})
}

// RefusedTraffic tells the caller of what the gateway or the proxy did not pass.
func (t *turn) RefusedTraffic(what, reason string) {
	t.once(what+"\n"+reason, func() bool {
		t.Events.Emit(traffic.Refusal(what, reason))
		t.tellRefused(what, acp.ToolKindFetch, reason)
		return false
	})
}

// Stop fails the turn.
func (t *turn) Stop(cause error) { t.stop(cause) }

// once returns what decide said the first time that it was given this key.
func (t *turn) once(key string, decide func() bool) bool {
	t.mu.Lock()
	if known := t.verdicts[key]; known != nil {
		decide = known
	} else if len(t.verdicts) < maxRemembered {
		decide = sync.OnceValue(decide)
		t.verdicts[key] = decide
	}
	t.mu.Unlock()
	return decide()
}
