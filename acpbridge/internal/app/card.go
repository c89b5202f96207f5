package app

import (
	"cmp"
	"fmt"
	"path/filepath"

	"github.com/a2aproject/a2a-go/v2/a2a"
	acp "github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/acpclient"
	"github.com/ambassy/ambassy/acpbridge/internal/core/translate"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/shared/service"
)

// card describes the agent. Until an adapter has started, and started is nil, it
// claims only what every adapter can do.
func (a *agent) card(started *acpclient.Adapter) *a2a.AgentCard {
	cfg, p := a.cfg, a.cfg.Profile()
	var takes acp.PromptCapabilities
	name := p.Package
	if name == "" {
		name = filepath.Base(cfg.Command[0]) // the card is public, and the rest of the command is not
	}
	if started != nil {
		takes, name = started.Capabilities.PromptCapabilities, cmp.Or(started.Name, name)
	}
	where := "Each context has a workspace of its own, empty at first; files that the agent makes or changes come back as the artifact \"files\"."
	switch a.spec.Source.Kind {
	case domain.Clone:
		where = "Each context works in its own clone of the operator's repository; the changes come back as the artifact \"changes.patch\"."
	case domain.Shared:
		where = "All contexts work in one folder of the operator's, where the changes stay."
	}
	input, output := translate.InputModes(takes), translate.OutputModes(a.spec.Source)
	return &a2a.AgentCard{
		Name: cmp.Or(cfg.AgentName, p.Title),
		Description: fmt.Sprintf("A coding agent served by acpbridge: %s, through the ACP adapter %s. %s A context remembers its earlier turns until it has gone unused for %v.",
			p.Title, name, where, cfg.Retention),
		Version:            service.Version(),
		DefaultInputModes:  input,
		DefaultOutputModes: output,
		Skills: []a2a.AgentSkill{{
			ID:          "coding",
			Name:        "Coding",
			Description: "Reads, writes and runs code to carry out a task that is given in words.",
			Tags:        []string{"code", "files", "shell"},
			Examples:    []string{"Write a Go function that reverses a string, with a test, and run the test."},
			InputModes:  input,
			OutputModes: output,
		}},
	}
}
