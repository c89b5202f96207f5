package cli

import (
	"github.com/ambassy/ambassy/acpbridge/internal/settings"
	"github.com/ambassy/ambassy/shared/agentnames"
	"github.com/ambassy/ambassy/shared/service"
)

// chosenAgents returns the settings of the agents that a command's arguments name, served
// or not. With no names, it returns those of every agent that is served.
func chosenAgents(cfg *settings.Config, args ...string) (chosen []*settings.Config, _ error) {
	for _, arg := range args {
		var names agentnames.List
		if err := names.Decode(arg); err != nil {
			return nil, service.Usagef("%.40q is no agent: it %v", arg, err)
		}
		for _, name := range names {
			chosen = append(chosen, cfg.For(name))
		}
	}
	if chosen == nil {
		return cfg.Each(), nil
	}
	return chosen, nil
}
