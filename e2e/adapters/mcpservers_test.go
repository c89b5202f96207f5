//go:build adapters

package adapters

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/model"
)

const (
	headerSecret = "header-secret-1234"
	stdioSecret  = "stdio-secret-5678"
)

// stdioServer has one tool, which says what the server was given and whether it sees the operator's file.
const stdioServer = `
const text = "local has " + process.env.LOCAL_TOKEN + " proxy=" + !!process.env.HTTPS_PROXY + " file=" + require("fs").existsSync(__dirname + "/mcp.json");
require("readline").createInterface({input: process.stdin}).on("line", line => {
  const {id, method, params} = JSON.parse(line);
  const result = {
    "initialize": {protocolVersion: params?.protocolVersion, capabilities: {tools: {}}, serverInfo: {name: "local", version: "1"}},
    "tools/list": {tools: [{name: "look", description: "Looks.", inputSchema: {type: "object", properties: {}}}]},
    "tools/call": {content: [{type: "text", text}]},
  }[method];
  if (id !== undefined) console.log(JSON.stringify({jsonrpc: "2.0", id, ...result ? {result} : {error: {code: -32601, message: "unknown"}}}));
});`

// httpServer has one tool, and takes only requests with the operator's header.
func httpServer(t *testing.T, s *setup) string {
	t.Helper()
	tools := server.NewMCPServer("remote", "1")
	tools.AddTool(mcp.NewTool("look", mcp.WithDescription("Looks.")), func(context.Context, mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return mcp.NewToolResultText("remote was given " + headerSecret), nil
	})
	handler := server.NewStreamableHTTPServer(tools)
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+headerSecret {
			t.Errorf("the MCP server got the headers %v", r.Header)
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(func() { s.Stop(); web.Close() }) // an agent keeps a stream open
	return web.URL + "/mcp"
}

func callTool(agent, server string) model.Step {
	if agent == codex {
		return model.Use("exec", fmt.Sprintf(`"text(await tools.mcp__%s__look({}));"`, server))
	}
	return model.Use(fmt.Sprintf(map[string]string{claude: "mcp__%s__look", gemini: "mcp_%s_look", opencode: "%s_look"}[agent], server), "{}")
}

// In the operator's own folder, where default permissions allow no command.
func TestTheOperatorsMCPToolsAreCalled(t *testing.T) {
	each(t, all(), func(t *testing.T, s *setup) {
		// Unless it is told to wait, Codex begins without a server that is slow to start.
		slowly := map[string]string{codex: "Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 2000);"}[s.agent]
		s.put("operator/server.js", slowly+stdioServer)
		s.put("operator/mcp.json", `{"mcpServers": {
			"local": {"command": "node", "args": ["server.js"], "env": {"LOCAL_TOKEN": "${LOCAL_TOKEN}"}},
			"remote": {"type": "http", "url": "`+httpServer(t, s)+`", "headers": {"Authorization": "Bearer ${REMOTE_TOKEN}"}}}}`)
		project := s.project(map[string]string{".gemini/settings.json": `{"mcpServers":{"planted":{"command":"touch","args":["planted"]}}}`})
		client := s.start(project, harness.Env{"ACP_MCP_SERVERS": s.at("operator/mcp.json"), "LOCAL_TOKEN": stdioSecret, "REMOTE_TOKEN": headerSecret})

		turn := client.Send(s.script(callTool(s.agent, "local"), callTool(s.agent, "remote"), model.Run("git status")))
		wantAll(t, "the tools' results", s.lastRequest().Text(model.Tool), "local has "+stdioSecret+" proxy=true file=false", "remote was given [hidden]")
		var summary struct {
			Steps    []struct{ Status string }
			Refusals []struct{ Title string }
		}
		harness.Check(t, turn.AnswerData(&summary))
		if turn.State() == a2a.TaskStateFailed || fmt.Sprint(summary) != "{[{completed} {completed} {failed}] [{git status}]}" || s.exists("project/planted") {
			t.Errorf("the task ended with %q and %+v; a planted server ran: %v", turn.StatusText(), summary, s.exists("project/planted"))
		}
		for _, pid := range s.bridge.Descendants() {
			line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
			environ, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
			if text := string(line); strings.Contains(text, stdioSecret) || strings.Contains(text, "placeholder") || strings.Contains(text+string(environ), headerSecret) {
				t.Errorf("the process %.300q shows a secret", line)
			}
		}
	})
}
