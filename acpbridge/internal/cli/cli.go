// Package cli is acpbridge's command line: serving, and the operator's commands.
package cli

import (
	"github.com/spf13/cobra"

	"github.com/ambassy/ambassy/acpbridge/internal/app"
	"github.com/ambassy/ambassy/acpbridge/internal/settings"
	"github.com/ambassy/ambassy/shared/service"
)

// Definition describes acpbridge to package service.
func Definition() service.Definition[settings.Config] {
	return service.Definition[settings.Config]{
		Name:     "acpbridge",
		Summary:  "Serves Claude, Codex or any other ACP coding agent over A2A.",
		Serve:    app.Serve,
		ReadyURL: (*settings.Config).ReadyURL,
		Commands: commands,
	}
}

func commands(rt *service.Runtime) []*cobra.Command {
	return []*cobra.Command{
		doctorCommand(rt),
		conversationsCommand(rt),
		pruneCommand(rt),
		installAdapterCommand(rt),
		loginCommand(rt),
		approvalsCommand(rt), approveCommand(rt), denyCommand(rt),
	}
}
