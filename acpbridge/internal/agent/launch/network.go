package launch

import (
	"context"
	"fmt"
	"net"

	"github.com/ambassy/ambassy/acpbridge/internal/confine/egress"
)

// ownAddress is where a sandbox with a network of its own reaches the bridge. The port
// lies above those that Linux hands out, and is no usual choice for a project's server.
const ownAddress = "127.0.0.1:61080"

// network is the one way from a sandbox to the bridge.
type network struct {
	address  string       // as the agent dials it; known before the profile's Setup
	listener net.Listener // known once the sandbox runs
}

// sealed reports whether the agent can connect to nothing outside but that one address.
func (l *Launcher) sealed() bool { return l.Confined() && !l.cfg.Network.Open() }

// chooseAddress listens on a free port, unless the sandbox will do the listening.
func (s *Sandbox) chooseAddress(ctx context.Context) (err error) {
	if s.launcher.ownNetwork() {
		s.address = ownAddress
		return nil
	}
	if s.listener, err = new(net.ListenConfig).Listen(ctx, "tcp4", "127.0.0.1:0"); err != nil {
		return fmt.Errorf("cannot listen for the agent's requests: %w", err)
	}
	s.address = s.listener.Addr().String()
	return nil
}

// serveNetwork answers on the listener. It is the last step of Prepare.
func (s *Sandbox) serveNetwork(context.Context, egress.Watcher) error { return nil }

// closeNetwork comes after the sandbox's processes have ended, or after any step of Prepare has failed.
func (s *Sandbox) closeNetwork() {
	if s.listener != nil {
		_ = s.listener.Close()
	}
}
