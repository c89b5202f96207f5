package service

import (
	"context"
	"net"
	"strings"
	"time"
)

// notifySupervisor follows readiness for systemd until ctx ends. The protocol
// of sd_notify(3) has no way to take READY=1 back, so a later failure shows in
// the status line alone.
func (rt *Runtime) notifySupervisor(ctx context.Context, socket string) {
	if socket == "" {
		return
	}
	defer notify(socket, "STOPPING=1", "STATUS="+errStopping.Error())

	last, interval := "", 50*time.Millisecond
	for {
		status := "ready"
		err := rt.Health.ready(ctx)
		if err != nil {
			status = err.Error()
		}
		switch {
		case ctx.Err() != nil:
			return
		case status == last:
		case err == nil:
			notify(socket, "READY=1", "STATUS="+status)
			interval = 5 * time.Second
		default:
			notify(socket, "STATUS="+status)
		}
		last = status

		select {
		case <-ctx.Done():
			return
		case <-time.After(interval):
		}
	}
}

// notify sends one datagram. A supervisor that cannot be reached is no reason
// to stop serving, and says so itself when its start timeout passes.
func notify(socket string, lines ...string) {
	conn, err := net.DialUnix("unixgram", nil, &net.UnixAddr{Name: socket, Net: "unixgram"})
	if err != nil {
		return
	}
	defer conn.Close()
	_ = conn.SetWriteDeadline(time.Now().Add(time.Second))
	_, _ = conn.Write([]byte(strings.Join(lines, "\n")))
}
