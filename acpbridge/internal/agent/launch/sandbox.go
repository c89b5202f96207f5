package launch

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/profile"
	"github.com/ambassy/ambassy/acpbridge/internal/confine/bwrap"
	"github.com/ambassy/ambassy/acpbridge/internal/confine/egress"
	"github.com/ambassy/ambassy/acpbridge/internal/confine/keeper"
	"github.com/ambassy/ambassy/acpbridge/internal/confine/limits"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

// The folders in a conversation's private folder.
const (
	agentFolder = "agent"
	homeFolder  = "home"
	tempFolder  = "tmp"
	// changesFolder takes what the agent writes in lent folders.
	changesFolder = "changes"
)

// Sandbox is where one adapter and its terminals run. For an agent that is not
// confined it only sets the environment.
type Sandbox struct {
	Meta       acp.Meta        // for session/new, session/resume and session/load
	MCPServers []acp.McpServer // the same
	Credential Credential

	launcher  *Launcher
	setup     profile.Setup
	env       environment // of a terminal; the adapter also gets the setup's
	workDir   string      // the workspace, as the agent is told it
	dir       string      // the same, free of symlinks
	private   string
	logins    map[string]fs.FileInfo // the lent ones by path, as they were at the start
	opening   opening
	codeCache string // empty unless it was there at the start

	layout  *bwrap.Layout   // nil if the agent is not confined
	split   bool            // whether it has the mounts of splitGitConfig
	content contentPlan     // what the workspace's files have added to it
	guard   *guard          // nil if the workspace needs none
	running *keeper.Sandbox // nil if the agent is not confined
	watch   *limits.Watch   // nil if the agent is not confined
	network
}

// Prepare starts a sandbox of a workspace and of the conversation's private folder,
// which lies outside it. No process of an earlier sandbox of theirs may still run.
// The dependencies are folders of a clone's repository that are to be lent to it.
// Stop its commands, then close the sandbox.
func (l *Launcher) Prepare(ctx context.Context, spec domain.Spec, dir, private string, watcher egress.Watcher, dependencies ...string) (_ *Sandbox, err error) {
	if spec.Agent != l.cfg.Profile.Name {
		return nil, fmt.Errorf("the conversation is with %s, and this bridge serves %s", spec.Agent, l.cfg.Profile.Name)
	}
	if spec.Choices.ReadOnly && !l.Confined() {
		return nil, errors.New("a workspace cannot be held read-only: " + l.WhyUnconfined())
	}
	s := &Sandbox{launcher: l, env: l.env.allowed(l.cfg.PassEnv), workDir: dir}
	if s.dir, err = filepath.EvalSymlinks(dir); err != nil {
		return nil, fmt.Errorf("cannot open the workspace: %w", err)
	}
	if s.private, err = makePrivate(private); err != nil {
		return nil, fmt.Errorf("cannot make the conversation's private folder: %w", err)
	}
	if err := l.refuseAutoLoaded(s.dir); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, s.Close())
		}
	}()
	if err := s.chooseAddress(ctx); err != nil {
		return nil, err
	}
	if l.codeCache != "" && present(l.codeCache) {
		s.codeCache = l.codeCache
	}
	host := s.host(spec.Model)
	if s.setup, s.Credential, err = l.setUp(host); err != nil {
		return nil, err
	}
	s.Meta, s.opening = s.setup.Meta, openingOf(host)
	s.logins = map[string]fs.FileInfo{}
	for _, login := range s.setup.Logins {
		s.logins[login], _ = os.Stat(login) // writeSetup reports one that is missing
	}
	if err := writeSetup(host.Folder, s.setup, l.Confined() && !l.seatbelt); err != nil {
		return nil, fmt.Errorf("cannot set up the agent's folder %s: %w", host.Folder, err)
	}
	if l.Confined() {
		if err := s.confine(ctx, spec, host.Hidden, dependencies...); err != nil {
			return nil, fmt.Errorf("cannot confine the agent: %w", err)
		}
		if err := s.start(ctx); err != nil {
			return nil, fmt.Errorf("cannot start the sandbox: %w", err)
		}
		if err := s.limit(ctx, spec.Source); err != nil {
			return nil, fmt.Errorf("cannot limit the sandbox: %w", err)
		}
	}
	if err := s.serveNetwork(ctx, watcher); err != nil {
		return nil, err
	}
	s.MCPServers = s.listMCPServers()
	return s, nil
}

// host is all that the profile is told.
func (s *Sandbox) host(model string) profile.Host {
	host := s.launcher.host(model)
	host.Folder, host.Workspace, host.CodeCache = filepath.Join(s.private, agentFolder), s.dir, s.codeCache
	if host.Confined {
		host.Hidden = s.launcher.cfg.Hidden()
	}
	host.Gateway, host.Placeholder = "http://"+s.address, s.placeholder
	return host
}

// start runs the sandbox's first process in the layout.
func (s *Sandbox) start(ctx context.Context) (err error) {
	l := s.launcher
	var cfg keeper.SandboxConfig
	if l.seatbelt {
		if cfg.Wrapper, err = s.useSeatbelt(); err != nil {
			return err
		}
	} else {
		cfg.Wrapper, cfg.Files = s.layout.Wrapper(l.bwrap, l.ownNetwork(), keeper.FirstFile)
		for _, file := range cfg.Files {
			defer file.Close()
		}
	}
	if l.ownNetwork() {
		cfg.Listen = s.address
	}
	if s.running, err = l.startFiltered(ctx, cfg); err != nil {
		return err
	}
	if l.ownNetwork() {
		s.listener = s.running.Listener
	}
	return nil
}

// Profile describes the agent.
func (s *Sandbox) Profile() profile.Profile { return s.launcher.cfg.Profile }

