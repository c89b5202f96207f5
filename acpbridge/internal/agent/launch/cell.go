package launch

import (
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
)

// Place is where one conversation's adapter works.
type Place struct {
	Dir     string // the workspace
	Private string // the conversation's own folder, outside Dir
	Made    bool   // whether the bridge made Dir
}

// The folders that a cell keeps in [Place.Private].
const (
	agentFolder = "agent"
	cacheFolder = "cache"
	tempFolder  = "tmp"
)

// Cell is everything needed to start one adapter process and its terminals.
type Cell struct {
	Argv        []string
	Env         []string
	TerminalEnv []string // Env without the agent's own settings and keys
	Wrapper     []string // empty if not confined
	Meta        acp.Meta // for session/new, session/resume and session/load

	bwrap  *bwrap.Bubblewrap
	layout *bwrap.Layout
	guard  *guard
	folder string
	logins []string
}

// Prepare readies a place for a new adapter process. No process of an earlier cell
// of that place may still run. Close the cell once all of its processes are gone.
func (l *Launcher) Prepare(place Place) (*Cell, error) {
	var err error
	if place.Dir, err = filepath.EvalSymlinks(place.Dir); err != nil {
		return nil, fmt.Errorf("cannot open the workspace: %w", err)
	}
	if place.Private, err = makePrivate(place.Private); err != nil {
		return nil, fmt.Errorf("cannot make the conversation's private folder: %w", err)
	}
	if err := l.refusePlanted(place.Dir); err != nil {
		return nil, err
	}
	folder := filepath.Join(place.Private, agentFolder)
	setup, err := l.setup(folder, func(names ...string) string { return instructions(place.Dir, names, l.hiddenIn(place.Dir)) })
	if err != nil {
		return nil, err
	}
	if err := furnish(folder, setup, l.Confined()); err != nil {
		return nil, fmt.Errorf("cannot set up the agent's folder %s: %w", folder, err)
	}

	cell := &Cell{Argv: l.Command(), Meta: setup.Meta, folder: folder, logins: slices.Collect(maps.Keys(setup.Logins))}
	env := l.baseEnv()
	if l.Confined() {
		if err := l.confine(cell, place, setup, env); err != nil {
			return nil, errors.Join(fmt.Errorf("cannot confine the agent: %w", err), cell.Close())
		}
	}
	cell.TerminalEnv = formatEnviron(env)
	maps.Copy(env, setup.Env)
	cell.Env = formatEnviron(env)
	return cell, nil
}

// TerminalWrapper is Wrapper for a process that starts now, while the adapter runs.
func (c *Cell) TerminalWrapper() []string {
	if c.layout == nil {
		return nil
	}
	return c.bwrap.Wrapper(c.layout)
}

// Stale reports whether the sandbox may have lost hold of a file that was replaced
// from outside. Its processes should then get no more work.
func (c *Cell) Stale() bool { return c.layout != nil && c.layout.Stale() }

// Permits holds the file access that the bridge does for the agent to the rules of
// the sandbox. The path must hold no symbolic link.
func (c *Cell) Permits(path string, write bool) error {
	switch {
	case c.layout == nil:
		return nil
	case !c.layout.Readable(path):
		return fmt.Errorf("%s is hidden from the agent", path)
	case write && !c.layout.Writable(path):
		return fmt.Errorf("%s is read-only for the agent", path)
	}
	return nil
}

// Close removes what the cell put into the workspace, and its way to the login.
func (c *Cell) Close() error {
	if root, err := os.OpenRoot(c.folder); err == nil {
		for _, name := range c.logins {
			// A link or an empty mount point, or else a renewed token that replaced the link.
			_ = root.Remove(name)
		}
		_ = root.Close()
	}
	guard := c.guard
	c.guard, c.logins = nil, nil
	return guard.release()
}

func makePrivate(private string) (string, error) {
	for _, name := range []string{agentFolder, cacheFolder, tempFolder} {
		if err := os.MkdirAll(filepath.Join(private, name), 0o700); err != nil {
			return "", err
		}
	}
	return filepath.EvalSymlinks(private)
}

// furnish writes the agent's settings. The agent has had the run of this folder,
// so nothing that is found there is trusted or followed.
func furnish(folder string, setup profile.Setup, confined bool) error {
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
		if err := errors.Join(makeParents(root, name), root.WriteFile(name, content, 0o600)); err != nil {
			return err
		}
	}
	for name, target := range setup.Links {
		if err := errors.Join(root.RemoveAll(name), root.Symlink(target, name)); err != nil {
			return err
		}
	}
	for name, login := range setup.Logins {
		info, err := os.Stat(login)
		switch {
		case err != nil:
		case !confined:
			err = root.Symlink(login, name)
		case info.IsDir():
			err = root.Mkdir(name, 0o700)
		default:
			err = root.WriteFile(name, nil, 0o600)
		}
		if err != nil {
			return err
		}
	}
	return nil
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

// refusePlanted refuses a workspace whose files the adapter would run unasked,
// unless the sandbox can cover them.
func (l *Launcher) refusePlanted(dir string) error {
	for _, name := range l.cfg.Profile.Planted {
		top := filepath.Join(dir, name)
		info, err := os.Lstat(top)
		if errors.Is(err, fs.ErrNotExist) || err == nil && l.Confined() && info.Mode().Type() != fs.ModeSymlink {
			continue
		}
		if file := firstActiveFile(top); file != "" {
			advice := "remove it, or confine the agent: " + l.unconfined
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
			return nil // a placeholder
		}
		found = path
		return fs.SkipAll
	})
	return found
}
