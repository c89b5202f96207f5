package upstream

import (
	"context"
	"fmt"
	"iter"
	"net/url"
	"strings"
	"sync"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	a2agrpc "github.com/a2aproject/a2a-go/v2/a2agrpc/v1"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/ambassy/ambassy/mcpbridge/internal/dialect"
	"github.com/ambassy/ambassy/shared/safetext"
	"github.com/ambassy/ambassy/shared/tracing"
)

// grpcClient is the SDK's client: protobuf leaves no room for dialects.
type grpcClient struct{ *a2aclient.Client }

func (a *Agent) newGRPCClient(ctx context.Context, e *Endpoint) (client, error) {
	factory := a2aclient.TransportFactoryFn(func(context.Context, *a2a.AgentCard, *a2a.AgentInterface) (a2aclient.Transport, error) {
		return a.grpc.transport(a.target, e.address)
	})
	sdk, err := a2aclient.NewFromEndpoints(ctx, []*a2a.AgentInterface{&e.Interface},
		a2aclient.WithDefaultsDisabled(), a2aclient.WithTransport(a2a.TransportProtocolGRPC, factory))
	return grpcClient{sdk}, err
}

func (c grpcClient) send(ctx context.Context, request *a2a.SendMessageRequest, streamed bool) iter.Seq2[a2a.Event, error] {
	if extensions := request.Message.Extensions; len(extensions) > 0 {
		ctx = a2aclient.AttachServiceParams(ctx, a2aclient.ServiceParams{a2a.SvcParamExtensions: extensions})
	}
	if streamed {
		return c.SendStreamingMessage(ctx, request)
	}
	return func(yield func(a2a.Event, error) bool) { yield(c.SendMessage(ctx, request)) }
}

// grpcChannel is an agent's one gRPC connection. It outlives an Endpoint, so that
// fetching the card again does not cut the streams that are open.
type grpcChannel struct {
	mu     sync.Mutex
	origin string
	conn   *grpc.ClientConn
}

func (c *grpcChannel) transport(target Target, address *url.URL) (a2aclient.Transport, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.origin != origin(address) {
		conn, err := dialGRPC(target, address)
		if err != nil {
			return nil, err
		}
		if c.conn != nil {
			_ = c.conn.Close()
		}
		c.origin, c.conn = origin(address), conn
	}
	// The agent has just served its card, so waiting out a back-off of up to
	// two minutes would only keep it unreachable.
	c.conn.ResetConnectBackoff()
	return a2agrpc.NewGRPCTransport(c.conn), nil
}

func (c *grpcChannel) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.conn != nil {
		_ = c.conn.Close()
	}
}

func dialGRPC(target Target, address *url.URL) (*grpc.ClientConn, error) {
	security := insecure.NewCredentials()
	if address.Scheme == "https" {
		security = credentials.NewTLS(nil)
	}
	calls := grpcCalls{target, address}
	// Naming the resolver keeps a card from choosing one, such as "unix:".
	_, hostPort, _ := strings.Cut(origin(address), "://")
	return grpc.NewClient("passthrough:///"+hostPort,
		grpc.WithTransportCredentials(security),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(dialect.MaxBytes)),
		grpc.WithUnaryInterceptor(calls.unary),
		grpc.WithStreamInterceptor(calls.stream))
}

// grpcCalls does for gRPC what roundTripper does for HTTP. It has to sit below
// the SDK, which reports a failed connection as the agent's internal error.
type grpcCalls struct {
	target  Target
	address *url.URL
}

func (g grpcCalls) unary(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
	if err := g.target.renewToken(ctx, g.address); err != nil {
		return err
	}
	var reached peer.Peer
	err := invoke(g.addHeaders(ctx), method, request, reply, conn, append(opts, grpc.Peer(&reached))...)
	return g.explain(err, reached.Addr != nil)
}

func (g grpcCalls) stream(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, opts ...grpc.CallOption) (grpc.ClientStream, error) {
	if err := g.target.renewToken(ctx, g.address); err != nil {
		return nil, err
	}
	stream, err := open(g.addHeaders(ctx), desc, conn, method, opts...)
	if err != nil {
		return nil, g.explain(err, false)
	}
	return grpcStream{stream, g}, nil
}

func (g grpcCalls) addHeaders(ctx context.Context) context.Context {
	for name, values := range g.target.headersFor(g.address) {
		ctx = metadata.AppendToOutgoingContext(ctx, name, values[0])
	}
	for name, value := range tracing.Headers(ctx) {
		ctx = metadata.AppendToOutgoingContext(ctx, name, value)
	}
	return ctx
}

func (g grpcCalls) explain(err error, connected bool) error {
	switch code := status.Code(err); {
	case code == codes.Unavailable && !connected:
		return unreachable(g.address, err)
	case code == codes.Unauthenticated || code == codes.PermissionDenied:
		return g.target.denied(g.address, "gRPC "+code.String(), remedyGRPC)
	case code == codes.Unavailable || code == codes.ResourceExhausted:
		for _, detail := range status.Convert(err).Details() {
			if retry, ok := detail.(*errdetails.RetryInfo); ok {
				answer := fmt.Errorf("%s answered gRPC %s (%.300s)", origin(g.address), code, safetext.Line(status.Convert(err).Message()))
				return faultf(Refused, "%w", &busyError{answer, min(max(retry.GetRetryDelay().AsDuration(), shortestDelay), longestDelay)})
			}
		}
	}
	return err
}

type grpcStream struct {
	grpc.ClientStream
	calls grpcCalls
}

func (s grpcStream) RecvMsg(message any) error {
	return s.calls.explain(s.ClientStream.RecvMsg(message), true)
}
