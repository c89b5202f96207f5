package acpclient

import (
	"fmt"

	acp "github.com/coder/acp-go-sdk"
)

// StepMCP is the step that sees whether the agent can use the MCP servers.
const StepMCP = "MCP servers"

// checkTransports refuses a server that the agent would leave out in silence. Every agent takes those on stdio.
func (a *Adapter) checkTransports(servers []acp.McpServer) error {
	for _, server := range servers {
		if server.Http != nil && !a.Capabilities.McpCapabilities.Http {
			return fmt.Errorf(`it cannot use MCP servers over HTTP, and ACP_MCP_SERVERS has %q; remove that server, or give it a "command"`, server.Http.Name)
		}
	}
	return nil
}
