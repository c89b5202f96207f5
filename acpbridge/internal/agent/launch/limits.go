package launch

import (
	"context"
	"errors"
	"os"
	"slices"
	"strconv"

	"github.com/ambassy/ambassy/acpbridge/internal/confine/keeper"
	"github.com/ambassy/ambassy/acpbridge/internal/confine/limits"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

// startFiltered starts a sandbox, under the system call filter if it is bubblewrap's.
func (l *Launcher) startFiltered(ctx context.Context, cfg keeper.SandboxConfig) (*keeper.Sandbox, error) {
	if l.seatbelt {
		return keeper.StartSandbox(ctx, cfg)
	}
	filter, err := limits.Filter(l.cfg.Profile.OwnSandbox)
	if err != nil {
		return nil, err
	}
	theirs, ours, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	_, err = ours.Write(filter) // far less than a pipe holds
	if err := errors.Join(err, ours.Close()); err != nil {
		return nil, err
	}
	cfg.Wrapper = slices.Insert(cfg.Wrapper, 1, "--seccomp", strconv.Itoa(keeper.FirstFile+len(cfg.Files)))
	cfg.Files = append(cfg.Files, theirs)
	return keeper.StartSandbox(ctx, cfg)
}

// limit puts the running sandbox under the limits, before any command runs there.
func (s *Sandbox) limit(ctx context.Context, source domain.Source) (err error) {
	target := limits.Target{Workspace: s.dir, Private: s.private, Shared: !source.Made()}
	if !s.launcher.seatbelt {
		target.Bubblewrap = s.running.PID()
	}
	s.watch, err = s.launcher.limiter.Watch(ctx, target)
	return err
}

// Exceeded ends when the conversation has passed a limit, with a cause that names the
// setting. The sandbox is then of no more use.
func (s *Sandbox) Exceeded() context.Context {
	if s.watch == nil {
		return context.Background()
	}
	return s.watch.Exceeded()
}

// CheckLimits looks at once, and returns the cause of [Sandbox.Exceeded].
func (s *Sandbox) CheckLimits(ctx context.Context) error {
	if s.watch == nil {
		return nil
	}
	return s.watch.Check(ctx)
}

func (s *Sandbox) closeWatch() error {
	if s.watch == nil {
		return nil
	}
	return s.watch.Close()
}
