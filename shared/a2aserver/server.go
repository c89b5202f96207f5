package a2aserver

import (
	"context"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"golang.org/x/sync/errgroup"

	"github.com/ambassy/ambassy/shared/a2aserver/internal/binding"
	"github.com/ambassy/ambassy/shared/a2aserver/internal/card"
	"github.com/ambassy/ambassy/shared/service"
)

// A Server is an A2A agent on its bound ports. A program built on package
// service calls [Server.Run]. Any other calls [Server.Serve] and [Server.Shutdown].
type Server struct {
	ports
	options Options
	handler *Handler
}

// New binds the ports and takes over the store's unfinished tasks: parked ones
// go on waiting, and running ones fail. From then on the executor and the hooks
// may be called. Whoever does not go on to Run must call [Server.Shutdown].
func New(ctx context.Context, options Options) (_ *Server, err error) {
	options = options.withShared()
	s := &Server{options: options}
	if s.ports, err = bindPorts(ctx, options); err != nil {
		return nil, err
	}
	if s.handler, err = newHandler(ctx, options, card.Interfaces(s.publicURL, s.publicGRPC)); err != nil {
		s.close(ctx)
		return nil, err
	}
	s.web.server.Handler = s.handler
	if s.grpc.server != nil {
		binding.ServeGRPC(s.grpc.server, options.grpcListener(), options.traced(s.handler.tasks), options.memory, s.handler.tasks.Report)
	}
	return s, nil
}

// URL returns the address really bound, such as "http://127.0.0.1:41241/".
func (s *Server) URL() string { return s.web.listener.URL() }

// GRPCAddress returns the host:port really bound for gRPC, or "".
func (s *Server) GRPCAddress() string { return s.grpc.address() }

// SetCard replaces [Options.Card], also while serving.
func (s *Server) SetCard(described *a2a.AgentCard) error { return s.handler.SetCard(described) }

// Run serves as rt's service until ctx ends, and then shuts down within rt's grace.
func (s *Server) Run(ctx context.Context, rt *service.Runtime) error {
	s.web.server.Handler = s.options.guarded(s.handler.tasks, s.handler.tasks.Card, rt.Health)
	return s.run(ctx, rt, s.handler.Shutdown)
}

// Serve serves until [Server.Shutdown] is called, and then returns nil. If one
// port fails, it closes the other.
func (s *Server) Serve() error {
	serving, failed := errgroup.WithContext(context.Background())
	for _, p := range []port{s.web, s.grpc} {
		serving.Go(func() error {
			defer context.AfterFunc(failed, func() { p.close(failed) })()
			return p.serve()
		})
	}
	return serving.Wait()
}

// Shutdown does what [Handler.Shutdown] does, and closes the ports.
func (s *Server) Shutdown(ctx context.Context) error {
	err := s.handler.Shutdown(ctx)
	s.close(ctx)
	return err
}
