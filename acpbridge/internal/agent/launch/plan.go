package launch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ambassy/ambassy/acpbridge/internal/confine/bwrap"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/shared/sandbox"
)

// confine lays out what the agent sees, and sets the variables that make tools work there.
func (s *Sandbox) confine(ctx context.Context, spec domain.Spec, hidden []string, dependencies ...string) error {
	l, home, source := s.launcher, s.launcher.env["HOME"], spec.Source
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if sandbox.Contains(s.dir, home) && len(without([]string{home}, l.cfg.Write)) > 0 {
		return fmt.Errorf("the workspace %s holds the home folder, with its keys; choose a project's folder as ACP_CWD, or name this one in ACP_CONFINE_WRITE too", s.dir)
	}
	// The operator's later runs start these, and the bridge's next start does too.
	programs := append(l.commandFiles(), self)
	folder, temp := filepath.Join(s.private, agentFolder), filepath.Join(s.private, tempFolder)
	writes := slices.Concat(s.setup.Writes, l.cfg.Write)
	settings, secrets := systemFiles()
	plan := bwrap.Plan{
		Read: slices.Concat(strings.Fields(systemFolders), settings, programs, []string{s.env["SSL_CERT_FILE"], s.env["SSL_CERT_DIR"], s.env["NODE_EXTRA_CA_CERTS"]}),
		// temp is also at its real path: Codex's own sandbox masks a folder in /tmp under
		// every name that /proc/self/mountinfo implies, and fails if one of them is missing.
		Write:   append([]string{s.workDir, folder, s.home(), temp}, writes...),
		Protect: programs,
		Hide:    slices.Concat(hidden, secrets),
		Replace: []bwrap.Replacement{{Path: "/tmp", Source: temp, Writable: true}, {Path: "/var/tmp", Source: temp, Writable: true}},
		Copy:    append(settings, "/etc/passwd"),
	}
	if s.codeCache != "" {
		plan.Read, plan.Protect = append(plan.Read, s.codeCache), append(plan.Protect, s.codeCache)
	}
	if !l.ownNetwork() { // these change when the machine joins another network
		plan.Copy = without(plan.Copy, []string{"/etc/hosts", "/etc/resolv.conf"})
	}
	for name, login := range s.setup.Logins {
		plan.Replace = append(plan.Replace, bwrap.Replacement{Path: filepath.Join(folder, name), Source: login, Writable: !s.setup.ReadOnly})
	}
	if s.split = s.splitsGit(source); s.split {
		if err := s.splitGitConfig(&plan); err != nil {
			return err
		}
	} else if source.Kind != domain.Scratch {
		if s.guard, err = newGuard(ctx, s.dir); err != nil {
			return err
		}
		if err := s.guard.protect(gitPaths(s.dir, home, l.gitConfigs()), !source.Made()); err != nil {
			return err
		}
		plan.Protect = append(plan.Protect, s.guard.protected...)
	}
	if spec.Choices.ReadOnly {
		plan.Freeze = s.dir
	}
	if s.content, err = s.planContent(ctx, source, dependencies); err != nil {
		return err
	}
	interpreters := s.content.addTo(&plan)
	tools := l.findTools(plan.Write, append(interpreters, programs...))
	reads := slices.Concat(without(slices.Concat(tools, s.setup.Reads), l.cfg.Hide), l.cfg.Read)
	plan.Read = append(plan.Read, reads...)
	if err := errors.Join(s.lendCaches(ctx, &plan), s.makeHome(slices.Concat(reads, writes)), s.addAccount(&plan), s.addGitIdentity(ctx, &plan, source),
		s.addMiseVersions(&plan)); err != nil {
		return err
	}

	if s.layout, err = bwrap.Arrange(plan); err != nil {
		return err
	}
	if !s.layout.Readable(s.dir) || s.layout.Writable(s.dir) == spec.Choices.ReadOnly {
		return fmt.Errorf("the workspace %s is itself on the list of hidden folders; choose another ACP_CWD or change ACP_CONFINE_HIDE", s.dir)
	}
	return nil
}

// Hidden lists what a confined agent cannot see even in a listed folder.
func (c Config) Hidden() []string { return slices.Concat([]string{c.StateDir}, c.Own, c.Hide) }

// replaceFile shows the agent a read-only file with the given content in place of path.
func (s *Sandbox) replaceFile(plan *bwrap.Plan, path, name string, content []byte) error {
	source := filepath.Join(s.private, name)
	plan.Replace = append(plan.Replace, bwrap.Replacement{Path: path, Source: source})
	return os.WriteFile(source, content, 0o600)
}

// coverAutoLoaded makes what the adapter would run unasked look empty. A file that
// could not be opened would stop git and other tools that walk the workspace.
func (s *Sandbox) coverAutoLoaded(plan *bwrap.Plan) error {
	for _, name := range s.launcher.cfg.Profile.AutoLoaded {
		path := filepath.Join(s.dir, name)
		if info, err := os.Lstat(path); err != nil {
			continue
		} else if info.IsDir() {
			plan.Hide = append(plan.Hide, path)
		} else if err := s.replaceFile(plan, path, "empty", nil); err != nil {
			return err
		}
	}
	return nil
}

// without returns the paths that lie in none of the folders.
func without(paths, folders []string) []string {
	return slices.DeleteFunc(paths, func(path string) bool {
		return path == "" || slices.ContainsFunc(folders, func(folder string) bool { return sandbox.Contains(folder, path) })
	})
}
