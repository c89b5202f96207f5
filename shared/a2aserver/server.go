package a2aserver

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"

	"github.com/a2aproject/a2a-go/v2/a2a"
	sdklog "github.com/a2aproject/a2a-go/v2/log"
	"golang.org/x/sync/errgroup"

	"github.com/ambassy/ambassy/shared/a2aserver/internal/binding"
	"github.com/ambassy/ambassy/shared/a2aserver/internal/card"
	"github.com/ambassy/ambassy/shared/listen"
	"github.com/ambassy/ambassy/shared/service"
)

// A Server is an A2A agent on its bound ports. A program built on package
// service calls [Server.Run]. Any other calls [Server.Serve] and [Server.Shutdown].
type Server struct {
	options   Options
	handler   *Handler
	web, grpc port // grpc is zero if there is none
}

type port struct {
	listener *listen.Listener
	server   *http.Server
}

// New binds the ports and takes over the store's unfinished tasks: parked ones
// go on waiting, and running ones fail. From then on the executor and the hooks
// may be called. Whoever does not go on to Run must call [Server.Shutdown].
func New(ctx context.Context, options Options) (*Server, error) {
	settings, s := &options.Settings, &Server{options: options}
	err := settings.Check()
	if err == nil {
		s.web, err = bind(ctx, settings.httpListener())
	}
	if err == nil {
		s.web.listener.Listener, err = options.TokenFolder.Announce(s.web.listener.Listener, nil)
	}
	if err == nil && settings.GRPCPort.On {
		s.grpc, err = bind(ctx, options.grpcListener())
	}
	if err == nil {
		url := s.web.listener.PublicURL()
		s.handler, err = newHandler(ctx, options, card.Interfaces(url, grpcInCard(s.GRPCAddress(), url, settings.httpListener().Wide())))
	}
	if err != nil {
		s.web.close(ctx)
		s.grpc.close(ctx)
		return nil, err
	}
	s.web.server.Handler = s.handler
	if s.grpc.server != nil {
		binding.ServeGRPC(s.grpc.server, options.grpcListener(), s.handler.tasks, s.handler.tasks.Report)
	}
	return s, nil
}

func bind(ctx context.Context, config listen.Config) (port, error) {
	listener, err := listen.Listen(ctx, config)
	if err != nil {
		return port{}, err
	}
	// Left alone, the SDK logs every client that hangs up to standard error.
	quiet := sdklog.AttachLogger(context.Background(), slog.New(slog.DiscardHandler))
	server := listen.NewServer(nil)
	server.BaseContext = func(net.Listener) context.Context { return quiet }
	return port{listener, server}, nil
}

// grpcInCard returns the gRPC address to give to clients. PUBLIC_URL tells nothing of a proxy
// for gRPC, so its host is of use only where the port itself can be reached from outside.
func grpcInCard(bound, publicURL string, wide bool) string {
	public, err := url.Parse(publicURL)
	if err != nil || !wide || bound == "" {
		return bound
	}
	_, number, _ := net.SplitHostPort(bound)
	return net.JoinHostPort(public.Hostname(), number)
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
func (s *Server) SetCard(described *a2a.AgentCard) error { return s.handler.SetCard(described) }

// Run serves as rt's service until ctx ends, and then shuts down within rt's grace.
func (s *Server) Run(ctx context.Context, rt *service.Runtime) error {
	grpc, ctx := errgroup.WithContext(ctx)
	grpc.Go(s.grpc.serve)
	s.web.server.Handler = s.options.guarded(s.handler.tasks, rt.Health)
	err := rt.Serve(ctx, service.Endpoint{
		Server: s.web.server, Listener: s.web.listener, URL: s.URL(),
		Started: func() {
			if address := s.GRPCAddress(); address != "" {
				rt.Narrate("%s gRPC listening on %s", rt.Name, address)
			}
		},
		Drain: func(ctx context.Context) error {
			defer s.grpc.close(ctx)
			return s.handler.Shutdown(ctx)
		},
	})
	return errors.Join(err, grpc.Wait())
}

// Serve serves until [Server.Shutdown] is called, and then returns nil. If one
// port fails, it closes the other.
func (s *Server) Serve() error {
	ports, failed := errgroup.WithContext(context.Background())
	for _, p := range []port{s.web, s.grpc} {
		ports.Go(func() error {
			defer context.AfterFunc(failed, func() { p.close(failed) })()
			return p.serve()
		})
	}
	return ports.Wait()
}

// Shutdown does what [Handler.Shutdown] does, and closes the ports.
func (s *Server) Shutdown(ctx context.Context) error {
	err := s.handler.Shutdown(ctx)
	s.web.close(ctx)
	s.grpc.close(ctx)
	return err
}

func (p port) serve() error {
	if p.server == nil {
		return nil
	}
	if err := p.server.Serve(p.listener); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("serve %s: %w", p.listener.Addr(), err)
	}
	return nil
}

// close waits for open requests while ctx lasts.
func (p port) close(ctx context.Context) {
	if p.server != nil {
		listen.Shutdown(ctx, p.server)
		_ = p.listener.Close() // it is the server's only once that has served
	}
}
