package traces

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient/agentcard"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/ambassy/ambassy/e2e/internal/harness"
)

func TestAShellCommandIsTracedOverEveryInterface(t *testing.T) {
	t.Parallel()
	c, f := newCollector(t), harness.New(t)
	revisor := f.Revisor(c.Env(), harness.Env{"GRPC_PORT": "0", "OTEL_SERVICE_NAME": "counter"})
	card, err := agentcard.DefaultResolver.Resolve(harness.Context(t), strings.TrimSuffix(revisor.URL, "/"))
	harness.Check(t, err)
	if len(card.SupportedInterfaces) != 4 {
		t.Fatalf("the card offers %d interfaces", len(card.SupportedInterfaces))
	}
	for i, only := range card.SupportedInterfaces {
		id, narrowed := traceID(i+1), *card
		narrowed.SupportedInterfaces = []*a2a.AgentInterface{only}
		// With an hour between batches, only the flush at the exit sends anything.
		env := c.Env().With(harness.Env{"A2A_URL": serveJSON(t, narrowed), "TRACEPARENT": id.parent(), "OTEL_BSP_SCHEDULE_DELAY": "3600000"})
		if outcome := f.Run("mcpbridge", env, "ask", "Count these words."); outcome.Code != 0 {
			t.Fatalf("over %v: %+v", only, outcome)
		}
		c.want(id, `
mcpbridge: mcpbridge ask
  SendStreamingMessage
    counter: SendStreamingMessage`)
		c.find(id, "counter", "SendStreamingMessage").has(t, "a2a.protocol.version", string(only.ProtocolVersion))
		if ended := revisor.Log("calls", "task.finish"); ended[i].Text("traceId") != id.String() {
			t.Errorf("logged %v", ended[i])
		}
	}

	f.Run("mcpbridge", c.Env().With(harness.Env{"A2A_URL": revisor.URL, "TRACEPARENT": traceID(9).parent()}), "task", "no-such-task")
	c.want(9, `
mcpbridge: mcpbridge task [ERROR failed]
  GetTask [ERROR TASK_NOT_FOUND]
    counter: GetTask [ERROR TASK_NOT_FOUND]`)
}

func TestMCPRequestsAreTracedFromTheirHeaderOrTheirMeta(t *testing.T) {
	t.Parallel()
	c, f := newCollector(t), harness.New(t)
	front := f.MCPBridge(f.Revisor().URL, c.Env())
	var session string
	post := func(header traceID, method, params string) {
		t.Helper()
		request, err := http.NewRequestWithContext(harness.Context(t), http.MethodPost, front.URL,
			strings.NewReader(fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`, header, method, params)))
		harness.Check(t, err)
		request.Header = http.Header{
			"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}, "Traceparent": {header.parent()},
			"Mcp-Session-Id": {session}, "Mcp-Protocol-Version": {mcp.ProtocolVersion20251125},
		}
		request.Close = true
		response, err := harness.HTTPClient(harness.MCPToken).Do(request)
		harness.Check(t, err)
		defer response.Body.Close()
		_, _ = io.Copy(io.Discard, response.Body)
		if session == "" {
			session = response.Header.Get("Mcp-Session-Id")
		}
	}
	post(1, "initialize", `{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"test","version":"1"}}`)
	post(2, "tools/call", `{"name":"a2a_ask","arguments":{},"_meta":{"traceparent":"`+traceID(3).parent()+`"}}`)
	post(4, "tools/call", `{"name":"`+canary+`","_meta":{"traceparent":"malformed"}}`)
	post(5, canary, `{}`)
	post(6, "tools/call", `{"name":"a2a_ask","arguments":{"text":"Count these words."},"task":{}}`)

	c.want(1, "\nmcpbridge: initialize")
	c.want(3, "\nmcpbridge: tools/call a2a_ask [ERROR tool_error]")
	c.want(4, "\nmcpbridge: tools/call [ERROR -32602]")
	c.want(5, "\nmcpbridge: _OTHER [ERROR -32601]")
	c.want(6, `
mcpbridge: tools/call a2a_ask
  execute_tool a2a_ask
    SendStreamingMessage`)
	call := c.find(3, "mcpbridge", "tools/call a2a_ask")
	call.has(t, "jsonrpc.request.id", "2", "mcp.session.id", session, "mcp.protocol.version", mcp.ProtocolVersion20251125)
	if _, _, text := c.received(); len(call.Links) != 1 || call.Links[0].TraceId[15] != 2 || strings.Contains(text, canary) {
		t.Errorf("the collector got\n%s", text)
	}
}

// serveJSON serves a value at every path.
func serveJSON(t *testing.T, value any) (url string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(value) }))
	t.Cleanup(server.Close)
	return server.URL
}
