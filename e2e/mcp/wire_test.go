package mcp

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	fake "github.com/ambassy/ambassy/fakes/a2aagent"
)

func TestMain(m *testing.M) { harness.Main(m) }

type object = map[string]any

// sessionless is the protocol version that has no handshake.
const sessionless = "2026-07-28"

var versions = []string{"2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", sessionless}

// held is an agent whose tasks make "so far" and end when the gate "go" opens.
func held(t *testing.T) *fake.Agent {
	return fake.New(t, fake.Script{OnSend: fake.Always(
		fake.Task(), fake.Artifact("a", "so far"), fake.Wait("go"), fake.Append("a", ", the rest"), fake.Completed())})
}

func await(t *testing.T, agent *fake.Agent, method fake.Method, count int) {
	t.Helper()
	_, err := agent.Await(harness.Context(t), method, count)
	must(t, err)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// vacantAddress returns a loopback address where nobody listens. A connection
// holds its port, or another test that asks for any free port could be given it.
func vacantAddress(t *testing.T) string {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	near, err := new(net.Dialer).DialContext(t.Context(), "tcp", listener.Addr().String())
	must(t, err)
	far, err := listener.Accept()
	must(t, err)
	t.Cleanup(func() { _, _ = near.Close(), far.Close() })
	return listener.Addr().String()
}

func mentions(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("no %q in:\n%.2000s", phrase, text)
		}
	}
}

// message is one JSON-RPC message; an id of 0 makes it a notification.
func message(version string, id int, method string, params object) []byte {
	if version == sessionless {
		meta, _ := params["_meta"].(object)
		params["_meta"] = object{
			"progressToken": meta["progressToken"],
			"io.modelcontextprotocol/protocolVersion":    version,
			"io.modelcontextprotocol/clientCapabilities": object{},
		}
	}
	wire := object{"jsonrpc": "2.0", "method": method, "params": params}
	if id != 0 {
		wire["id"] = id
	}
	encoded, _ := json.Marshal(wire)
	return encoded
}

func initialize(version string) object {
	return object{"protocolVersion": version, "capabilities": object{}, "clientInfo": object{"name": "test", "version": "1"}}
}

func toolCall(tool string, arguments object) object {
	return object{"name": tool, "arguments": arguments}
}

// wire speaks one version of Streamable HTTP by hand, so that a test chooses
// the request ids and sees the frames.
type wire struct {
	t                     *testing.T
	web                   *http.Client
	url, version, session string
}

func dial(t *testing.T, bridge *harness.Service, version string) *wire {
	w := &wire{t: t, web: harness.HTTPClient(harness.MCPToken), url: bridge.URL, version: version}
	t.Cleanup(w.web.CloseIdleConnections)
	if version != sessionless {
		response := w.open(harness.Context(t), 1, "initialize", initialize(version))
		mentions(t, readAll(response), `"protocolVersion":"`+version+`"`)
		w.session = response.Header.Get("Mcp-Session-Id")
		w.post(0, "notifications/initialized", object{})
	}
	return w
}

// open returns a response as soon as it begins, or nil if ctx ends first.
func (w *wire) open(ctx context.Context, id int, method string, params object) *http.Response {
	header := map[string]string{}
	if w.version == sessionless {
		header["Mcp-Method"] = method
		if name, ok := params["name"].(string); ok {
			header["Mcp-Name"] = name
		}
	}
	return w.openWith(ctx, message(w.version, id, method, params), header)
}

func (w *wire) openWith(ctx context.Context, body []byte, header map[string]string) *http.Response {
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, w.url, bytes.NewReader(body))
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json, text/event-stream")
	if w.version >= "2025-06-18" {
		request.Header.Set("Mcp-Protocol-Version", w.version)
	}
	if w.session != "" {
		request.Header.Set("Mcp-Session-Id", w.session)
	}
	for name, value := range header {
		request.Header.Set(name, value)
	}
	response, err := w.web.Do(request)
	if err != nil && ctx.Err() == nil {
		w.t.Error(err)
	}
	return response
}

func (w *wire) post(id int, method string, params object) string {
	return readAll(w.open(harness.Context(w.t), id, method, params))
}

// begin makes a call in the background.
func (w *wire) begin(ctx context.Context, id int, params object) <-chan string {
	body := make(chan string, 1)
	go func() { body <- readAll(w.open(ctx, id, "tools/call", params)) }()
	return body
}

func readAll(response *http.Response) string {
	if response == nil {
		return ""
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return string(body)
}
