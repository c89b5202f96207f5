// Acpbridge serves Claude, Codex or any other ACP agent over A2A.
//
// A message passes through internal/executor, internal/conversation and
// internal/adapter, and the answer comes back through internal/translate.
package main

import (
	"os"

	"github.com/ambassy/ambassy/acpbridge/internal/cli"
	"github.com/ambassy/ambassy/acpbridge/internal/confine/keeper"
	"github.com/ambassy/ambassy/shared/service"
)

func main() {
	keeper.KeeperMain()
	os.Exit(service.Main(cli.Definition()))
}
