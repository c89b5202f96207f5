package profile

import (
	"strings"

	"github.com/coder/acp-go-sdk"
)

// MCP is how an agent deals with the operator's MCP servers.
type MCP struct {
	// OnCommandLine says that the servers' settings go on a command line, which any local
	// user can read, and that the agent fills in a ${NAME} there from its environment.
	OnCommandLine bool
	// BareEnv says that a server gets none of the agent's variables, such as those of the proxy.
	BareEnv bool
	// AutoLoaded joins [Profile.AutoLoaded] when there are servers.
	AutoLoaded []string

	// calls goes only by what the adapter says, and never by what the model could have written.
	calls func(server string, params acp.RequestPermissionRequest) bool
}

// Calls reports whether a permission request is for a tool of that server.
func (m MCP) Calls(server string, params acp.RequestPermissionRequest) bool {
	return m.calls != nil && m.calls(server, params)
}

func claudeCallsMCP(server string, params acp.RequestPermissionRequest) bool {
	name, _ := params.ToolCall.Name.Value()
	return strings.HasPrefix(name, "mcp__"+server+"__")
}

// codexCallsMCP needs no name: Codex has no servers but those that it is given.
func codexCallsMCP(_ string, params acp.RequestPermissionRequest) (calls bool) {
	return params.Meta.Get("is_mcp_tool_approval", &calls) == nil && calls
}

func geminiCallsMCP(server string, params acp.RequestPermissionRequest) bool {
	meta, _ := params.ToolCall.Meta.Value()
	var info object
	return meta.Get("gemini-cli", &info) == nil && find[string](info, "mcp", "server_name") == server
}

// opencodeCallsMCP goes by the title, which for a tool that opencode has no kind for is its name.
func opencodeCallsMCP(server string, params acp.RequestPermissionRequest) bool {
	kind, _ := params.ToolCall.Kind.Value()
	title, _ := params.ToolCall.Title.Value()
	return kind == acp.ToolKindOther && strings.HasPrefix(title, server+"_") && title != "external_directory"
}

// geminiAsks has Gemini ask before every command. In a folder that it trusts it would
// run git unasked, which obeys any configuration that it finds. A rule with a pattern stops that.
const geminiAsks = `[[rule]]
toolName = "run_shell_command"
argsPattern = "."
decision = "ask_user"
priority = 999
`
