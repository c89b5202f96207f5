// Package launch decides how an adapter is started: which program, with which
// environment and login, and inside which sandbox.
package launch

import (
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/mcpfile"
	"github.com/ambassy/ambassy/acpbridge/internal/agent/profile"
	"github.com/ambassy/ambassy/acpbridge/internal/confine/bwrap"
	"github.com/ambassy/ambassy/acpbridge/internal/confine/egress"
	"github.com/ambassy/ambassy/acpbridge/internal/confine/limits"
)

// The values of ACP_CONFINE. Any but Off means the same.
const (
	Auto = "auto"
	Off  = "off"
)

// Config is the part of the bridge's settings that bears on starting an adapter.
// Paths are absolute.
type Config struct {
	Profile profile.Profile
	Command []string // ACP_COMMAND as words; empty for the profile's own
	PassEnv []string // ACP_PASS_ENV
	Environ []string // the bridge's environment and env file, as NAME=value

	Confine string       // ACP_CONFINE
	Read    []string     // ACP_CONFINE_READ
	Write   []string     // ACP_CONFINE_WRITE
	Hide    []string     // ACP_CONFINE_HIDE
	Network egress.Hosts // ACP_NETWORK
	Limits  limits.Config
	Cwd     string // ACP_CWD

	// IsConsole knows what the sandbox may never reach. It may be nil.
	IsConsole func(host string, port int) bool
	// Shared says how others than the operator can use the bridge. It is empty if none can.
	Shared string

	StateDir string   // STATE_DIR itself, not this agent's folder in it
	Own      []string // the bridge's other files: LOG_DIR, the env file, the TLS key, ACP_MCP_SERVERS
}

// Launcher prepares the start of one agent's adapters. It is safe for concurrent use.
type Launcher struct {
	cfg     Config
	env     environment
	outside environment // for what the bridge runs itself
	argv    []string
	program string // the first of argv, if it has one
	lent    lentTokens
	mcp     []mcpfile.Server

	bwrap     string // the program
	seatbelt  bool   // which takes its place on macOS
	limiter   *limits.Limiter
	codeCache string // where that belongs, or empty

	overlayTried sync.Once
	overlay      bool // whether loans can be copy-on-write
}

// New makes the launcher of the adapter that [FindAdapter] found. Each of its errors is
// one line that says what to do. Whether the sandbox works is for [Launcher.Prove] to say.
// With no argv it starts nothing, and only finds the credential.
func New(cfg Config, argv []string) (*Launcher, error) {
	l := &Launcher{cfg: cfg, env: parseEnviron(cfg.Environ), outside: cfg.outsideEnv(), argv: argv}
	if len(argv) > 0 {
		l.program = argv[0]
	}
	if !l.Confined() {
		return l, nil
	}
	l.bwrap, l.seatbelt = l.outside.lookPath("bwrap"), runtime.GOOS == "darwin"
	l.limiter, l.codeCache = limits.New(cfg.Limits), l.codeCachePath()
	for setting, paths := range map[string][]string{"ACP_CONFINE_READ": cfg.Read, "ACP_CONFINE_WRITE": cfg.Write} {
		for _, path := range paths {
			if found, _ := bwrap.Follow(path); found == "" || found == "/" {
				return nil, fmt.Errorf("%s names %s, which is missing or is the whole machine; create it or take it off the list", setting, path)
			}
		}
	}
	return l, nil
}

// Profile describes the agent.
func (l *Launcher) Profile() profile.Profile { return l.cfg.Profile }

// Confined reports whether adapters and their terminals run in a sandbox.
func (l *Launcher) Confined() bool { return l.cfg.Confine != Off }

// Mechanism names what makes the sandbox.
func (l *Launcher) Mechanism() string {
	if l.seatbelt {
		return "Seatbelt"
	}
	return "bubblewrap"
}

// ownNetwork reports whether a sandbox gets a network namespace.
func (l *Launcher) ownNetwork() bool { return l.sealed() && !l.seatbelt }

// WhyUnconfined says why the agent is not confined and how to change that. It is
// empty if the agent is confined.
func (l *Launcher) WhyUnconfined() string {
	if l.Confined() {
		return ""
	}
	return "ACP_CONFINE is off; unset it to confine the agent"
}

// host is what the profile is told, apart from a conversation's folders.
func (l *Launcher) host(model string) profile.Host {
	host := profile.Host{Env: l.outside, Home: l.env["HOME"], Model: model, Adapter: l.program, Confined: l.Confined(), PassEnv: l.cfg.PassEnv}
	host.Seatbelt, host.MCPServers = l.seatbelt, len(l.mcp) > 0
	host.ModelOnly = l.sealed() && l.cfg.Network.String() == ""
	if present(filepath.Join(l.loginDir(), loginMark)) {
		host.Login = l.loginDir()
	}
	return host
}

// Describe returns the lines that the bridge narrates when it starts.
func (l *Launcher) Describe(credential Credential) []string {
	lines := []string{"the agent is confined by " + l.Mechanism(), "credential that will be billed: " + credential.Kind}
	if !l.Confined() {
		lines[0] = "the agent is NOT confined, and can do whatever this user can: " + l.WhyUnconfined()
	} else if !l.sealed() {
		lines[0] += ", but has this machine's whole network: ACP_NETWORK is open"
	}
	if credential.Kind == profile.NoCredential {
		lines[1] = "credential: none found. " + l.cfg.Profile.LoginAdvice
	}
	if l.Confined() {
		lines = append(lines, "each conversation may use "+l.limiter.String())
	}
	if credential.Lent {
		lines = append(lines, "the agent holds this login itself, and may connect to its vendor; an API key would stay outside")
	}
	if refused := slices.DeleteFunc(slices.Clone(l.cfg.PassEnv), func(name string) bool { return !withheld().MatchString(name) }); len(refused) > 0 {
		lines = append(lines, "ACP_PASS_ENV names "+strings.Join(refused, ", ")+", which the agent never gets")
	}
	return lines
}
