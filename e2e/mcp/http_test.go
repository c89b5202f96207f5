package mcp

import (
	"bufio"
	"context"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	fake "github.com/ambassy/ambassy/fakes/a2aagent"
)

func ask(text string) object { return toolCall("a2a_ask", object{"text": text}) }

func withProgress(params object) object {
	params["_meta"] = object{"progressToken": "p"}
	return params
}

func TestEveryProtocolVersionOverHTTP(t *testing.T) {
	r := harness.New(t)
	bridge := r.MCPBridge(r.Revisor().URL)
	for _, version := range versions {
		w := dial(t, bridge, version)
		mentions(t, w.post(2, "tools/list", object{}), "a2a_ask", "a2a_task", "a2a_cancel", "a2a_card", "outputSchema")
		first, rest, _ := strings.Cut(w.post(3, "tools/call", withProgress(ask("Count these words."))), "\n\n")
		mentions(t, first, "notifications/progress", `"progress":1`, "agent: default, taskId: ", "contextId: ")
		mentions(t, rest, `"structuredContent"`, "TASK_STATE_COMPLETED", "text-stats")
	}
	if got, want := "mcpbridge "+bridge.MCP().Server.Version+"\n", r.Run("mcpbridge", nil, "--version").Stdout; got != want {
		t.Errorf("the server info says %q, and --version %q", got, want)
	}
}

func TestOneClientCannotCancelAnothersCall(t *testing.T) {
	for _, version := range []string{"2025-11-25", sessionless} {
		t.Run(version, func(t *testing.T) {
			agent := held(t)
			bridge := harness.New(t).MCPBridge(agent.URL)
			call := dial(t, bridge, version).begin(harness.Context(t), 7, ask("mine"))
			await(t, agent, fake.Send, 1)
			for _, other := range versions {
				dial(t, bridge, other).post(0, "notifications/cancelled", object{"requestId": 7})
			}
			agent.Open("go")
			mentions(t, <-call, "TASK_STATE_COMPLETED", "so far, the rest")
		})
	}
}

func TestOwnCancelOrHangUpLeavesTheTaskRunning(t *testing.T) {
	agent := held(t)
	bridge := harness.New(t).MCPBridge(agent.URL)

	old := dial(t, bridge, "2025-11-25")
	call := old.begin(harness.Context(t), 7, ask("one"))
	bridge.AwaitLog("calls", "mcp.ask.accepted", 1)
	old.post(0, "notifications/cancelled", object{"requestId": 7})
	if body := <-call; strings.Contains(body, `"id":7`) {
		t.Errorf("a cancelled request got %s", body)
	}

	ctx, hangUp := context.WithCancel(harness.Context(t))
	call = dial(t, bridge, sessionless).begin(ctx, 7, toolCall("a2a_ask", object{"text": "two", "requestId": "work"}))
	bridge.AwaitLog("calls", "mcp.ask.accepted", 2)
	hangUp()
	<-call

	last := bridge.AwaitLog("calls", "mcp.ask.abandoned", 2)[1]
	if last.Text("taskId") != "task-2" || last.Text("contextId") != "context-2" || last.Text("requestId") != "work" {
		t.Errorf("the record is %v", last)
	}
	bridge.Restart()
	agent.Open("go")
	mentions(t, bridge.MCP().Call("a2a_task", harness.Args{"requestId": "work", "waitSeconds": 60}).Text, "task-2", "so far, the rest")
	if len(agent.Requests(fake.Cancel)) > 0 {
		t.Error("a task was cancelled")
	}
}

func TestSlowCallIsKeptAlive(t *testing.T) {
	for sign, params := range map[string]object{"notifications/progress": withProgress(ask("x")), ": waiting": ask("x")} {
		agent := held(t)
		bridge := harness.New(t).MCPBridge(agent.URL, harness.Env{"MCP_HEARTBEAT_MS": "20"})
		response := dial(t, bridge, "2025-11-25").open(harness.Context(t), 2, "tools/call", params)
		var stream strings.Builder
		for lines := bufio.NewScanner(response.Body); lines.Scan(); {
			if stream.WriteString(lines.Text() + "\n"); strings.Count(stream.String(), sign) == 5 {
				agent.Open("go")
			}
		}
		response.Body.Close()
		mentions(t, stream.String(), `data: {"jsonrpc":"2.0","id":2,"result"`, "so far, the rest")
		if sign == ": waiting" && strings.Contains(stream.String(), "notifications/progress") {
			t.Error("progress came without a token")
		}
	}
}

