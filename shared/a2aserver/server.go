package a2aserver

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"sync"

	"github.com/a2aproject/a2a-go/v2/a2a"
	sdklog "github.com/a2aproject/a2a-go/v2/log"

	"github.com/ambassy/ambassy/shared/listen"
	"github.com/ambassy/ambassy/shared/service"
)

// A Server is an A2A agent on its bound ports. A program built on package
// service calls [Server.Run]. Any other calls [Server.Serve] and [Server.Shutdown].
type Server struct {
	handler *handler
	ways    []*a2a.AgentInterface
	web     port
	grpc    port // zero if there is none
}

type port struct {
	listener *listen.Listener
	server   *http.Server
}

// New binds the ports and takes over the store's unfinished tasks: parked ones
// go on waiting, and running ones fail. From then on the executor and the hooks
// may be called. Whoever does not go on to Run must call [Server.Shutdown].
func New(ctx context.Context, options Options) (*Server, error) {
	if options.Executor == nil {
		return nil, errors.New("a2aserver: the executor is nil")
	}
	if err := options.Settings.Check(); err != nil {
		return nil, err
	}
	s := &Server{handler: &handler{table: newTable(options)}}
	err := s.bind(ctx)
	if err == nil {
		err = s.setCard(options.Card, options.DraftCard)
	}
	if err == nil {
		err = s.handler.restore(ctx)
	}
	if err != nil {
		_ = s.Shutdown(ctx) // the first error is the one to act on
		return nil, err
	}
	return s, nil
}

func (s *Server) bind(ctx context.Context) error {
	settings := &s.handler.Settings
	listener, err := listen.Listen(ctx, settings.door())
	if err != nil {
		return err
	}
	s.web = newPort(listener, listen.NewServer(nil))
	if !settings.GRPCPort.On {
		s.ways = interfaces(listener.PublicURL(), "")
		return nil
	}

	grpcListener, err := listen.Listen(ctx, settings.grpcDoor())
	if err != nil {
		return err
	}
	s.grpc = newPort(grpcListener, s.handler.newGRPCServer())
	s.ways = interfaces(listener.PublicURL(), grpcInCard(s.GRPCAddress(), listener.PublicURL(), settings.door().Wide()))
	return nil
}

// grpcInCard returns the gRPC address to give to clients. PUBLIC_URL tells nothing of a proxy
// for gRPC, so its host is of use only where the port itself can be reached from outside.
func grpcInCard(bound, publicURL string, wide bool) string {
	host, number, _ := net.SplitHostPort(bound)
	if public, err := url.Parse(publicURL); err == nil && wide {
		host = public.Hostname()
	}
	return net.JoinHostPort(host, number)
}

func newPort(listener *listen.Listener, server *http.Server) port {
	// Left alone, the SDK logs every client that hangs up to standard error.
	quiet := sdklog.AttachLogger(context.Background(), slog.New(slog.DiscardHandler))
	server.BaseContext = func(net.Listener) context.Context { return quiet }
	return port{listener, server}
}

// URL returns the address really bound, such as "http://127.0.0.1:41241/".
func (s *Server) URL() string { return s.web.listener.URL() }

// GRPCAddress returns the host:port really bound for gRPC, or "".
func (s *Server) GRPCAddress() string {
	if s.grpc.listener == nil {
		return ""
	}
	return s.grpc.listener.Addr().String()
}

// SetCard replaces [Options.Card], also while serving.
func (s *Server) SetCard(described *a2a.AgentCard) error { return s.setCard(described, false) }

func (s *Server) setCard(described *a2a.AgentCard, draft bool) error {
	c, err := newCard(described, &s.handler.Settings, s.ways)
	if err == nil {
		c.draft = draft
		s.handler.card.Store(c)
	}
	return err
}

// Run serves as rt's service until ctx ends, and then shuts down within rt's grace.
func (s *Server) Run(ctx context.Context, rt *service.Runtime) error {
	ctx, fail := context.WithCancel(ctx)
	defer fail()
	var (
		serving sync.WaitGroup
		grpcErr error
	)
	if s.grpc.server != nil {
		serving.Go(func() {
			defer fail()
			grpcErr = s.grpc.serve()
		})
	}
	s.web.server.Handler = s.guarded(rt.Health)
	err := rt.Serve(ctx, service.Endpoint{
		Server: s.web.server, Listener: s.web.listener, URL: s.URL(),
		Started: func() {
			if address := s.GRPCAddress(); address != "" {
				rt.Narrate("%s gRPC listening on %s", rt.Name, address)
			}
		},
		Drain: func(ctx context.Context) error {
			defer s.grpc.shutDown(ctx)
			return s.handler.close(ctx)
		},
	})
	serving.Wait()
	return errors.Join(err, grpcErr)
}

// Serve serves until [Server.Shutdown] is called, and then returns nil.
func (s *Server) Serve() error {
	s.web.server.Handler = s.guarded(new(service.Health))
	if s.grpc.server == nil {
		return s.web.serve()
	}
	results := make(chan error, 2)
	go func() { results <- s.web.serve() }()
	go func() { results <- s.grpc.serve() }()
	err := <-results
	if err != nil {
		_, _ = s.web.server.Close(), s.grpc.server.Close()
	}
	return errors.Join(err, <-results)
}

// Shutdown ends running tasks and open streams with a reason, leaves parked
// tasks parked, and closes the ports. If ctx ends while an executor is still at
// work, it fails that task itself and returns ctx's error.
func (s *Server) Shutdown(ctx context.Context) error {
	err := s.handler.close(ctx)
	s.web.shutDown(ctx)
	s.grpc.shutDown(ctx)
	return err
}

func (s *Server) guarded(health *service.Health) http.Handler {
	door := s.handler.Settings.door()
	door.Refuse = refuse
	return listen.NewGuard(door).Wrap(health.Handler("/", s.handler.routes()))
}

func (p port) serve() error {
	if err := p.server.Serve(p.listener); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("serve %s: %w", p.listener.Addr(), err)
	}
	return nil
}

// shutDown waits for open requests while ctx lasts, and then closes the port.
func (p port) shutDown(ctx context.Context) {
	if p.server == nil {
		return
	}
	listen.Shutdown(ctx, p.server)
	_ = p.listener.Close() // it is the server's only once that has served
}
