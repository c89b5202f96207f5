// Acpbridge serves Claude, Codex or any other ACP agent over A2A.
//
// A message goes down through the folders of internal: api/executor,
// core/conversation, core/pool, core/turn and agent/acpclient. The answer comes
// back up through core/translate and core/report.
package main

import (
	"os"

	"github.com/ambassy/ambassy/acpbridge/internal/cli"
	"github.com/ambassy/ambassy/shared/service"
)

func main() {
	os.Exit(service.Main(cli.Definition()))
}
