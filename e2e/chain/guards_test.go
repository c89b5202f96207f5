package chain_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/a2aagent"
	fake "github.com/ambassy/ambassy/fakes/acpagent"
)

const (
	sendBody = `{"jsonrpc":"2.0","id":1,"method":"SendMessage","params":{"message":{"messageId":"m","role":"ROLE_USER","parts":[{"text":"hello"}]}}}`
	askBody  = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a2a_ask","arguments":{"text":"hello"},"_meta":{` +
		`"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{},` +
		`"io.modelcontextprotocol/clientInfo":{"name":"test","version":"1"}}}}`
)

// An endpoint is a service with a request that makes an agent work, and a count of the work done.
type endpoint struct {
	service *harness.Service
	body    string
	reached func() int
}

var endpoints = map[string]func(*testing.T, *harness.Fixture, harness.Env) endpoint{
	"revisor": func(t *testing.T, r *harness.Fixture, env harness.Env) endpoint {
		revisor := r.Revisor(env)
		return endpoint{revisor, sendBody, func() int {
			list, err := revisor.A2A().ListTasks(harness.Context(t), &a2a.ListTasksRequest{})
			if err != nil {
				t.Fatal(err)
			}
			return len(list.Tasks)
		}}
	},
	"acpbridge": func(_ *testing.T, r *harness.Fixture, env harness.Env) endpoint {
		bridge, agent := r.ACPBridge(fake.Script{}, env)
		return endpoint{bridge, sendBody, func() int { return len(agent.Record().Prompts()) }}
	},
	"wiretap": func(t *testing.T, r *harness.Fixture, env harness.Env) endpoint {
		agent := a2aagent.New(t, a2aagent.Script{})
		return endpoint{r.Wiretap(agent.URL, env), sendBody, func() int { return len(agent.Requests(a2aagent.Send)) }}
	},
	"mcpbridge": func(t *testing.T, r *harness.Fixture, env harness.Env) endpoint {
		agent := a2aagent.New(t, a2aagent.Script{})
		return endpoint{r.MCPBridge(agent.URL, env), askBody, func() int { return len(agent.Requests(a2aagent.Send)) }}
	},
}

// post sends the endpoint's request to its loopback address, with some headers changed.
func (e endpoint) post(t *testing.T, changed map[string]string) (status int, body string) {
	t.Helper()
	request, err := http.NewRequestWithContext(harness.Context(t), http.MethodPost, e.service.URL, strings.NewReader(e.body))
	if err != nil {
		t.Fatal(err)
	}
	for _, headers := range []map[string]string{{
		"Content-Type": "application/json", "Accept": "application/json, text/event-stream", "A2A-Version": "1.0",
		"Mcp-Protocol-Version": "2026-07-28", "Mcp-Method": "tools/call", "Mcp-Name": "a2a_ask",
	}, changed} {
		for name, value := range headers {
			request.Header.Set(name, value)
		}
	}
	request.Host = request.Header.Get("Host")
	web := harness.HTTPClient(e.service.Env["MCP_TOKEN"] + e.service.Token())
	defer web.CloseIdleConnections()
	response, err := web.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return response.StatusCode, string(data)
}

// These are the requests that a web page can make a browser send to loopback.
// The same request without the fault comes last, to show that the fault was the reason.
func TestBrowserRequestsNeverReachAnAgent(t *testing.T) {
	t.Parallel()
	for name, start := range endpoints {
		t.Run(name, func(t *testing.T) {
			e := start(t, harness.New(t), nil)
			for _, headers := range []map[string]string{
				{"Origin": "https://elsewhere.example"},
				{"Origin": "null"},
				{"Host": "elsewhere.example"},
				{"Host": "elsewhere.example", "Origin": "http://elsewhere.example"},
				{"Content-Type": "text/plain"},
				{"Content-Type": "text/plain; application/json"},
				{"Content-Type": "application/x-www-form-urlencoded"},
			} {
				if status, body := e.post(t, headers); status < 400 || status > 499 {
					t.Errorf("%v got %d: %s", headers, status, body)
				}
			}
			if status, body := e.post(t, nil); status != http.StatusOK || e.reached() != 1 {
				t.Errorf("the agent was reached %d times, want once; the plain request got %d: %s", e.reached(), status, body)
			}
		})
	}
}

func TestListenersBindLoopbackWhateverThePublicURL(t *testing.T) {
	t.Parallel()
	public := harness.Env{"PUBLIC_URL": "https://agent.example/", "A2A_TOKEN": "chain-test-token-0123456789"}
	for name, start := range endpoints {
		t.Run(name, func(t *testing.T) {
			service := start(t, harness.New(t), public).service
			narrated, err := url.Parse(service.URL)
			if err != nil {
				t.Fatal(err)
			}
			if ip := net.ParseIP(narrated.Hostname()); !ip.IsLoopback() {
				t.Fatalf("listens on %s", service.URL)
			}
			if runtime.GOOS != "linux" {
				return
			}
			// The kernel's table shows the socket itself: 127.0.0.1 in hexadecimal, no peer, listening.
			// It is read in pieces, and can skip a row while other sockets come and go.
			port, _ := strconv.Atoi(narrated.Port())
			harness.Eventually(t, "the kernel lists "+narrated.Host, func() bool {
				table, _ := os.ReadFile("/proc/net/tcp")
				return strings.Contains(string(table), fmt.Sprintf(" 0100007F:%04X 00000000:0000 0A ", port))
			})
		})
	}
}
