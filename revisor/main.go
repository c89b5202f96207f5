// Revisor is an A2A agent with no model: it counts the words of a text.
//
// It is the smallest complete agent in this repository, and the place to start
// reading. internal/agent is the whole of its conversation with a caller.
package main

import (
	"os"

	"github.com/ambassy/ambassy/revisor/internal/cli"
	"github.com/ambassy/ambassy/shared/service"
)

func main() { os.Exit(service.Main(cli.Definition())) }