func TestLimitsAreTakenFromTheSettings(t *testing.T) {
	client := harness.New(t).MCPBridge(held(t).URL, harness.Env{"MCP_MAX_WAIT_MS": "50"}).MCP()
	// The limit cuts the wait for the card short too, and then nothing is sent.
	harness.Eventually(t, "the bridge has the card", func() bool { return !client.Call("a2a_card", nil).IsError })
	if got := client.Call("a2a_ask", harness.Args{"text": "x"}); got.Outcome != "running" || got.IsError {
		t.Errorf("past MCP_MAX_WAIT_MS:\n%s", got.Text)
	}
	client = harness.New(t).MCPBridge(fake.New(t, fake.Script{}).URL, harness.Env{"MCP_MAX_RESULT_BYTES": "1000"}).MCP()
	if got := client.Call("a2a_ask", harness.Args{"text": strings.Repeat("x", 2000)}); got.NextCursor == "" || len(got.Text) > 1000 {
		t.Errorf("past MCP_MAX_RESULT_BYTES:\n%s", got.Text)
	}
	client = harness.New(t).MCPBridge(held(t).URL, harness.Env{"MCP_UPSTREAM_SILENCE_MS": "50"}).MCP()
	mentions(t, client.Call("a2a_ask", harness.Args{"text": "x"}).Text, "outcome: truncated", "MCP_UPSTREAM_SILENCE_MS")
}

func status(t *testing.T, method, url string, header ...string) int {
	t.Helper()
	request, _ := http.NewRequestWithContext(harness.Context(t), method, url, strings.NewReader(string(message("", 1, "tools/call", ask("x")))))
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Mcp-Session-Id", "mcp-session-00000000-0000-4000-8000-000000000000")
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	request.Host, request.Close = request.Header.Get("Host"), true
	response, err := harness.HTTPClient("").Do(request)
	if err != nil {
		t.Fatal(err)
	}
	readAll(response)
	return response.StatusCode
}

func TestGuards(t *testing.T) {
	agent := fake.New(t, fake.Script{})
	bridge := harness.New(t).MCPBridge(agent.URL, harness.Env{"MCP_ALLOWED_HOSTS": "proxy.test"})
	const auth, bearer = "Authorization", "Bearer " + harness.MCPToken
	for _, c := range []struct {
		want         int
		method, path string
		header       []string
	}{
		{401, "POST", "/mcp", nil},
		{401, "POST", "/mcp", []string{auth, "Bearer wrong"}},
		{403, "POST", "/mcp", []string{auth, bearer, "Origin", "https://page.test"}},
		{403, "POST", "/mcp", []string{auth, bearer, "Host", "page.test"}},
		{415, "POST", "/mcp", []string{auth, bearer, "Content-Type", "text/plain"}},
		{401, "GET", "/metrics", nil},
		{200, "GET", "/healthz", nil},
		{200, "GET", "/readyz", nil},
	} {
		if got := status(t, c.method, bridge.At(c.path), c.header...); got != c.want {
			t.Errorf("%+v: %d", c, got)
		}
	}
	if requests := agent.Requests(); len(requests) > 0 || !strings.HasPrefix(bridge.URL, "http://127.0.0.1:") {
		t.Errorf("at %s the agent got %+v", bridge.URL, requests)
	}
	// The same request, with nothing wrong, does get through.
	if got := status(t, "POST", bridge.URL, auth, bearer, "Host", "proxy.test"); got != 200 || len(agent.Requests(fake.Send)) != 1 {
		t.Errorf("an allowed host: %d", got)
	}
}

func TestTokenIsMadeOnceAndShownOnlyByConnect(t *testing.T) {
	r := harness.New(t)
	bridge := r.MCPBridge("http://"+vacantAddress(t), harness.Env{"MCP_TOKEN": ""}) // it starts while its agent is down
	bridge.AwaitReady()

	path := filepath.Join(r.StateDir, "mcpbridge", "token")
	info, err := os.Stat(path)
	if err != nil || info.Mode().Perm() != 0o600 {
		t.Fatalf("%v, %v", info, err)
	}
	content, _ := os.ReadFile(path)
	token := strings.TrimSpace(string(content))
	mentions(t, r.Run("mcpbridge", harness.Env{"MCP_TOKEN": "", "MCP_PORT": "41243"}, "connect", "codex").Stdout, `"Bearer `+token+`"`)

	narration := bridge.Stderr()
	bridge.Restart()
	if got := status(t, "POST", bridge.URL); got != 401 {
		t.Errorf("without the token: %d", got)
	}
	mentions(t, harness.DialMCP(t, bridge.URL, token).Call("a2a_card", nil).Text, "cannot reach")
	bridge.AwaitLog("calls", "mcp.card", 1)
	log, _ := os.ReadFile(filepath.Join(bridge.LogDir(), "calls.jsonl"))
	if all := narration + bridge.Stderr() + string(log); len(token) < 32 || strings.Contains(all, token) || !strings.Contains(all, "mcp.listen") {
		t.Errorf("with a token of %d bytes, the logs are\n%s", len(token), all)
	}
}

