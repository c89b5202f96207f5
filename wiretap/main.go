// Wiretap is a proxy that shows the A2A traffic between a client and an agent.
package main

import (
	"os"

	"github.com/ambassy/ambassy/shared/service"
	"github.com/ambassy/ambassy/wiretap/internal/cli"
)

func main() { os.Exit(service.Main(cli.Definition())) }
