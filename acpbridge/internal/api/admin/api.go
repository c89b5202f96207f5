// Package admin is the API through which the operator acts on a running bridge. The console
// calls its methods, and the commands reach some of them as JSON over a socket, of which both
// ends are here. Each call that acts is made in the name of an actor, which goes on the record.
package admin

import (
	"encoding/json"
	"net/http"

	"github.com/ambassy/ambassy/acpbridge/internal/api/console/access"
	"github.com/ambassy/ambassy/acpbridge/internal/core/activity"
	"github.com/ambassy/ambassy/acpbridge/internal/core/approval"
	"github.com/ambassy/ambassy/acpbridge/internal/core/retention"
	"github.com/ambassy/ambassy/acpbridge/internal/core/traffic"
)

// API is what an operator can see and do. A bridge has one, whose fields are set before its first call.
type API struct {
	Agents []*Agent
	// Callers are those with a fixed token, the usual one first.
	Callers []string
	// SignsIn reports whether a caller is a user of the identity provider.
	SignsIn func(caller string) bool
	// Mcpbridge is the shell command that starts an mcpbridge with this bridge's settings.
	Mcpbridge string
	Caps      traffic.Caps

	Approvals *approval.Queue
	Feed      activity.Feed
	Logins    *access.Logins // nil if the console is off
	Cluster   *Cluster       // nil for a lone bridge
}

// handler serves the socket in the folder of one agent.
func (api *API) handler(actor, agent string) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /approvals", route(api.approvals))
	mux.Handle("POST /approvals", route(func(_ *http.Request, answer approval.Answer) (approval.Pending, error) {
		return api.Decide(actor, answer)
	}))
	mux.Handle("POST /prune", route(func(r *http.Request, request retention.Request) (retention.Report, error) {
		services, err := api.serving(agent)
		if err != nil {
			return retention.Report{}, err
		}
		return services.Pruner.Prune(r.Context(), actor, request), nil
	}))
	api.serveLogins(mux, actor)
	return mux
}

// route makes a handler of a function. The request's body, if it has one, is decoded
// into In. An error reaches the client as text.
func route[In, Out any](handle func(r *http.Request, in In) (Out, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var in In
		if r.ContentLength != 0 {
			if err := json.NewDecoder(r.Body).Decode(&in); err != nil {
				http.Error(w, "the request is not the JSON expected: "+err.Error(), http.StatusBadRequest)
				return
			}
		}
		out, err := handle(r, in)
		if err != nil {
			http.Error(w, err.Error(), http.StatusUnprocessableEntity)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(out) // the client sees a cut answer for what it is
	})
}
