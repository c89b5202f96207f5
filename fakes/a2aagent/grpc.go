package a2aagent

import (
	"context"
	"net"
	"net/http"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	grpcv0 "github.com/a2aproject/a2a-go/v2/a2agrpc/v0"
	grpcv1 "github.com/a2aproject/a2a-go/v2/a2agrpc/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

// serveGRPC listens on a free port of the host that HTTP is on.
func (a *Agent) serveGRPC(beside net.Addr) error {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: beside.(*net.TCPAddr).IP})
	if err != nil {
		return err
	}
	a.GRPCAddr = listener.Addr().String()
	a.grpc = grpc.NewServer(
		grpc.MaxRecvMsgSize(maxBodyBytes),
		grpc.UnaryInterceptor(func(ctx context.Context, req any, info *grpc.UnaryServerInfo, next grpc.UnaryHandler) (answer any, err error) {
			err = a.intercept(ctx, info.FullMethod, func(ctx context.Context) (err error) {
				answer, err = next(ctx, req)
				return err
			})
			return answer, err
		}),
		grpc.StreamInterceptor(func(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, next grpc.StreamHandler) error {
			return a.intercept(stream.Context(), info.FullMethod, func(ctx context.Context) error {
				return next(server, streamWithContext{stream, ctx})
			})
		}),
	)
	if a.script.Version == a2av0.Version {
		grpcv0.NewHandler(a.handler).RegisterWith(a.grpc)
	} else {
		grpcv1.NewHandler(a.handler).RegisterWith(a.grpc)
	}
	a.wg.Go(func() { _ = a.grpc.Serve(listener) }) // returns when Close is called
	return nil
}

func (a *Agent) intercept(ctx context.Context, method string, next func(context.Context) error) error {
	defer a.serving()()
	header := http.Header{}
	incoming, _ := metadata.FromIncomingContext(ctx)
	for name, values := range incoming {
		header[http.CanonicalHeaderKey(name)] = values
	}
	w := &wire{agent: a, req: Request{
		Transport: a2a.TransportProtocolGRPC, Path: method, Host: header.Get(":authority"), Header: header,
	}}
	err := status.Error(codes.Unauthenticated, "a bearer token is required")
	if a.admits(header) {
		err = next(context.WithValue(ctx, wireKey{}, w))
	}
	if w.finish() {
		return status.Error(codes.Unavailable, errBroken.Error())
	}
	return err
}

type streamWithContext struct {
	grpc.ServerStream
	ctx context.Context
}

func (s streamWithContext) Context() context.Context { return s.ctx }
