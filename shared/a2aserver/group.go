package a2aserver

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"
	"sync"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"golang.org/x/sync/errgroup"

	"github.com/ambassy/ambassy/shared/a2aserver/internal/a2aerr"
	"github.com/ambassy/ambassy/shared/a2aserver/internal/binding"
	"github.com/ambassy/ambassy/shared/a2aserver/internal/budget"
	"github.com/ambassy/ambassy/shared/a2aserver/internal/card"
	"github.com/ambassy/ambassy/shared/a2aserver/internal/tasks"
	"github.com/ambassy/ambassy/shared/service"
	"github.com/ambassy/ambassy/shared/tracing/a2aspan"
)

// A Group is several agents on the same ports, behind the same tokens. Each is
// served under /<name>/, and the first also at /. gRPC has no paths, so there a
// card gives the name as the tenant of its interface.
type Group struct {
	ports
	options Options
	members []*Member
	// answering is read-locked by each request over HTTP, until it ends or turns out to be a subscription.
	answering sync.RWMutex
}

// A Member is one agent of a [Group]. Its card is served from the start, and its
// tasks once it is open.
type Member struct {
	// Health answers /<name>/readyz.
	Health service.Health

	name      string
	startSpan a2aspan.Starter
	settings  Settings
	memory    *budget.Budget
	cards     []*card.Card  // under its name and, for the first member, at /
	answering *sync.RWMutex // the group's

	mu      sync.Mutex
	tasks   *tasks.Manager
	fault   error // why it is not open
	stopped bool
}

// NewGroup binds the ports. Of the options it takes Settings, TokenFolder, Report, TracerProvider,
// and Routes, which are served at /. Whoever does not go on to Run must call [Group.Shutdown].
func NewGroup(ctx context.Context, options Options) (*Group, error) {
	bound, err := bindPorts(ctx, options)
	if err != nil {
		return nil, err
	}
	return &Group{ports: bound, options: options.withShared()}, nil
}

// URL returns the address really bound, such as "http://127.0.0.1:41241/".
func (g *Group) URL() string { return g.web.listener.URL() }

// Add makes room for an agent, with a card that clients are told not to cache. Call it
// before Run. The name is one segment of a path, and none that A2A's REST binding uses.
func (g *Group) Add(name string, draft *a2a.AgentCard) (*Member, error) {
	interfaces := card.Interfaces(strings.TrimSuffix(g.publicURL, "/")+"/"+name+"/", g.publicGRPC)
	for _, offer := range interfaces {
		if offer.ProtocolBinding == a2a.TransportProtocolGRPC {
			offer.Tenant = name
		}
	}
	m := &Member{name: name, settings: g.options.Settings, memory: g.options.memory, answering: &g.answering, startSpan: g.options.traced(nil).start, cards: []*card.Card{g.options.newCard(interfaces)}, fault: errors.New("it is starting")}
	if len(g.members) == 0 {
		m.cards = append(m.cards, g.options.newCard(card.Interfaces(g.publicURL, g.publicGRPC)))
	}
	g.members = append(g.members, m)
	return m, m.setCard(draft, true)
}

