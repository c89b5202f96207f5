package a2aserver

import (
	"context"
	"errors"
	"net/http"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/ambassy/ambassy/shared/a2aserver/internal/binding"
	"github.com/ambassy/ambassy/shared/a2aserver/internal/card"
	"github.com/ambassy/ambassy/shared/a2aserver/internal/tasks"
	"github.com/ambassy/ambassy/shared/listen"
	"github.com/ambassy/ambassy/shared/service"
	"github.com/ambassy/ambassy/shared/taskstore"
)

// A Handler is an A2A agent with no port of its own, to mount in any HTTP
// server. It serves all that a [Server] does on its HTTP port, guards included.
type Handler struct {
	tasks   *tasks.Manager
	guarded http.Handler
}

// NewHandler takes over the store's unfinished tasks, as [New] does. Call
// [Handler.Shutdown] before that of the HTTP server, which would wait for open streams.
//
// Settings.PublicURL is required: the card shows it, and the Host check admits
// it. If it has a path, mount the handler behind [http.StripPrefix]. The
// settings that describe a port have no effect, and there is no gRPC.
func NewHandler(ctx context.Context, options Options) (*Handler, error) {
	if options.Settings.PublicURL == "" {
		return nil, errors.New("a2aserver: set Settings.PublicURL to where clients reach the handler")
	}
	if err := options.Settings.Check(); err != nil {
		return nil, err
	}
	return newHandler(ctx, options.withShared(), card.Interfaces(string(options.Settings.PublicURL), ""))
}

func newHandler(ctx context.Context, options Options, interfaces []*a2a.AgentInterface) (*Handler, error) {
	served := options.newCard(interfaces)
	if err := served.Set(options.Card, options.DraftCard); err != nil {
		return nil, err
	}
	manager, err := options.openTasks(ctx, served)
	if err != nil {
		return nil, err
	}
	return &Handler{manager, options.guarded(manager, served, new(service.Health))}, nil
}

func (o Options) openTasks(ctx context.Context, served *card.Card) (*tasks.Manager, error) {
	if o.Executor == nil {
		return nil, errors.New("a2aserver: the executor is nil")
	}
	if _, shared := o.Store.(taskstore.Shared); o.Forward != nil && !shared {
		return nil, errors.New("a2aserver: Forward needs a store that is taskstore.Shared")
	}
	return tasks.Open(ctx, o.tasksConfig(served))
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) { h.guarded.ServeHTTP(w, r) }

// SetCard replaces [Options.Card], also while serving.
func (h *Handler) SetCard(described *a2a.AgentCard) error { return h.tasks.Card.Set(described, false) }

// Shutdown ends running tasks and open streams with a reason, and leaves parked
// tasks parked. If ctx ends while an executor is still at work, it fails that
// task itself and returns ctx's error.
func (h *Handler) Shutdown(ctx context.Context) error { return h.tasks.Close(ctx) }

// guarded returns what is served over HTTP, in the order that a request meets it.
func (o Options) guarded(h a2asrv.RequestHandler, served *card.Card, health *service.Health) http.Handler {
	mux := binding.NewMux(o.traced(h), served, o.withShared().memory, o.report)
	for pattern, route := range o.Routes {
		mux.Handle(pattern, o.Settings.forFixedTokens(route))
	}
	var routed http.Handler = mux
	if o.away != nil {
		routed = binding.RefuseWhile(o.away, mux)
	}
	return listen.NewGuard(o.httpListener()).Wrap(health.Handler("/", routed))
}
