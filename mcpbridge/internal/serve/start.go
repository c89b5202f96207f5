package serve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/ambassy/ambassy/mcpbridge/internal/autostart"
	"github.com/ambassy/ambassy/mcpbridge/internal/settings"
	"github.com/ambassy/ambassy/mcpbridge/internal/upstream"
	"github.com/ambassy/ambassy/shared/listen"
	"github.com/ambassy/ambassy/shared/service"
)

// withStart has MCP_START_COMMAND start the agents on this machine. Where one of them
// is at PORT, those at other ports belong to other programs.
func withStart(rt *service.Runtime, cfg *settings.Config, opts upstream.Options) upstream.Options {
	if cfg.StartCommand == "" {
		return opts
	}
	local := func(t upstream.Target) bool { return listen.Loopback(t.URL.Hostname()) }
	atPort := func(t upstream.Target) bool { return local(t) && t.URL.Port() == fmt.Sprint(cfg.AgentPort) }
	ours := local
	if slices.ContainsFunc(opts.Targets, atPort) {
		ours = atPort
	}
	for i, target := range opts.Targets {
		opts.Targets[i].Startable = ours(target)
	}
	opts.Start = func(ctx context.Context, address string) error {
		// A client may run for days, and a set-up may have changed the command since.
		now := new(settings.Config)
		if _, err := rt.Env().Load(now); err != nil || now.StartCommand == "" {
			return cmp.Or(err, errors.New("the agent is not running, and MCP_START_COMMAND is no longer set"))
		}
		// The command has another working directory, and not our --env-file.
		environ := append(rt.Environ(), "STATE_DIR="+string(now.StateDir), "LOG_DIR="+string(now.LogDir))
		if _, err := os.Stat(now.Env.File()); err == nil {
			environ = append(environ, "ENV_FILE="+now.Env.File())
		}
		return autostart.Config{
			Command: now.StartCommand, Environ: environ, Timeout: now.DiscoveryTimeout.Duration(),
			Dir: now.Dir(), Output: filepath.Join(string(now.LogDir), "started.log"),
		}.Start(ctx, address)
	}
	return opts
}
