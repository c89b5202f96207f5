package service

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"

	"github.com/ambassy/ambassy/shared/safetext"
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
		status, started := systemdStatus(rt.Health.ready(ctx))
		state := "STATUS=" + status
		if started {
			state, interval = daemon.SdNotifyReady+"\n"+state, 5*time.Second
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

// systemdStatus also reports whether the start is over. systemd kills and restarts a service whose start never is.
func systemdStatus(unready error) (status string, started bool) {
	if unready == nil {
		return "ready", true
	}
	if failed, _ := errors.AsType[failedCheck](unready); errors.Is(failed.cause, ErrNeedsOperator) {
		return safetext.Line(safetext.Shorten(failed.Error()+": "+failed.cause.Error(), 1000)), true
	}
	return unready.Error(), false
}
