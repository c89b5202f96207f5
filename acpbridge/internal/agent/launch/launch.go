// Package launch decides how an adapter is started: which program, with which
// environment and login, and inside which sandbox.
package launch

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/profile"
	"github.com/ambassy/ambassy/acpbridge/internal/confine/bwrap"
)

// The values of ACP_CONFINE.
const (
	Auto    = "auto"
	Require = "require"
	Off     = "off"
)

// Config is the part of the bridge's settings that bears on starting an adapter.
// Paths are absolute.
type Config struct {
	Profile profile.Profile
	Command []string // ACP_COMMAND as words; empty for the profile's own
	Model   string   // ACP_MODEL
	PassEnv []string // ACP_PASS_ENV
	Environ []string // the bridge's environment and env file, as NAME=value

	Confine string   // ACP_CONFINE
	Write   []string // ACP_CONFINE_WRITE
	Hide    []string // ACP_CONFINE_HIDE
	Repo    bool     // whether the workspaces are clones of ACP_REPO

	StateDir string   // STATE_DIR itself, not this agent's folder in it
	Own      []string // the bridge's other files: LOG_DIR, the env file, the TLS key
}

// Launcher prepares the start of adapters. It is safe for concurrent use.
type Launcher struct {
	cfg  Config
	env  map[string]string
	argv []string

	bwrap      *bwrap.Bubblewrap // nil if the agent is not confined
	unconfined string            // why not

	credential string
	secrets    []string
}

// New finds the adapter and the credential, and decides on confinement. Each of its
// errors is one line that says what to do.
func New(ctx context.Context, cfg Config) (*Launcher, error) {
	l := &Launcher{cfg: cfg, env: parseEnviron(cfg.Environ)}
	var err error
	if l.argv, err = l.findAdapter(); err != nil {
		return nil, err
	}
	if err := l.checkNode(ctx); err != nil {
		return nil, err
	}
	if err := l.chooseConfinement(ctx); err != nil {
		return nil, err
	}
	setup, err := l.setup("", func(...string) string { return "" })
	if err != nil {
		return nil, err
	}
	l.credential = setup.Credential
	l.secrets = secretValues(l.adapterEnv(setup))
	return l, nil
}

func (l *Launcher) chooseConfinement(ctx context.Context) error {
	if l.cfg.Confine == Off {
		l.unconfined = "ACP_CONFINE is off; unset it to confine the agent"
		return nil
	}
	bwrap, err := bwrap.Probe(ctx, l.lookPath("bwrap"))
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil && l.cfg.Confine == Require:
		return fmt.Errorf("ACP_CONFINE is require, but the agent cannot be confined: %w", err)
	case err != nil:
		l.unconfined = err.Error()
		return nil
	}
	for _, path := range l.cfg.Write {
		if _, err := os.Stat(path); err != nil {
			return fmt.Errorf("ACP_CONFINE_WRITE names a path that cannot be shared (%w); create it or take it off the list", err)
		}
	}
	l.bwrap = bwrap
	return nil
}

func (l *Launcher) setup(folder string, instructions func(...string) string) (profile.Setup, error) {
	host := profile.Host{
		Env: l.env, Home: l.home(), Model: l.cfg.Model, Confined: l.Confined(),
		Folder: folder, Instructions: instructions,
	}
	if _, err := os.Stat(filepath.Join(l.loginDir(), loginMark)); err == nil {
		host.Login = l.loginDir()
	}
	return l.cfg.Profile.Setup(host)
}

// Command returns the adapter's command, with the program's full path.
func (l *Launcher) Command() []string { return slices.Clone(l.argv) }

// Confined reports whether adapters and their terminals run in a sandbox.
func (l *Launcher) Confined() bool { return l.bwrap != nil }

// WhyUnconfined says why the agent is not confined and how to change that. It is
// empty if the agent is confined.
func (l *Launcher) WhyUnconfined() string { return l.unconfined }

// Credential names the kind of credential that will be billed, or is
// [profile.NoCredential].
func (l *Launcher) Credential() string { return l.credential }

// Secrets returns the values in the adapter's environment that must be masked in
// whatever the adapter says.
func (l *Launcher) Secrets() []string { return slices.Clone(l.secrets) }

// Describe returns the lines that the bridge narrates when it starts.
func (l *Launcher) Describe() []string {
	lines := []string{"the agent is confined by bubblewrap"}
	if !l.Confined() {
		lines[0] = "the agent is NOT confined, and can do whatever this user can: " + l.unconfined
	}
	if l.credential == profile.NoCredential {
		lines = append(lines, "credential: none found. "+l.cfg.Profile.LoginAdvice)
	} else {
		lines = append(lines, "credential that will be billed: "+l.credential)
	}
	if refused := slices.DeleteFunc(slices.Clone(l.cfg.PassEnv), func(name string) bool { return !withheld(name) }); len(refused) > 0 {
		lines = append(lines, "ACP_PASS_ENV names "+strings.Join(refused, ", ")+", which the agent never gets")
	}
	return lines
}
