package launch

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/profile"
	"github.com/ambassy/ambassy/acpbridge/internal/confine/egress"
)

// ownAddress is where a sandbox with a network of its own reaches the bridge. The port
// lies above those that Linux hands out, and is no usual choice for a project's server.
const ownAddress = "127.0.0.1:61080"

// network is the one way from a sandbox to the bridge.
type network struct {
	address     string       // as the agent dials it; known before the profile's Setup
	listener    net.Listener // known once the sandbox runs
	placeholder string       // what the agent has for a key
	server      *egress.Server
}

// sealed reports whether the agent can connect to nothing outside but that one address.
func (l *Launcher) sealed() bool { return l.Confined() && !l.cfg.Network.Open() }

// chooseAddress listens on a free port, unless the sandbox will do the listening.
func (s *Sandbox) chooseAddress(ctx context.Context) (err error) {
	s.placeholder = egress.NewPlaceholder()
	if s.launcher.ownNetwork() {
		s.address = ownAddress
		return nil
	}
	if !s.launcher.Confined() && s.launcher.cfg.Profile.Name == profile.Custom && s.launcher.mcpRoutes() == nil {
		return nil // it needs neither gateway nor proxy
	}
	if s.listener, err = new(net.ListenConfig).Listen(ctx, "tcp4", "127.0.0.1:0"); err != nil {
		return fmt.Errorf("cannot listen for the agent's requests: %w", err)
	}
	s.address = s.listener.Addr().String()
	return nil
}

// serveNetwork answers on the listener. It is the last step of Prepare.
func (s *Sandbox) serveNetwork(ctx context.Context, watcher egress.Watcher) error {
	l := s.launcher
	if s.listener == nil {
		return nil
	}
	allow, err := egress.ParseHosts(append([]string{l.cfg.Network.String()}, s.setup.Hosts...)...)
	if err != nil {
		return err
	}
	quiet, err := egress.ParseHosts(l.cfg.Profile.Chatter...)
	if err != nil {
		return err
	}
	if l.sealed() {
		s.useProxy(allow)
	} else if len(s.setup.Routes) > 0 || l.mcpRoutes() != nil {
		s.bypassOperatorsProxy()
	}
	s.server = egress.Serve(context.WithoutCancel(ctx), s.listener, egress.Config{
		Routes: s.setup.Routes, MCP: l.mcpRoutes(), Placeholder: s.placeholder, Proxy: l.sealed(), Allow: allow, Quiet: quiet, Environ: l.env, Watcher: watcher,
		IsConsole: l.cfg.IsConsole,
	})
	return nil
}

// useProxy points every program at the bridge's proxy. The operator's own, whose URL may
// hold a password, is used from outside.
func (s *Sandbox) useProxy(allow egress.Hosts) {
	maps.DeleteFunc(s.env, func(name, _ string) bool { return proxyName().MatchString(name) })
	loopback := []string{"localhost", "127.0.0.1", "::1"}
	s.env.setInBothCases("HTTP_PROXY", "http://"+s.address)
	s.env.setInBothCases("HTTPS_PROXY", "http://"+s.address)
	s.env.setInBothCases("NO_PROXY", strings.Join(loopback, ","))
	s.env["NODE_USE_ENV_PROXY"] = "1"
	host, port, _ := net.SplitHostPort(s.address)
	s.env["JAVA_TOOL_OPTIONS"] = strings.TrimSpace(fmt.Sprintf("%s -Dhttp.proxyHost=%s -Dhttp.proxyPort=%s -Dhttps.proxyHost=%[2]s -Dhttps.proxyPort=%[3]s",
		s.env["JAVA_TOOL_OPTIONS"], host, port))

	// An adapter that goes to its model itself may find that on the machine's loopback, which is not the sandbox's.
	outside := func(name string) bool { return strings.Contains(","+allow.String(), ","+name+":") }
	if len(s.setup.Routes) == 0 && slices.ContainsFunc(loopback, outside) {
		environment(s.setup.Env).setInBothCases("NO_PROXY", strings.Join(slices.DeleteFunc(loopback, outside), ","))
	}
}

// bypassOperatorsProxy lets an adapter that has the machine's network reach the gateway directly.
func (s *Sandbox) bypassOperatorsProxy() {
	if slices.ContainsFunc(slices.Collect(maps.Keys(s.env)), proxyName().MatchString) {
		exempt := cmp.Or(s.env["no_proxy"], s.env["NO_PROXY"])
		if exempt != "*" {
			environment(s.setup.Env).setInBothCases("NO_PROXY", strings.TrimPrefix(exempt+",127.0.0.1", ","))
		}
	}
}

// closeNetwork comes after the sandbox's processes have ended, or after any step of Prepare has failed.
func (s *Sandbox) closeNetwork() {
	if s.server != nil {
		s.server.Close()
	}
	if s.listener != nil {
		_ = s.listener.Close()
	}
}
