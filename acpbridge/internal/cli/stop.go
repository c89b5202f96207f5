package cli

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/ambassy/ambassy/acpbridge/internal/api/admin"
	"github.com/ambassy/ambassy/acpbridge/internal/app"
	"github.com/ambassy/ambassy/acpbridge/internal/settings"
	"github.com/ambassy/ambassy/shared/service"
)

// stopMargin is how long a bridge gets beyond SHUTDOWN_TIMEOUT_MS.
const stopMargin = 10 * time.Second

var errUnregistered = errors.New("an acpbridge is running that cannot be stopped from here, such as an older version; " +
	"stop it where it was started, or with `acpbridge service stop`")

func stopCommand(rt *service.Runtime) *cobra.Command {
	return &cobra.Command{
		Use:   "stop",
		Short: "Stop the running bridge, and wait until it has gone",
		Long: "Stops the bridge that has this STATE_DIR, and this PORT or one of these agents. Its tasks go on at the next start.\n" +
			"With MCP_START_COMMAND set, the next call through mcpbridge starts it again.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			// A bad setting must not keep a bridge from being stopped.
			cfg := new(settings.Config)
			invalid := rt.Load(cfg)
			found, err := eachRunning(cmd.Context(), cfg, func(bridge admin.Process) error {
				// A second signal would cut its shutdown short.
				if !bridge.Stopping {
					if err := bridge.Signal(syscall.SIGTERM); err != nil {
						return err
					}
				}
				if !bridge.Wait(cmd.Context(), cfg.ShutdownTimeout.Duration()+stopMargin) {
					return fmt.Errorf("acpbridge has not stopped yet; `kill -9 %d` ends it at once", bridge.PID)
				}
				rt.Narrate("stopped acpbridge (process %d)", bridge.PID)
				return nil
			})
			if !found && err == nil {
				rt.Narrate("no acpbridge is running")
				return invalid // which may be why none was found
			}
			return err
		},
	}
}

// eachRunning acts on the bridges that run in the place of one with these settings.
func eachRunning(ctx context.Context, cfg *settings.Config, act func(admin.Process) error) (found bool, err error) {
	running, err := app.Process(cfg).Rivals(string(cfg.StateDir))
	for _, bridge := range running {
		err = errors.Join(err, act(bridge))
		bridge.Close()
	}
	if running == nil && err == nil {
		if _, unanswered := admin.NewClient(cfg.Dirs()...).Approvals(ctx, 0); unanswered == nil {
			return true, errUnregistered
		}
	}
	return running != nil, err
}

// refresh has a running bridge make way, if it was started from another program or env file.
func refresh(ctx context.Context, rt *service.Runtime, cfg *settings.Config) error {
	current := app.Process(cfg).Setup
	_, err := eachRunning(ctx, cfg, func(bridge admin.Process) error {
		if bridge.Setup == current {
			return nil
		}
		if err := bridge.Signal(admin.RefreshSignal); err != nil {
			return err
		}
		if bridge.Wait(ctx, 3*time.Second) {
			rt.Narrate("The running acpbridge had no work, and has stopped.")
		} else {
			rt.Narrate("The running acpbridge (process %d) stops when its tasks are done. Until then it keeps its old set-up.", bridge.PID)
		}
		return nil
	})
	return err
}
