package a2aserver

import (
	"cmp"
	"context"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	grpcv1 "github.com/a2aproject/a2a-go/v2/a2agrpc/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/ambassy/ambassy/shared/listen"
)

// grpcDoor describes the gRPC listener and its guard.
func (s *Settings) grpcDoor() listen.Config {
	door := s.door()
	door.Port, door.Names.Port = int(s.GRPCPort.Port), "GRPC_PORT"
	door.OpenPaths, door.Refuse = nil, refuseGRPC
	return door
}

// newGRPCServer serves gRPC from net/http rather than from gRPC's own listener,
// so that the very same guard stands before it: Host, token, body limit, and
// the deadline that frees a stream whose client has stopped reading.
func (h *handler) newGRPCServer() *http.Server {
	door := h.Settings.grpcDoor()
	service := grpc.NewServer(
		grpc.MaxRecvMsgSize(int(min(cmp.Or(door.MaxBodyBytes, 32<<20), math.MaxInt32))),
		grpc.UnaryInterceptor(func(ctx context.Context, req any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (_ any, err error) {
			defer h.recoverGRPC(&err)
			return next(ctx, req)
		}),
		grpc.StreamInterceptor(func(srv any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, next grpc.StreamHandler) (err error) {
			defer h.recoverGRPC(&err)
			return next(srv, stream)
		}),
		// 0.3 has a service of another name, and garbles files as it does over REST.
		grpc.UnknownServiceHandler(func(any, grpc.ServerStream) error {
			return status.Error(codes.Unimplemented, "this is no method of A2A 1.0, and this agent does not speak 0.3 over gRPC; "+legacyAdvice)
		}),
	)
	grpcv1.NewHandler(h).RegisterWith(service)

	// The guard admits only JSON, because a web page cannot post that unasked.
	// Nor can it post gRPC, which therefore passes the guard under JSON's name.
	const disguise = "application/grpc+json"
	guarded := listen.NewGuard(door).Wrap(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Set("Content-Type", "application/grpc")
		service.ServeHTTP(w, r)
	}))
	server := listen.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if kind := r.Header.Get("Content-Type"); kind != "application/grpc" && kind != "application/grpc+proto" {
			http.Error(w, "this is GRPC_PORT, which speaks only gRPC; JSON-RPC and REST are on PORT", http.StatusUnsupportedMediaType)
			return
		}
		r.Header.Set("Content-Type", disguise)
		guarded.ServeHTTP(w, r)
	}))
	server.Protocols = new(http.Protocols)
	server.Protocols.SetHTTP1(true) // only to be told the above
	server.Protocols.SetHTTP2(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	return server
}

func (h *handler) recoverGRPC(err *error) {
	if value := recover(); value != nil {
		*err = status.Error(codes.Internal, h.panicked(value).Error())
	}
}

// refuseGRPC writes a guard's refusal as a gRPC status.
func refuseGRPC(w http.ResponseWriter, _ *http.Request, httpStatus int, message string) {
	code := codes.PermissionDenied
	switch httpStatus {
	case http.StatusUnauthorized:
		code = codes.Unauthenticated
	case http.StatusRequestEntityTooLarge:
		code = codes.ResourceExhausted
	}
	w.Header().Set("Content-Type", "application/grpc")
	w.Header().Set("Grpc-Status", strconv.Itoa(int(code)))
	w.Header().Set("Grpc-Message", strings.ReplaceAll(url.PathEscape(message), "%20", " "))
	w.WriteHeader(http.StatusOK)
}
