package launch

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/ambassy/ambassy/acpbridge/internal/confine/keeper"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

// Prove makes a sandbox as it would for a conversation, and tries to get out of it. It
// returns what was refused there. An error is one line that says what to do.
func (l *Launcher) Prove(ctx context.Context) (refused string, err error) {
	if !l.Confined() {
		return "", nil
	}
	if l.bwrap == "" && !l.seatbelt {
		return "", errors.New("bwrap is not on PATH; install bubblewrap (apt install bubblewrap, dnf install bubblewrap), or " + orOff)
	}
	top, err := l.makeTrialFolder()
	if err != nil {
		return "", fmt.Errorf("cannot try the sandbox out: %w; check STATE_DIR", err)
	}
	defer os.RemoveAll(top)
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if refused, err = l.tryOut(ctx, top); err != nil {
		return "", fmt.Errorf("%s does not work here (%s); %s, or %s", l.Mechanism(), strings.ReplaceAll(err.Error(), "\n", "; "), l.advice(), orOff)
	}
	return refused, nil
}

// orOff ends each error that keeps the bridge from starting for want of a sandbox.
const orOff = "set ACP_CONFINE=off to let the agent do whatever this user can"

func (l *Launcher) advice() string {
	if l.seatbelt {
		return "start acpbridge outside any other sandbox, as docs/operate/sandbox.md shows"
	}
	return "see that " + l.bwrap + " is bubblewrap and may make user namespaces, as docs/operate/sandbox.md shows"
}

// makeTrialFolder lies where the other conversations' files do. Its name holds no symbolic link.
func (l *Launcher) makeTrialFolder() (string, error) {
	if err := os.MkdirAll(l.cfg.StateDir, 0o700); err != nil {
		return "", err
	}
	top, err := os.MkdirTemp(l.cfg.StateDir, "trial-")
	if err != nil {
		return "", err
	}
	for _, name := range []string{"work", "shown", "other"} {
		dir := filepath.Join(top, name)
		if err := errors.Join(os.Mkdir(dir, 0o700), os.WriteFile(filepath.Join(dir, "file"), nil, 0o600)); err != nil {
			return "", errors.Join(err, os.RemoveAll(top))
		}
	}
	return filepath.EvalSymlinks(top)
}

func (l *Launcher) tryOut(ctx context.Context, top string) (refused string, err error) {
	at := func(name string) string { return filepath.Join(top, name) }
	s := &Sandbox{launcher: l, env: l.env.allowed(l.cfg.PassEnv), workDir: at("work"), dir: at("work")}
	if s.private, err = makePrivate(at("private")); err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	s.setup.Reads = []string{at("shown")}
	if err := s.chooseAddress(ctx); err != nil {
		return "", err
	}
	if err := s.confine(ctx, domain.Spec{Source: domain.Source{Kind: domain.Scratch}}, l.cfg.Hidden()); err != nil {
		return "", err
	}
	if err := s.start(ctx); err != nil {
		return "", err
	}
	outside, err := new(net.ListenConfig).Listen(ctx, "tcp4", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	defer outside.Close()

	// Each has a twin that must succeed, or a command that can do nothing at all would pass.
	type check struct {
		name      string
		bad, twin keeper.Attempt
	}
	checks := []check{
		{"a write", keeper.Write(at("shown/new")), keeper.Write(at("work/new"))},
		{"a read", keeper.Read(at("other/file")), keeper.Read(at("work/file"))},
	}
	refused = "a write and a read"
	if l.sealed() {
		checks = append(checks, check{"a connection", keeper.Connect(outside.Addr().String()), keeper.Connect(s.address)})
		refused = "a write, a read and a connection"
	}
	var attempts []keeper.Attempt
	for _, c := range checks {
		attempts = append(attempts, c.bad, c.twin)
	}
	succeeded, err := s.running.Try(ctx, attempts...)
	if err != nil {
		return "", err
	}
	for _, c := range checks {
		if succeeded[c.bad] {
			err = errors.Join(err, fmt.Errorf("%s got out of the sandbox", c.name))
		} else if !succeeded[c.twin] {
			err = errors.Join(err, fmt.Errorf("%s failed where it is allowed", c.name))
		}
	}
	return refused, err
}
