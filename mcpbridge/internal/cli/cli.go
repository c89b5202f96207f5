// Package cli is mcpbridge's command line: serving, client set-up, and the four
// tools for a person at a shell.
package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/ambassy/ambassy/mcpbridge/internal/serve"
	"github.com/ambassy/ambassy/mcpbridge/internal/settings"
	"github.com/ambassy/ambassy/shared/service"
)

// Main runs this process's command line and returns its exit code.
func Main() int { return run(service.Main[settings.Config]) }

// run adds the exit codes that tell a task's outcome to those of every service.
func run(execute func(service.Definition[settings.Config]) int) int {
	var outcome exitCode
	code := execute(service.Definition[settings.Config]{
		Name:     "mcpbridge",
		Summary:  "Offers A2A agents to MCP clients as four tools.",
		Serve:    serve.HTTP,
		ReadyURL: func(cfg *settings.Config) string { return cfg.Listen("").LocalURL("/readyz").String() },
		Commands: func(rt *service.Runtime) []*cobra.Command {
			sh := &shell{rt: rt, exit: &outcome}
			return []*cobra.Command{
				stdioCommand(rt), connectCommand(rt), starterCommand(rt),
				sh.askCommand(), sh.taskCommand(), sh.cancelCommand(), sh.cardCommand(), sh.applyCommand(),
			}
		},
		HeapReserve: 16 << 20,
	})
	return cmp.Or(code, int(outcome))
}
