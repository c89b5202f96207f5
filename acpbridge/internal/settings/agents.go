package settings

import (
	"slices"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/profile"
	"github.com/ambassy/ambassy/shared/config"
)

// chooseAgents completes ACP_AGENTS and ACP_AGENT from each other.
func (c *Config) chooseAgents() {
	chosen := c.Agent
	if c.Env != nil && c.Env.Get("ACP_AGENT") == "" {
		chosen = ""
	}
	c.Agents = c.Agents.Served(chosen)
	c.Agent = c.Agents[0]
}

// Several reports whether the bridge serves more than one agent.
func (c *Config) Several() bool { return len(c.Agents) > 1 }

// For returns the settings as one agent has them, whether or not it is served.
//
// A model, a name and a command fit one agent only, so they are ACP_AGENT's. A custom
// agent takes the settings that start it and hold its login, and no other agent gets those.
func (c *Config) For(agent string) *Config {
	own := *c
	if own.Agent = agent; agent != c.Agent {
		own.Model, own.AgentName = "", ""
	}
	// Where the slots are too few for all spares, the earlier agents have them.
	own.Warm = max(0, min(c.Warm, config.CountOrZero(c.MaxAdapters)-c.Warm*config.CountOrZero(max(0, slices.Index(c.Agents, agent)))))
	switch custom := slices.Contains(c.Agents, profile.Custom); {
	case custom && agent != profile.Custom:
		own.Command, own.Mode, own.PassEnv, own.ConfineWrite = nil, "", nil, nil
	case !custom && agent != c.Agent:
		own.Command, own.Mode = nil, ""
	}
	return &own
}

// Each returns the settings of each agent that is served, ACP_AGENT's first.
func (c *Config) Each() (each []*Config) {
	for _, agent := range c.Agents {
		each = append(each, c.For(agent))
	}
	return each
}

// Dirs returns the [Config.Dir] of each agent that is served.
func (c *Config) Dirs() (dirs []string) {
	for _, agent := range c.Each() {
		dirs = append(dirs, agent.Dir())
	}
	return dirs
}
