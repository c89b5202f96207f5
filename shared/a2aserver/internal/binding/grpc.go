package binding

import (
	"bufio"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	grpcv1 "github.com/a2aproject/a2a-go/v2/a2agrpc/v1"
	"github.com/a2aproject/a2a-go/v2/a2apb/v1"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/ambassy/ambassy/shared/a2aserver/internal/budget"
	"github.com/ambassy/ambassy/shared/a2aserver/internal/request"
	"github.com/ambassy/ambassy/shared/listen"
)

// ServeGRPC makes an HTTP server speak gRPC. It is used instead of gRPC's own server
// so that the very same guard stands before it: Host, token, body limit, and
// the deadline that frees a stream whose client has stopped reading.
func ServeGRPC(server *http.Server, guard listen.Config, h a2asrv.RequestHandler, memory *budget.Budget, report func(error)) {
	limit := min(cmp.Or(guard.MaxBodyBytes, 32<<20), math.MaxInt32)
	service := grpc.NewServer(
		grpc.MaxRecvMsgSize(int(limit)),
		grpc.UnaryInterceptor(func(ctx context.Context, req any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (_ any, err error) {
			defer recoverGRPC(report, &err)
			eachProtoPart(req, wrapData)
			response, err := next(ctx, req)
			if exchangeIn(ctx).refusal != nil {
				return nil, busy.Err()
			}
			eachProtoPart(response, unwrapData)
			return response, err
		}),
		grpc.StreamInterceptor(func(srv any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, next grpc.StreamHandler) (err error) {
			defer recoverGRPC(report, &err)
			return next(srv, dataStream{stream})
		}),
		// 0.3 has a service of another name, and garbles files as it does over REST.
		grpc.UnknownServiceHandler(func(any, grpc.ServerStream) error {
			return status.Error(codes.Unimplemented, "this is no method of A2A 1.0, and this agent does not speak 0.3 over gRPC; "+legacyAdvice)
		}),
	)
	grpcv1.NewHandler(adapter{h}).RegisterWith(service)

	// The guard admits only JSON, because a web page cannot post that unasked.
	// Nor can it post gRPC, which therefore passes the guard under JSON's name.
	guarded := listen.NewGuard(guard).Wrap(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Set("Content-Type", "application/grpc")
		ctx, x := beginExchange(r.Context(), memory)
		defer x.release()
		x.overGRPC, x.complete = true, fromProto
		frame, refusal := x.readFrame(r, limit)
		if refusal != nil {
			writeStatus(w, refusal)
			return
		}
		service.ServeHTTP(w, withBody(ctx, r, frame))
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

// readFrame reads a call's one message and measures it, before gRPC would decode it.
func (x *exchange) readFrame(r *http.Request, limit int64) ([]byte, *status.Status) {
	name, ours := strings.CutPrefix(r.URL.Path, "/"+string(a2aService.FullName())+"/")
	method := a2aService.Methods().ByName(protoreflect.Name(name))
	if !ours || method == nil {
		return nil, nil
	}
	const prefixBytes = 5 // a flag for compression, and the length
	body := bufio.NewReaderSize(r.Body, prefixBytes)
	prefix, err := body.Peek(prefixBytes)
	if err != nil {
		return nil, unreadFrame(err)
	}
	length := int64(binary.BigEndian.Uint32(prefix[1:]))
	if prefix[0] != 0 {
		return nil, status.New(codes.Unimplemented, "the message is compressed; send it with no compression")
	} else if length > limit {
		return nil, unreadFrame(&http.MaxBytesError{Limit: limit})
	}
	frame, err := x.read(io.LimitReader(body, prefixBytes+length), int(prefixBytes+length))
	if err != nil {
		return nil, unreadFrame(err)
	}
	size, err := request.MeasureProto(frame[prefixBytes:], method.Input())
	if err != nil {
		return nil, status.New(codes.InvalidArgument, err.Error())
	}
	if x.request.Grow(budget.RequestCost(size.Bytes, size.Values)) != nil {
		return nil, busy
	}
	return frame, nil
}

func unreadFrame(err error) *status.Status {
	if errors.Is(err, budget.ErrFull) {
		return busy
	}
	return statusOf(unreadStatus(err))
}

var (
	a2aService = new(a2apb.Task).ProtoReflect().Descriptor().ParentFile().Services().ByName("A2AService")

	// busy is gRPC's 503 with Retry-After.
	busy, _ = status.New(codes.Unavailable, budget.ErrFull.Error()).WithDetails(
		&errdetails.ErrorInfo{Reason: a2a.ErrorReason(budget.ErrFull), Domain: a2a.ProtocolDomain},
		&errdetails.RetryInfo{RetryDelay: durationpb.New(budget.RetryAfter)})
)

// A dataStream does for a stream what the unary interceptor does for a call.
type dataStream struct{ grpc.ServerStream }

func (s dataStream) RecvMsg(message any) error {
	err := s.ServerStream.RecvMsg(message)
	eachProtoPart(message, wrapData)
	return err
}

func (s dataStream) SendMsg(message any) error {
	eachProtoPart(message, unwrapData)
	return s.ServerStream.SendMsg(message)
}

func recoverGRPC(report func(error), err *error) {
	if value := recover(); value != nil {
		*err = status.Error(codes.Internal, reportPanic(report, value).Error())
	}
}

// RefuseGRPC writes a guard's refusal as a gRPC status.
func RefuseGRPC(w http.ResponseWriter, _ *http.Request, httpStatus int, message string) {
	writeStatus(w, statusOf(httpStatus, message))
}

func statusOf(httpStatus int, message string) *status.Status {
	code := codes.PermissionDenied
	switch httpStatus {
	case http.StatusUnauthorized:
		code = codes.Unauthenticated
	case http.StatusRequestEntityTooLarge:
		code = codes.ResourceExhausted
	case http.StatusRequestTimeout:
		code = codes.DeadlineExceeded
	case http.StatusServiceUnavailable:
		again, _ := status.New(codes.Unavailable, message).WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(budget.RetryAfter)})
		return again
	}
	return status.New(code, message)
}

// writeStatus answers a call that gRPC's server has not seen.
func writeStatus(w http.ResponseWriter, refusal *status.Status) {
	w.Header().Set("Content-Type", "application/grpc")
	w.Header().Set("Grpc-Status", strconv.Itoa(int(refusal.Code())))
	w.Header().Set("Grpc-Message", strings.ReplaceAll(url.PathEscape(refusal.Message()), "%20", " "))
	if refusal.Code() == codes.Unavailable {
		details, _ := proto.Marshal(refusal.Proto())
		w.Header().Set("Grpc-Status-Details-Bin", base64.RawStdEncoding.EncodeToString(details))
		w.Header().Set("Grpc-Retry-Pushback-Ms", strconv.FormatInt(budget.RetryAfter.Milliseconds(), 10))
	}
	w.WriteHeader(http.StatusOK)
}
