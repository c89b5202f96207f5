// Package traces checks the spans that the built programs send to an OTLP receiver.
package traces

import (
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	otlp "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	common "go.opentelemetry.io/proto/otlp/common/v1"
	spans "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/ambassy/ambassy/e2e/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// callersSpan is the parent in every traceparent that a test sends.
const callersSpan = "00f067aa0ba902b7"

// A traceID stands for a trace that a test begins.
type traceID byte

func (id traceID) String() string { return fmt.Sprintf("%032x", byte(id)) }
func (id traceID) parent() string { return "00-" + id.String() + "-" + callersSpan + "-01" }

// collector receives OTLP over both HTTP and gRPC on one port.
type collector struct {
	otlp.UnimplementedTraceServiceServer
	t   *testing.T
	URL string

	mu    sync.Mutex
	spans []span
	keys  []string // the x-key header of each request
	text  string   // all that was sent
}

type span struct {
	*spans.Span
	service string
}

func newCollector(t *testing.T) *collector {
	c, overGRPC := &collector{t: t}, grpc.NewServer()
	otlp.RegisterTraceServiceServer(overGRPC, c)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Content-Type") == "application/grpc" {
			overGRPC.ServeHTTP(w, r)
			return
		}
		var request otlp.ExportTraceServiceRequest
		body, _ := io.ReadAll(r.Body)
		if r.URL.Path != "/v1/traces" || proto.Unmarshal(body, &request) != nil {
			http.NotFound(w, r)
			return
		}
		c.take(&request, r.Header.Values("X-Key"))
	}))
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetHTTP1(true)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	t.Cleanup(server.Close)
	c.URL = server.URL
	return c
}

func (c *collector) Export(ctx context.Context, request *otlp.ExportTraceServiceRequest) (*otlp.ExportTraceServiceResponse, error) {
	c.take(request, metadata.ValueFromIncomingContext(ctx, "x-key"))
	return new(otlp.ExportTraceServiceResponse), nil
}

func (c *collector) take(request *otlp.ExportTraceServiceRequest, keys []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.keys, c.text = append(c.keys, strings.Join(keys, ",")), c.text+prototext.Format(request)
	for _, resource := range request.ResourceSpans {
		for _, scope := range resource.ScopeSpans {
			for _, s := range scope.Spans {
				c.spans = append(c.spans, span{s, valueOf(resource.Resource.Attributes, "service.name")})
			}
		}
	}
}

func (c *collector) Env() harness.Env {
	return harness.Env{"OTEL_EXPORTER_OTLP_ENDPOINT": c.URL, "OTEL_BSP_SCHEDULE_DELAY": "10"}
}

func (c *collector) received() (all []span, keys []string, text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.spans), slices.Clone(c.keys), c.text
}

func (c *collector) trace(id traceID) []span {
	all, _, _ := c.received()
	return slices.DeleteFunc(all, func(s span) bool { return hex.EncodeToString(s.TraceId) != id.String() })
}

// tree draws a trace, each span below its parent and its siblings in the order of their text. An error.type is in brackets.
func (c *collector) tree(id traceID) string {
	all, drawn := c.trace(id), 0
	var draw func(parent, service, indent string) string
	draw = func(parent, service, indent string) string {
		var children []string
		for _, s := range all {
			if hex.EncodeToString(s.ParentSpanId) != parent {
				continue
			}
			line := s.Name
			if s.service != service {
				line = s.service + ": " + line
			}
			if s.Status.GetCode() != spans.Status_STATUS_CODE_UNSET || s.get("error.type") != "" {
				line += fmt.Sprintf(" [%s %s]", strings.TrimPrefix(s.Status.GetCode().String(), "STATUS_CODE_"), s.get("error.type"))
			}
			drawn++
			children = append(children, "\n"+indent+line+draw(s.id(), s.service, indent+"  "))
		}
		slices.Sort(children)
		return strings.Join(children, "")
	}
	text := draw(callersSpan, "", "")
	if drawn < len(all) {
		text += fmt.Sprintf("\nand %d whose parent is missing", len(all)-drawn)
	}
	return text
}

// want waits until a trace is exactly this tree.
func (c *collector) want(id traceID, tree string) {
	c.t.Helper()
	if harness.Poll(harness.Context(c.t), func() bool { return c.tree(id) == tree }) != nil {
		c.t.Fatalf("trace %d is%s\nwant%s", id, c.tree(id), tree)
	}
}

// find waits for the earliest span of a trace that has this name in this service.
func (c *collector) find(id traceID, service, name string) (found span) {
	c.t.Helper()
	harness.Eventually(c.t, service+" has sent "+name, func() bool {
		for _, s := range c.trace(id) {
			if s.service == service && s.Name == name && (found.Span == nil || s.StartTimeUnixNano < found.StartTimeUnixNano) {
				found = s
			}
		}
		return found.Span != nil
	})
	return found
}

func (s span) id() string            { return hex.EncodeToString(s.SpanId) }
func (s span) get(key string) string { return valueOf(s.Attributes, key) }

// has takes keys and values in turn.
func (s span) has(t *testing.T, pairs ...string) {
	t.Helper()
	for pair := range slices.Chunk(pairs, 2) {
		if got := s.get(pair[0]); got != pair[1] {
			t.Errorf("%s has %s=%q, want %q", s.Name, pair[0], got, pair[1])
		}
	}
}

func (s span) linksTo(t *testing.T, other span) {
	t.Helper()
	if len(s.Links) != 1 || hex.EncodeToString(s.Links[0].SpanId) != other.id() {
		t.Errorf("%s links to %v, want %s", s.Name, s.Links, other.Name)
	}
}

func valueOf(attributes []*common.KeyValue, key string) string {
	for _, attribute := range attributes {
		if attribute.Key != key {
			continue
		}
		switch value := attribute.Value.Value.(type) {
		case *common.AnyValue_IntValue:
			return fmt.Sprint(value.IntValue)
		case *common.AnyValue_DoubleValue:
			return fmt.Sprint(value.DoubleValue)
		case *common.AnyValue_BoolValue:
			return fmt.Sprint(value.BoolValue)
		}
		return attribute.Value.GetStringValue()
	}
	return ""
}

// withHeaders is a transport that adds headers to each request.
type withHeaders struct {
	http.RoundTripper
	header http.Header
}

func (w withHeaders) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	maps.Copy(r.Header, w.header)
	return w.RoundTripper.RoundTrip(r)
}

// caller is an A2A client whose requests are all in one trace.
func caller(t *testing.T, agent *harness.Service, id traceID) *harness.A2A {
	client := agent.A2A()
	plain := client.HTTP.Transport
	client.HTTP.Transport = withHeaders{plain, http.Header{"Traceparent": {id.parent()}}}
	t.Cleanup((&http.Client{Transport: plain}).CloseIdleConnections)
	return client
}