func TestSIGTERMSettlesOpenCalls(t *testing.T) {
	agent := held(t)
	bridge := harness.New(t).MCPBridge(agent.URL, harness.Env{"SHUTDOWN_TIMEOUT_MS": "1h"})
	call := dial(t, bridge, "2025-11-25").begin(harness.Context(t), 2, ask("x"))
	bridge.AwaitLog("calls", "mcp.ask.accepted", 1)
	bridge.Signal(syscall.SIGTERM)
	mentions(t, <-call, `"outcome":"truncated"`, "shutting down", `"taskId":"task-1"`, `"contextId":"context-1"`)
	if code := bridge.Wait(); code != 0 || len(bridge.Log("calls", "mcp.ask")) != 1 || len(agent.Requests(fake.Cancel)) > 0 {
		t.Errorf("exit code %d, log %v", code, bridge.Log("calls"))
	}
}

func scrape(t *testing.T, bridge *harness.Service) string {
	t.Helper()
	web := harness.HTTPClient(harness.MCPToken)
	defer web.CloseIdleConnections()
	response, err := web.Get(bridge.At("/metrics"))
	if err != nil {
		t.Fatal(err)
	}
	return readAll(response)
}

func gauge(t *testing.T, bridge *harness.Service, name string) float64 {
	t.Helper()
	match := regexp.MustCompile(`(?m)^` + name + ` (\S+)$`).FindStringSubmatch(scrape(t, bridge))
	if match == nil {
		t.Fatalf("there is no metric %s", name)
	}
	value, _ := strconv.ParseFloat(match[1], 64)
	return value
}

func TestMetricsAndLogEvents(t *testing.T) {
	agent := fake.New(t, fake.Script{OnSend: fake.Always(fake.Task(), fake.Artifact("a", "x"), fake.Cut(), fake.Completed())})
	bridge := harness.New(t).MCPBridge(agent.URL)
	client := bridge.MCP()
	client.Call("a2a_ask", harness.Args{"text": "x"})
	client.Call("a2a_ask", harness.Args{"text": "x", "agent": "made-up"})
	client.Call("a2a_task", harness.Args{"taskId": "task-1"})
	client.Call("a2a_cancel", harness.Args{"taskId": "task-1"})
	mentions(t, scrape(t, bridge),
		`mcpbridge_calls_total{agent="default",event="mcp.ask",outcome="task",state="TASK_STATE_COMPLETED"} 1`,
		`mcpbridge_calls_total{agent="",event="mcp.ask",outcome="error",state=""} 1`,
		`mcpbridge_first_text_seconds_count{agent="default"} 1`,
		`mcpbridge_upstream_errors_total{agent="default",kind="broken"} 1`,
		`mcpbridge_recoveries_total{agent="default"} 1`,
		"mcpbridge_calls_open 0")
	for _, event := range []string{"mcp.ask", "mcp.task", "mcp.cancel"} {
		if record := bridge.AwaitLog("calls", event, 1)[0]; record.Text("taskId") != "task-1" || record.Text("contextId") != "context-1" {
			t.Errorf("%s is logged as %v", event, record)
		}
	}
}

func TestThousandOpenCallsLeaveNothingBehind(t *testing.T) {
	const calls = 1000
	agent := held(t)
	bridge := harness.New(t).MCPBridge(agent.URL, harness.Env{"MCP_REQUEST_TIMEOUT_MS": "10m", "MCP_DISCOVERY_TIMEOUT_MS": "10m"})
	w := dial(t, bridge, sessionless)
	idle := gauge(t, bridge, "go_goroutines")

	ctx, hangUp := context.WithCancel(harness.Context(t))
	defer hangUp()
	var staying []<-chan string
	for i := range calls {
		if i%2 == 0 {
			staying = append(staying, w.begin(harness.Context(t), 1, ask("x")))
		} else {
			w.begin(ctx, 1, ask("x"))
		}
		if i%100 == 99 { // more at once would overflow the listen queue on macOS
			await(t, agent, fake.Send, i+1)
		}
	}
	if open := gauge(t, bridge, "mcpbridge_calls_open"); open != calls {
		t.Errorf("%v calls are open", open)
	}
	t.Logf("with %d calls open: %.0f MiB of heap and stacks", calls,
		(gauge(t, bridge, "go_memstats_heap_inuse_bytes")+gauge(t, bridge, "go_memstats_stack_inuse_bytes"))/(1<<20))
	hangUp()
	agent.Open("go")
	for _, call := range staying {
		mentions(t, <-call, "so far, the rest")
	}
	w.web.CloseIdleConnections()
	agent.Close() // and with it the bridge's pooled connections
	harness.Eventually(t, "the goroutines to end", func() bool { return gauge(t, bridge, "go_goroutines") <= idle+3 })
}
