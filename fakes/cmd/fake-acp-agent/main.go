// Command fake-acp-agent is a scripted ACP agent on standard input and output.
package main

import (
	"os"

	"github.com/ambassy/ambassy/fakes/acpagent"
)

func main() { acpagent.Main(os.Args[1:]) }
