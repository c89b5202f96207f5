package a2aserver

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"

	sdklog "github.com/a2aproject/a2a-go/v2/log"
	"golang.org/x/sync/errgroup"

	"github.com/ambassy/ambassy/shared/a2aserver/internal/budget"
	"github.com/ambassy/ambassy/shared/listen"
	"github.com/ambassy/ambassy/shared/service"
)

// ports are those of a [Server] or a [Group].
type ports struct {
	web, grpc port // grpc is zero if there is none
	// publicURL and publicGRPC are what a card says of them.
	publicURL, publicGRPC string
}

type port struct {
	listener *listen.Listener
	server   *http.Server
}

func bindPorts(ctx context.Context, options Options) (p ports, err error) {
	settings := &options.Settings
	if err = settings.Check(); err == nil {
		p.web, err = bind(ctx, settings.httpListener())
	}
	if err == nil {
		p.web.listener.Listener, err = options.TokenFolder.Announce(p.web.listener.Listener, nil)
	}
	if err == nil && settings.GRPCPort.On {
		p.grpc, err = bind(ctx, options.grpcListener())
	}
	if err != nil {
		p.close(ctx)
		return ports{}, err
	}
	p.publicURL = p.web.listener.PublicURL()
	p.publicGRPC = grpcInCard(p.grpc.address(), p.publicURL, settings.httpListener().Wide())
	return p, nil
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

// run serves until ctx ends, and then has shutdown settle the tasks within rt's grace.
func (p ports) run(ctx context.Context, rt *service.Runtime, shutdown func(context.Context) error) error {
	budget.LimitHeap()
	grpc, ctx := errgroup.WithContext(ctx)
	grpc.Go(p.grpc.serve)
	err := rt.Serve(ctx, service.Endpoint{
		Server: p.web.server, Listener: p.web.listener, URL: p.web.listener.URL(),
		Started: func() {
			if address := p.grpc.address(); address != "" {
				rt.Narrate("%s gRPC listening on %s", rt.Name, address)
			}
		},
		Drain: func(ctx context.Context) error {
			defer p.grpc.close(ctx)
			return shutdown(ctx)
		},
	})
	return errors.Join(err, grpc.Wait())
}

func (p ports) close(ctx context.Context) {
	p.web.close(ctx)
	p.grpc.close(ctx)
}

func (p port) address() string {
	if p.listener == nil {
		return ""
	}
	return p.listener.Addr().String()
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
