// Mcpbridge offers A2A agents to MCP clients as four tools.
package main

import (
	"os"

	"github.com/ambassy/ambassy/mcpbridge/internal/cli"
)

func main() { os.Exit(cli.Main()) }
