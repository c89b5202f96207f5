package launch

// A sandbox's mounts are fixed when it starts. So a workspace can be filled under a running
// sandbox only if its files call for no other mounts than those that are there.

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"reflect"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/profile"
	"github.com/ambassy/ambassy/acpbridge/internal/confine/bwrap"
	"github.com/ambassy/ambassy/acpbridge/internal/confine/egress"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/policy"
)

// contentPlan is the part of a sandbox's plan that depends on the files of its workspace.
type contentPlan struct {
	bwrap.Plan
	interpreters []string // of lent dependencies
}

func (s *Sandbox) planContent(ctx context.Context, source domain.Source, dependencies []string) (c contentPlan, err error) {
	for _, name := range policy.HookPaths() {
		if path, err := filepath.EvalSymlinks(filepath.Join(s.dir, name)); err == nil && s.splitsGit(source) {
			c.Protect = append(c.Protect, path)
		}
	}
	c.interpreters, err = s.lendDependencies(ctx, &c.Plan, source.Path, dependencies)
	return c, errors.Join(err, s.coverAutoLoaded(&c.Plan))
}

func (c contentPlan) addTo(plan *bwrap.Plan) (interpreters []string) {
	plan.Protect, plan.Hide = append(plan.Protect, c.Protect...), append(plan.Hide, c.Hide...)
	plan.Replace, plan.Lend, plan.Links = append(plan.Replace, c.Replace...), append(plan.Lend, c.Lend...), c.Links
	return c.interpreters
}

// Tailored reports whether the sandbox has mounts that only its own source calls for.
func (s *Sandbox) Tailored() bool {
	return s.guard != nil || !reflect.DeepEqual(s.content, contentPlan{})
}

// opening is what an agent learns of its workspace when its session opens.
type opening struct {
	instructions string
	isRepository bool
}

func openingOf(host profile.Host) opening {
	return opening{host.Instructions(), present(filepath.Join(host.Workspace, ".git"))}
}

// Instructed reports whether the workspace has instructions for agents.
func (s *Sandbox) Instructed() bool { return s.opening.instructions != "" }

// PrepareBlank is [Launcher.Prepare] for an empty workspace that will likely become a clone.
// It makes an empty repository of it, since agents look only once whether they are in one.
func (l *Launcher) PrepareBlank(ctx context.Context, spec domain.Spec, dir, private string, watcher egress.Watcher) (*Sandbox, error) {
	if !l.seatbelt {
		spec.Source.Kind = domain.Clone
		git := filepath.Join(dir, ".git")
		if err := errors.Join(os.MkdirAll(git+"/objects", 0o700), os.Mkdir(git+"/refs", 0o700), os.WriteFile(git+"/HEAD", []byte("ref: refs/heads/main\n"), 0o600)); err != nil {
			return nil, err
		}
	}
	return l.Prepare(ctx, spec, dir, private, watcher)
}

// Fit says what is lacking for a running sandbox to be what [Launcher.Prepare] would make now.
type Fit int

// The values of Fit.
const (
	NeedsSandbox Fit = iota // and so an adapter
	NeedsSession
	Fits
)

// Refit brings the sandbox of an agent that was never prompted as near as it can be to a
// workspace that has just been filled from the spec's source.
func (s *Sandbox) Refit(ctx context.Context, spec domain.Spec, dependencies ...string) (Fit, error) {
	if err := s.launcher.refuseAutoLoaded(s.dir); err != nil {
		return NeedsSandbox, err
	}
	if s.layout != nil {
		if has, err := s.hasMountsFor(ctx, spec.Source, dependencies); !has {
			return NeedsSandbox, err
		}
	}
	host, before := s.host(spec.Model), s.opening
	s.opening = openingOf(host)
	current := s.opening == before || s.Profile().InstructedLate && before.instructions == ""
	// An MCP server starts with the session, and may have looked at the files too.
	if current && !s.Profile().ListsFiles && len(s.MCPServers) == 0 {
		return Fits, nil
	}
	return NeedsSession, s.renewInstructions(host)
}

func (s *Sandbox) hasMountsFor(ctx context.Context, source domain.Source, dependencies []string) (bool, error) {
	var mounted bwrap.Plan // the steps below write their files in place
	if source.Kind != domain.Scratch {
		if !s.split || !s.splitsGit(source) {
			return false, nil
		}
		if err := s.splitGitConfig(&mounted); err != nil {
			return false, err
		}
	}
	s.layout.Accept(filepath.Join(s.dir, ".git"))
	content, err := s.planContent(ctx, source, dependencies)
	err = errors.Join(err, s.addGitIdentity(ctx, &mounted, source))
	return err == nil && reflect.DeepEqual(content, s.content) && !s.Stale(), err
}

// renewInstructions gives the agent's next session those of the workspace as it is now.
func (s *Sandbox) renewInstructions(host profile.Host) error {
	setup, _, err := s.launcher.setUp(host)
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(host.Folder)
	if err != nil {
		return err
	}
	defer root.Close()
	for name, content := range setup.Files {
		if !bytes.Equal(content, s.setup.Files[name]) {
			err = errors.Join(err, root.WriteFile(name, content, 0o600))
		}
	}
	s.Meta = setup.Meta
	return err
}
