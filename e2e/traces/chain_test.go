package traces

import (
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
	"github.com/ambassy/ambassy/fakes/model"
)

const (
	// canary is in everything that a caller, an agent or a model writes.
	canary       = "canary"
	collectorKey = "key-of-the-collector"
	pricedModel  = "claude-sonnet-4-5"
)

// withModel has the scripted agent run as Claude with an API key, so that its requests pass the gateway.
func withModel(t *testing.T, steps ...model.Step) (harness.Env, *model.Model) {
	harness.Need(t, "curl")
	fake := model.New(model.Script{Steps: steps})
	provider := httptest.NewServer(fake)
	t.Cleanup(provider.Close)
	return harness.Env{"ACP_AGENT": "claude", "ANTHROPIC_API_KEY": "dummy-key-for-the-test", "ANTHROPIC_BASE_URL": provider.URL}, fake
}

func askModel(name string) acpagent.Step {
	body := fmt.Sprintf(`{"model":%q,"stream":true,"tools":[{"name":"Bash"}],"messages":[{"role":"user","content":%q}]}`, name, canary)
	return acpagent.Shell(`curl -s -H "x-api-key: $ANTHROPIC_API_KEY" -H 'content-type: application/json' -H 'traceparent: ` + traceID(99).parent() +
		`' -d '` + body + `' "$ANTHROPIC_BASE_URL/v1/messages" || true`)
}

// promptMeta returns the _meta of each prompt that the agent got.
func promptMeta(t *testing.T, agent *harness.Agent) (all []map[string]string) {
	for _, entry := range agent.Record().Received("session/prompt") {
		var params struct {
			Meta map[string]string `json:"_meta"`
		}
		harness.Check(t, entry.Decode(&params))
		all = append(all, params.Meta)
	}
	return all
}

func TestOneTraceRunsFromTheMCPCallToTheModel(t *testing.T) {
	t.Parallel()
	const id = traceID(1)
	c, f := newCollector(t), harness.New(t)
	harness.Check(t, os.WriteFile(f.Env()["ENV_FILE"], []byte(strings.Join(append(c.Env().List(), "OTEL_EXPORTER_OTLP_HEADERS=x-key="+collectorKey), "\n")), 0o600))
	env, provider := withModel(t, model.Say(canary), model.Step{Status: 529}, model.Step{Say: []string{canary}, Cut: true})
	bridge, agent := f.ACPBridge(acpagent.Script{}, env, harness.Env{
		"ACP_APPROVAL": "ask", "ACP_ALLOW_EXECUTE": "false", "ACP_PASS_ENV": "OTEL_EXPORTER_OTLP_HEADERS", "A2A_TOKEN": "none",
	})
	front := f.MCPBridge(f.Wiretap(bridge.URL).URL, harness.Env{"OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"})

	prompt := canary + acpagent.Prompt(
		acpagent.Think(canary), askModel(pricedModel), askModel(pricedModel), askModel("no name "+canary),
		acpagent.UseTool(acpagent.EditTool("1", canary+".txt", canary), acpagent.PutFile(canary+".txt", canary)),
		acpagent.UseTool(acpagent.ShellTool("2", "echo "+canary), acpagent.Stderr(collectorKey)),
		acpagent.ToolCall(acpagent.Tool{ID: "3", Kind: canary, Title: canary, Status: "failed"}), acpagent.Say(canary),
	)
	client, called := front.MCP(), make(chan error)
	go func() {
		_, err := client.CallTool(harness.Context(t), mcp.CallToolRequest{Params: mcp.CallToolParams{
			Name: "a2a_ask", Arguments: map[string]any{"text": prompt, "waitSeconds": 600},
			Meta: &mcp.Meta{AdditionalFields: map[string]any{"traceparent": id.parent(), "tracestate": "vendor=value", "baggage": "user=" + canary}},
		}})
		called <- err
	}()
	var waiting []struct{ ID, TaskID, ContextID string }
	harness.Eventually(t, "the command waits for the operator", func() bool {
		return json.Unmarshal([]byte(f.Run("acpbridge", bridge.Env, "approvals", "--json").Stdout), &waiting) == nil && len(waiting) == 1
	})
	f.Run("acpbridge", bridge.Env, "approve", waiting[0].ID)
	harness.Check(t, <-called)

	c.want(id, `
mcpbridge: tools/call a2a_ask
  SendStreamingMessage
    acpbridge: SendStreamingMessage
      invoke_agent claude
        collect changes
        start adapter
        turn
          chat [ERROR cut]
          chat claude-sonnet-4-5
          chat claude-sonnet-4-5 [ERROR 529]
          execute_tool edit
          execute_tool execute
            wait for approval
          execute_tool other [ERROR tool_error]`)
	f.Stop()

	taskID, contextID := waiting[0].TaskID, waiting[0].ContextID
	c.find(id, "mcpbridge", "tools/call a2a_ask").has(t, "mcp.method.name", "tools/call", "gen_ai.operation.name", "execute_tool", "gen_ai.tool.name", "a2a_ask", "network.transport", "tcp")
	c.find(id, "mcpbridge", "SendStreamingMessage").has(t, "a2a.method.name", "SendStreamingMessage", "a2a.task.id", taskID, "server.address", "127.0.0.1")
	c.find(id, "acpbridge", "wait for approval").has(t, "ambassy.approval.outcome", "approved")
	chat := c.find(id, "acpbridge", "chat "+pricedModel)
	chat.has(t, "gen_ai.operation.name", "chat", "gen_ai.provider.name", "anthropic", "gen_ai.request.model", pricedModel, "gen_ai.conversation.id", contextID,
		"gen_ai.usage.input_tokens", "100", "gen_ai.usage.output_tokens", "10", "ambassy.cost.usd", "0.00045")
	task := c.find(id, "acpbridge", "invoke_agent claude")
	task.has(t, "gen_ai.operation.name", "invoke_agent", "gen_ai.agent.name", "claude", "gen_ai.conversation.id", contextID,
		"a2a.task.id", taskID, "a2a.task.state", string(a2a.TaskStateCompleted), "ambassy.cost.usd", "0.00045", "ambassy.cost.unpriced", "true")
	if task.TraceState != "vendor=value" {
		t.Errorf("the task's tracestate is %q", task.TraceState)
	}

	_, keys, text := c.received()
	if strings.Contains(text, canary) || !slices.Equal(slices.Compact(keys), []string{collectorKey}) {
		t.Errorf("with the keys %q the collector got\n%s", keys, text)
	}
	turn := "00-" + id.String() + "-" + c.find(id, "acpbridge", "turn").id() + "-01"
	if meta := promptMeta(t, agent); len(meta) != 1 || len(meta[0]) != 1 || meta[0]["traceparent"] != turn {
		t.Errorf("the agent got %v, want only %s", meta, turn)
	}
	for _, start := range agent.Record().Starts() {
		if environ := strings.Join(start.Env, "\n"); strings.Contains(environ, "OTEL_") {
			t.Errorf("the agent's environment:\n%s", environ)
		}
	}
	for _, request := range provider.Requests() {
		if request.Header.Get("Traceparent") != "" {
			t.Errorf("the provider got %v", request.Header)
		}
	}
	for _, record := range slices.Concat(front.Log("calls", "mcp.ask", "mcp.ask.accepted"), bridge.Log("calls", "task.start", "adapter.spawn", "task.finish"), bridge.Log("work", "model.request")) {
		if forTask := record.Text("taskId") != ""; forTask != (record.Text("traceId") == id.String()) {
			t.Errorf("logged %v", record)
		}
	}
	if said := bridge.Log("work", "adapter.stderr"); len(said) != 1 || said[0].Text("line") != "***" {
		t.Errorf("the collector's key was logged as %v", said)
	}
}

