package launch

// Node.js compiles an adapter at each start, unless it finds the result in a cache.
// Whoever writes that cache decides what the next adapter runs. So it is made once, by an adapter that
// is told nothing and has no workspace but an empty one, and every other sees it read-only.

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/profile"
	"github.com/ambassy/ambassy/acpbridge/internal/confine/egress"
	"github.com/ambassy/ambassy/acpbridge/internal/confine/keeper"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

// codeCachePath is where the cache of this adapter under this Node.js belongs, or "" if there is to be none.
func (l *Launcher) codeCachePath() string {
	if !l.cfg.Profile.CachesCode || !l.Confined() || l.seatbelt || !runsOnNode(l.program) {
		return ""
	}
	versions := sha256.New()
	for _, program := range []string{l.program, l.env.lookPath("node")} {
		info, err := os.Stat(program)
		if err != nil {
			return ""
		}
		fmt.Fprintln(versions, program, info.Size(), info.ModTime().UnixNano())
	}
	return filepath.Join(l.cfg.StateDir, "compiled", l.cfg.Profile.Name, fmt.Sprintf("%.8x", versions.Sum(nil)))
}

// MakeCodeCache speeds up the adapters that start after it. It does nothing if the cache is there already.
func (l *Launcher) MakeCodeCache(ctx context.Context, model string, watcher egress.Watcher) error {
	if l.codeCache == "" || present(l.codeCache) {
		return nil
	}
	parent := filepath.Dir(l.codeCache)
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return err
	}
	draft, err := os.MkdirTemp(parent, "draft")
	if err != nil {
		return err
	}
	defer func() { // with the drafts that a crash has left, and the caches of earlier versions
		for _, other := range without(glob(parent, "*"), []string{l.codeCache}) {
			_ = os.RemoveAll(other)
		}
	}()
	work := filepath.Join(draft, "work")
	if err := os.Mkdir(work, 0o700); err != nil {
		return err
	}

	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	spec := domain.Spec{Agent: l.cfg.Profile.Name, Model: model, Source: domain.Source{Kind: domain.Scratch}}
	s, err := l.Prepare(ctx, spec, work, filepath.Join(draft, "private"), watcher)
	if err != nil {
		return err
	}
	made := filepath.Join(s.home(), "compiled")
	s.setup.Env[profile.CodeCacheVariable] = made
	if err := errors.Join(runUntold(ctx, s.AdapterCommand()), s.Close()); err != nil {
		return err
	}
	return os.Rename(made, l.codeCache)
}

// runUntold gives an adapter no input, so that it loads its code and exits.
func runUntold(ctx context.Context, command keeper.Command) error {
	process, err := keeper.Start(ctx, command)
	if err != nil {
		return err
	}
	defer process.Close()
	defer context.AfterFunc(ctx, process.Kill)()
	_ = process.Stdin.Close()
	_, _ = io.Copy(io.Discard, process.Stderr)
	<-process.Exited()
	process.Kill()
	return ctx.Err()
}