// Login is the method with which the adapter is to be authenticated, if any.
func (s *Sandbox) Login() acp.AuthMethodId { return s.setup.AuthMethod }

// AdapterCommand starts the adapter.
func (s *Sandbox) AdapterCommand() keeper.Command {
	command := s.TerminalCommand(s.launcher.argv, s.workDir, environment(s.setup.Env).list())
	command.Interactive = true
	return command
}

// TerminalCommand runs argv without the agent's own settings and keys. A variable
// in extraEnv, as NAME=value, beats the sandbox's.
func (s *Sandbox) TerminalCommand(argv []string, dir string, extraEnv []string) keeper.Command {
	return keeper.Command{Sandbox: s.running, Argv: argv, Dir: dir, Env: append(s.env.list(), extraEnv...)}
}

// Stale reports whether a file that the sandbox protects or hides was replaced from
// outside. Its processes should then get no more work.
func (s *Sandbox) Stale() bool { return s.layout != nil && s.layout.Stale() }

// LoginReplaced reports whether a lent login was saved as a new file, which a mount of the old one does not show.
func (s *Sandbox) LoginReplaced() bool {
	for login, before := range s.logins {
		if now, err := os.Stat(login); err != nil || !os.SameFile(before, now) {
			return true
		}
	}
	return false
}

// Permits holds the file access that the bridge does for the agent to the rules of
// the sandbox. The path must hold no symbolic link.
func (s *Sandbox) Permits(path string, write bool) error {
	switch {
	case s.layout == nil:
	case !s.layout.Readable(path):
		return fmt.Errorf("%s is hidden from the agent", path)
	case write && !s.layout.Writable(path):
		return fmt.Errorf("%s is read-only for the agent", path)
	}
	return nil
}

// Close ends the sandbox, and removes what it put into the workspace and its way to the login.
func (s *Sandbox) Close() error {
	if s.running != nil {
		s.running.Stop()
	}
	s.closeNetwork()
	if root, err := os.OpenRoot(filepath.Join(s.private, agentFolder)); err == nil {
		for name := range s.setup.Logins {
			// A link or an empty mount point, or else a renewed token that replaced the link.
			_ = root.Remove(name)
		}
		_ = root.Close()
	}
	guard := s.guard
	s.guard, s.setup.Logins = nil, nil
	return errors.Join(s.closeWatch(), guard.release())
}

func makePrivate(private string) (string, error) {
	for _, name := range []string{agentFolder, homeFolder, tempFolder} {
		if err := os.MkdirAll(filepath.Join(private, name), 0o700); err != nil {
			return "", err
		}
	}
	return filepath.EvalSymlinks(private)
}

// writeSetup writes the agent's settings. The agent could write in this folder,
// so nothing that is found there is trusted or followed.
func writeSetup(folder string, setup profile.Setup, mounted bool) error {
	root, err := os.OpenRoot(folder)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, name := range slices.Concat(setup.Reset, slices.Collect(maps.Keys(setup.Files)), slices.Collect(maps.Keys(setup.Logins))) {
		if err := errors.Join(makeParents(root, name), root.RemoveAll(name)); err != nil {
			return err
		}
	}
	for name, content := range setup.Files {
		err = errors.Join(err, root.WriteFile(name, content, 0o600))
	}
	for name, target := range setup.Links {
		err = errors.Join(err, root.RemoveAll(name), root.Symlink(target, name))
	}
	for name, login := range setup.Logins {
		err = errors.Join(err, reachLogin(root, name, login, mounted))
	}
	return err
}

// reachLogin makes a link to the login, or under bubblewrap a mount point.
func reachLogin(root *os.Root, name, login string, mounted bool) error {
	switch info, err := os.Stat(login); {
	case err != nil:
		return err
	case !mounted:
		return root.Symlink(login, name)
	case info.IsDir():
		return root.Mkdir(name, 0o700)
	}
	return root.WriteFile(name, nil, 0o600)
}

// makeParents makes real folders of the parents of name, whatever was there.
func makeParents(root *os.Root, name string) error {
	parents := strings.Split(name, "/")
	for i := 1; i < len(parents); i++ {
		dir := filepath.Join(parents[:i]...)
		if info, err := root.Lstat(dir); err == nil && info.IsDir() {
			continue
		}
		if err := errors.Join(root.RemoveAll(dir), root.Mkdir(dir, 0o700)); err != nil {
			return err
		}
	}
	return nil
}

// refuseAutoLoaded refuses a workspace whose files the adapter would run unasked,
// unless the sandbox can cover them.
func (l *Launcher) refuseAutoLoaded(dir string) error {
	for _, name := range l.cfg.Profile.AutoLoaded {
		top := filepath.Join(dir, name)
		info, err := os.Lstat(top)
		if errors.Is(err, fs.ErrNotExist) || err == nil && l.Confined() && info.Mode().Type() != fs.ModeSymlink {
			continue
		}
		if file := firstActiveFile(top); file != "" {
			advice := "remove it, or confine the agent: " + l.WhyUnconfined()
			if l.Confined() {
				advice = "it is a symbolic link, which cannot be covered; remove it"
			}
			return fmt.Errorf("%s is not started in a workspace that holds %s, from which it would run commands without asking; %s",
				l.cfg.Profile.Title, strings.TrimPrefix(file, dir+"/"), advice)
		}
	}
	return nil
}

// firstActiveFile returns the first entry under top that is more than prose.
func firstActiveFile(top string) (found string) {
	_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && (entry.IsDir() || entry.Type().IsRegular() && filepath.Ext(path) == ".md") {
			return nil
		}
		if info, err := os.Lstat(path); err == nil && path == top && info.Mode().IsRegular() && info.Size() == 0 {
			return nil // a stand-in
		}
		found = path
		return fs.SkipAll
	})
	return found
}