// Run serves as rt's service until ctx ends, and then shuts down within rt's grace.
func (g *Group) Run(ctx context.Context, rt *service.Runtime) error {
	root := g.options.guarded(byTenant(g.find), g.members[0].cards[1], rt.Health)
	named, options := map[string]http.Handler{}, g.options
	options.Routes = nil
	for _, m := range g.members {
		m.Health.StopWith(rt.Health)
		named[m.name] = http.StripPrefix("/"+m.name, options.guarded(byTenant(m.handler), m.cards[0], &m.Health))
	}
	// Not a ServeMux, which would send its redirects before any guard had seen the request.
	g.web.server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		g.answering.RLock()
		answered := sync.OnceFunc(g.answering.RUnlock)
		defer answered()
		r = r.WithContext(context.WithValue(r.Context(), answeredKey{}, answered))
		name, _, slash := strings.Cut(strings.TrimPrefix(r.URL.EscapedPath(), "/"), "/")
		if named[name] != nil && !slash {
			r = r.Clone(r.Context())
			r.URL.Path += "/"
		}
		cmp.Or(named[name], root).ServeHTTP(w, r)
	})
	if g.grpc.server != nil {
		binding.ServeGRPC(g.grpc.server, options.grpcListener(), options.traced(byTenant(g.find)), options.memory, options.report)
	}
	if g.grpc.server != nil && options.away != nil {
		g.grpc.server.Handler = binding.RefuseGRPCWhile(options.away, g.grpc.server.Handler)
	}
	return g.run(ctx, rt, g.stopMembers)
}

// IfQuiet returns what decide does, and holds back requests over HTTP meanwhile. While one is being
// answered, subscriptions aside, it returns false at once. So decide can look at the stores and stop
// the service, and no message falls in between.
func (g *Group) IfQuiet(decide func() bool) bool {
	if !g.answering.TryLock() {
		return false
	}
	defer g.answering.Unlock()
	return decide()
}

// answeredKey has, in a request's context, the function after which [Group.IfQuiet] no longer counts the request.
type answeredKey struct{}

// find gives the handler for a request that came to / or over gRPC.
func (g *Group) find(tenant string) (a2asrv.RequestHandler, error) {
	var names []string
	for _, m := range g.members {
		if tenant == m.name || tenant == "" || len(g.members) == 1 {
			return m.handler(tenant)
		}
		names = append(names, m.name)
	}
	return nil, a2aerr.New(a2a.ErrInvalidParams, "the tenant %s is no agent here; the agents are %s", a2aerr.Quote(tenant), strings.Join(names, ", "))
}

// Shutdown does what [Handler.Shutdown] does for each member, and closes the ports.
func (g *Group) Shutdown(ctx context.Context) error {
	defer g.close(ctx)
	return g.stopMembers(ctx)
}

func (g *Group) stopMembers(ctx context.Context) error {
	var stopping errgroup.Group
	for _, m := range g.members {
		m.mu.Lock()
		m.stopped = true
		if open := m.tasks; open != nil {
			stopping.Go(func() error { return open.Close(ctx) })
		}
		m.mu.Unlock()
	}
	return stopping.Wait()
}

// Open takes over the store's unfinished tasks, as [New] does. It may be called while the
// group runs, and again if it fails. The options that concern the ports and the card have no effect.
func (m *Member) Open(ctx context.Context, options Options) (err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.stopped {
		return ErrShutdown
	}
	options.Settings, options.memory = m.settings, m.memory
	for _, served := range m.cards {
		if err := served.SetSendOnce(options.hasReceipts()); err != nil {
			return err
		}
	}
	m.tasks, err = options.openTasks(ctx, m.cards[0])
	return err
}

// SetFault says why the member is not open. Every request that passes the guards is told so.
func (m *Member) SetFault(err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.fault = err
}

func (m *Member) handler(string) (a2asrv.RequestHandler, error) {
	open, err := m.manager()
	if err != nil {
		return nil, err
	}
	return open.Handler(), nil
}

func (m *Member) manager() (*tasks.Manager, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.tasks == nil {
		// Not an internal error, after which a caller cannot know whether its message was taken.
		return nil, a2aerr.New(a2a.ErrInvalidRequest, "the agent %s takes no requests: %v", m.name, m.fault)
	}
	return m.tasks, nil
}

// SetCard replaces the member's card, also while serving.
func (m *Member) SetCard(described *a2a.AgentCard) error { return m.setCard(described, false) }

func (m *Member) setCard(described *a2a.AgentCard, draft bool) (err error) {
	for _, served := range m.cards {
		err = cmp.Or(err, served.Set(described, draft))
	}
	return err
}
