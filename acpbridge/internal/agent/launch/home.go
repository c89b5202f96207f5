package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/pelletier/go-toml/v2"

	"github.com/ambassy/ambassy/acpbridge/internal/confine/bwrap"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

// home is a confined agent's HOME. It belongs to the conversation.
func (s *Sandbox) home() string { return filepath.Join(s.private, homeFolder) }

// makeHome gives the agent its home folder. Each listed path in the operator's has a link
// there under the same name, since that is where programs look for it.
func (s *Sandbox) makeHome(listed []string) error {
	operator := s.launcher.env
	s.env["HOME"], s.env["TMPDIR"] = s.home(), "/tmp"
	for _, name := range toolVariables {
		if operator[name] != "" {
			s.env[name] = operator[name]
		}
	}
	var linked []string
	for _, path := range slices.Sorted(slices.Values(listed)) {
		name, err := filepath.Rel(operator["HOME"], path)
		if err != nil || name == "." || !filepath.IsLocal(name) || bwrap.WithinAny(linked, path) || !present(path) {
			continue
		}
		// Programs are found on PATH, and the agent may want to install its own.
		if filepath.Base(name) == "bin" || filepath.Base(filepath.Dir(name)) == "bin" {
			continue
		}
		linked = append(linked, path)
		if err := s.linkInHome(name, path); err != nil {
			return err
		}
	}
	return nil
}

// linkInHome follows nothing that the agent has left in its home folder.
func (s *Sandbox) linkInHome(name, target string) error {
	root, err := os.OpenRoot(s.home())
	if err != nil {
		return err
	}
	defer root.Close()
	return errors.Join(makeParents(root, name), root.RemoveAll(name), root.Symlink(target, name))
}

// addAccount gives the agent an /etc/passwd of its own. Node.js and git ask it who
// is running them, and Java where the home folder is.
func (s *Sandbox) addAccount(plan *bwrap.Plan) error {
	name, user, group := cmp.Or(s.env["USER"], "agent"), os.Getuid(), os.Getgid()
	if user == 0 {
		name, user, group = "agent", bwrap.RootID, bwrap.RootID
	}
	shell := cmp.Or(s.env.lookPath("/bin/bash"), "/bin/sh")
	return s.replaceFile(plan, "/etc/passwd", "passwd", fmt.Appendf(nil,
		"%s:x:%d:%d::%s:%s\nroot:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n", name, user, group, s.home(), shell))
}

// addSettings gives a tool a read-only file of settings, which the variable names.
func (s *Sandbox) addSettings(plan *bwrap.Plan, variable, name string, content []byte) error {
	s.env[variable] = filepath.Join(s.private, name)
	plan.Read = append(plan.Read, s.env[variable])
	return os.WriteFile(s.env[variable], content, 0o600)
}

func (e environment) configHome() string {
	return cmp.Or(e["XDG_CONFIG_HOME"], filepath.Join(e["HOME"], ".config"))
}

// gitConfigs lists the files of the operator's own git configuration.
func (l *Launcher) gitConfigs() []string {
	return []string{filepath.Join(l.env.configHome(), "git", "config"), filepath.Join(l.env["HOME"], ".gitconfig")}
}

// addGitIdentity lets the agent commit, under the operator's name if there is one.
// The rest of the operator's configuration may hold tokens.
func (s *Sandbox) addGitIdentity(ctx context.Context, plan *bwrap.Plan, source domain.Source) error {
	l, identity := s.launcher, map[string]string{"user.name": "Ambassy agent", "user.email": "agent@ambassy.invalid"}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	for _, file := range slices.DeleteFunc(l.gitConfigs(), func(file string) bool { return !present(file) }) {
		// In the project's folder, since includeIf may choose a name by that. This command runs nothing that it finds there.
		cmd := exec.CommandContext(ctx, l.outside.lookPath("git"), "config", "--file", file, "--includes", "-z", "--get-regexp", `^user\.(name|email)$`)
		cmd.Dir, cmd.Env = cmp.Or(source.Path, "/"), l.outside.allowed(nil).list()
		out, _ := cmd.Output() // it fails if there is no name, or no git
		for record := range strings.SplitSeq(string(out), "\x00") {
			key, value, _ := strings.Cut(record, "\n")
			identity[key] = value
		}
	}
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", " ").Replace
	return s.addSettings(plan, "GIT_CONFIG_SYSTEM", "gitconfig",
		fmt.Appendf(nil, "[user]\n\tname = \"%s\"\n\temail = \"%s\"\n", quote(identity["user.name"]), quote(identity["user.email"])))
}

// addMiseVersions passes on which versions mise's shims run. The same file may set secret variables.
func (s *Sandbox) addMiseVersions(plan *bwrap.Plan) error {
	var settings struct {
		Tools map[string]any `toml:"tools"`
	}
	// mise itself tells the operator of a file that does not parse.
	_ = toml.Unmarshal([]byte(readText(filepath.Join(s.launcher.env.configHome(), "mise", "config.toml"))), &settings)
	if len(settings.Tools) == 0 {
		return nil
	}
	content, err := toml.Marshal(settings)
	return cmp.Or(err, s.addSettings(plan, "MISE_GLOBAL_CONFIG_FILE", "mise.toml", content))
}
