package upstream

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/ambassy/ambassy/shared/config"
)

func TestGRPCCarriesHeadersAndADelay(t *testing.T) {
	keys := make(chan []string, 1)
	server := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		keys <- metadata.ValueFromIncomingContext(stream.Context(), "x-key")
		busy, _ := status.New(codes.ResourceExhausted, "busy").WithDetails(&errdetails.RetryInfo{})
		return busy.Err()
	}))
	agent := agentAt(t, Target{Headers: map[string]config.Secret{"X-Key": "sesame"}}, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			fmt.Fprintf(w, `{"supportedInterfaces":[{"url":%q,"protocolBinding":"GRPC"}]}`, r.Host)
			return
		}
		server.ServeHTTP(w, r)
	})
	err := sendHello(t, agent)
	if delay, busy := RetryAfter(err); !busy || delay != time.Millisecond {
		t.Fatalf("got %v, %t: %v", delay, busy, err)
	}
	if got := <-keys; fmt.Sprint(got) != "[sesame]" {
		t.Errorf("the agent got the keys %v", got)
	}
}