func TestContentIsSentOnlyIfAskedForAndThenMaskedAndBounded(t *testing.T) {
	t.Parallel()
	const id, token = traceID(1), "the-token-0123456789abcdef"
	c := newCollector(t)
	bridge, _ := harness.New(t).ACPBridge(acpagent.Script{Turns: [][]acpagent.Step{{
		acpagent.ToolCall(acpagent.ShellTool("1", "echo "+token)),
		acpagent.ToolUpdate(acpagent.Tool{ID: "1", Status: "completed", Content: []any{map[string]any{"type": "content", "content": map[string]any{"type": "text", "text": "it printed"}}}}),
		acpagent.Say("it is " + token[:9]), acpagent.Say(token[9:] + " "), acpagent.Say(strings.Repeat("é", 100_000)), acpagent.Fail(-32603, "out of luck", nil),
	}}}, c.Env(), harness.Env{"A2A_TOKEN": token, "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "SPAN_ONLY"})
	caller(t, bridge, id).Send("say " + token).Want(a2a.TaskStateFailed)

	task := c.find(id, "acpbridge", "invoke_agent custom")
	task.has(t, "gen_ai.input.messages", `[{"role":"user","parts":[{"type":"text","content":"say ***"}]}]`)
	answer := task.get("gen_ai.output.messages")
	if !strings.Contains(answer, `"content":"it is *** é`) || !json.Valid([]byte(answer)) || len(answer) > 20_000 || !strings.Contains(task.Status.Message, "out of luck") {
		t.Errorf("the status is %v, and the answer has %d bytes: %.200s", task.Status, len(answer), answer)
	}
	c.find(id, "acpbridge", "execute_tool execute").has(t, "gen_ai.tool.call.arguments", `{"command":"echo ***"}`, "gen_ai.tool.call.result", "it printed")
}
