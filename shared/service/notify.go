package service

import (
	"context"
	"os"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
)

// notifySystemd keeps systemd told of readiness until ctx ends. sd_notify(3)
// has no way to take READY=1 back, so a later failure shows in the status line
// alone. A systemd that cannot be reached is no reason to stop serving, and
// says so itself when its start timeout passes.
func (rt *Runtime) notifySystemd(ctx context.Context) {
	if os.Getenv("NOTIFY_SOCKET") == "" {
		return
	}
	last, interval := "", 50*time.Millisecond
	for ctx.Err() == nil {
		state := daemon.SdNotifyReady + "\nSTATUS=ready"
		if err := rt.Health.ready(ctx); err != nil {
			state = "STATUS=" + err.Error()
		} else {
			interval = 5 * time.Second
		}
		if state != last && ctx.Err() == nil {
			_, _ = daemon.SdNotify(false, state)
			last = state
		}
		select {
		case <-ctx.Done():
		case <-time.After(interval):
		}
	}
	_, _ = daemon.SdNotify(false, daemon.SdNotifyStopping+"\nSTATUS="+errStopping.Error())
}
