package binding

import (
	"cmp"
	"context"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	grpcv1 "github.com/a2aproject/a2a-go/v2/a2agrpc/v1"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/ambassy/ambassy/shared/listen"
)

// ServeGRPC makes an HTTP server speak gRPC. It is used instead of gRPC's own server
// so that the very same guard stands before it: Host, token, body limit, and
// the deadline that frees a stream whose client has stopped reading.
func ServeGRPC(server *http.Server, guard listen.Config, h a2asrv.RequestHandler, report func(error)) {
	service := grpc.NewServer(
		grpc.MaxRecvMsgSize(int(min(cmp.Or(guard.MaxBodyBytes, 32<<20), math.MaxInt32))),
		grpc.UnaryInterceptor(func(ctx context.Context, req any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (_ any, err error) {
			defer recoverGRPC(report, &err)
			return next(ctx, req)
		}),
		grpc.StreamInterceptor(func(srv any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, next grpc.StreamHandler) (err error) {
			defer recoverGRPC(report, &err)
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
	guarded := listen.NewGuard(guard).Wrap(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Set("Content-Type", "application/grpc")
		service.ServeHTTP(w, r)
	}))
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if kind := r.Header.Get("Content-Type"); kind != "application/grpc" && kind != "application/grpc+proto" {
			http.Error(w, "this is GRPC_PORT, which speaks only gRPC; JSON-RPC and REST are on PORT", http.StatusUnsupportedMediaType)
			return
		}
		r.Header.Set("Content-Type", "application/grpc+json")
		guarded.ServeHTTP(w, r)
	})
	server.Protocols = new(http.Protocols)
	server.Protocols.SetHTTP1(true) // only to be told the above
	server.Protocols.SetHTTP2(true)
	server.Protocols.SetUnencryptedHTTP2(true)
}

func recoverGRPC(report func(error), err *error) {
	if value := recover(); value != nil {
		*err = status.Error(codes.Internal, reportPanic(report, value).Error())
	}
}

// RefuseGRPC writes a guard's refusal as a gRPC status.
func RefuseGRPC(w http.ResponseWriter, _ *http.Request, httpStatus int, message string) {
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
