package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/profile"
	"github.com/ambassy/ambassy/acpbridge/internal/confine/bwrap"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/shared/sandbox"
)

// confine lays out what the agent sees, and sets the variables that make tools work there.
func (s *Sandbox) confine(ctx context.Context, source domain.Source, hidden []string) error {
	l, home := s.launcher, s.env["HOME"]
	self, err := os.Executable()
	if err != nil {
		return err
	}
	// The operator's later runs start these, and the bridge's next start does too.
	programs := append(l.commandFiles(), self)
	gitConfigs := []string{filepath.Join(home, ".config", "git", "config"), filepath.Join(home, ".gitconfig")}
	folder, cache, temp := filepath.Join(s.private, agentFolder), filepath.Join(s.private, cacheFolder), filepath.Join(s.private, tempFolder)
	plan := bwrap.Plan{
		// temp is also at its real path: Codex's own sandbox masks a folder in /tmp under
		// every name that /proc/self/mountinfo implies, and fails if one of them is missing.
		Write:   slices.Concat([]string{s.dir, folder, cache, temp}, s.setup.Writes, l.cfg.Write),
		Protect: programs,
		Hide:    hidden,
		Show: slices.Concat([]string{"/etc/resolv.conf", s.env["SSL_CERT_FILE"], s.env["SSL_CERT_DIR"], s.env["NODE_EXTRA_CA_CERTS"]},
			programs, gitConfigs, without(append(l.toolDirs(), s.setup.Reads...), l.cfg.Hide)),
		Replace: []bwrap.Replacement{{Path: "/tmp", Source: temp, Writable: true}, {Path: "/var/tmp", Source: temp, Writable: true}},
		Fix:     append(foldersOfFiles(hidden), home),
	}
	// The operator may have shared a socket on purpose.
	plan.Hide = append(plan.Hide, without(bwrap.Sockets(), plan.Write)...)
	for name, login := range s.setup.Logins {
		plan.Replace = append(plan.Replace, bwrap.Replacement{Path: filepath.Join(folder, name), Source: login, Writable: !s.setup.ReadOnly})
	}
	if source.Kind != domain.Scratch {
		if s.guard, err = newGuard(ctx, s.dir); err != nil {
			return err
		}
		if err := s.guard.protect(gitPaths(s.dir, home, gitConfigs), !source.Made()); err != nil {
			return err
		}
		plan.Protect = append(plan.Protect, s.guard.protected...)
	}
	if err := errors.Join(s.addRootAccount(&plan), s.coverAutoLoaded(&plan), s.useCache(cache, gitConfigs)); err != nil {
		return err
	}

	if s.layout, err = bwrap.Arrange(plan); err != nil {
		return err
	}
	if !s.layout.Writable(s.dir) {
		return fmt.Errorf("the workspace %s is itself on the list of hidden folders; choose another ACP_CWD or change ACP_CONFINE_HIDE", s.dir)
	}
	return nil
}

// replaceFile shows the agent a read-only file with the given content in place of path.
func (s *Sandbox) replaceFile(plan *bwrap.Plan, path, name string, content []byte) error {
	source := filepath.Join(s.private, name)
	plan.Replace = append(plan.Replace, bwrap.Replacement{Path: path, Source: source})
	return os.WriteFile(source, content, 0o600)
}

// addRootAccount puts first in /etc/passwd an account for the id that root has in the
// sandbox, without which Node.js and git cannot tell who is running them.
func (s *Sandbox) addRootAccount(plan *bwrap.Plan) error {
	if os.Getuid() != 0 {
		return nil
	}
	shell := cmp.Or(s.env.lookPath("/bin/bash"), "/bin/sh")
	others, _ := os.ReadFile("/etc/passwd")
	return s.replaceFile(plan, "/etc/passwd", "passwd", fmt.Appendf(nil, "agent:x:%d:%[1]d:agent:%s:%s\n%s", bwrap.RootID, s.env["HOME"], shell, others))
}

// foldersOfFiles lists the folders of those paths that are files. /etc is left out:
// the sandbox has to see a new resolv.conf there.
func foldersOfFiles(paths []string) (folders []string) {
	for _, path := range paths {
		if file, err := filepath.EvalSymlinks(path); err == nil && isPlainFile(file) && filepath.Dir(file) != "/etc" {
			folders = append(folders, filepath.Dir(file))
		}
	}
	return folders
}

// coverAutoLoaded makes what the adapter would run unasked look empty. A file that
// could not be opened would stop git and other tools that walk the workspace.
func (s *Sandbox) coverAutoLoaded(plan *bwrap.Plan) error {
	for _, name := range s.launcher.cfg.Profile.AutoLoaded {
		path := filepath.Join(s.dir, name)
		if info, err := os.Lstat(path); err != nil || info.IsDir() {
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

// toolDirs lists the folders on PATH that would vanish with /run and /tmp, as those
// of NixOS and of fnm do.
func (l *Launcher) toolDirs() []string {
	return without(slices.DeleteFunc(filepath.SplitList(l.env["PATH"]), func(dir string) bool {
		return !strings.HasPrefix(dir, "/run/") && !strings.HasPrefix(dir, "/tmp/")
	}), l.cfg.Own)
}

// hidden lists what a confined agent cannot see, apart from sockets: the bridge's own
// files, the usual paths of secrets, and other agents' histories.
func (l *Launcher) hidden() []string {
	paths := []string{"/run", "/var/run", "/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/ssh", "/etc/ssl/private"}
	homes := []string{l.env["HOME"]}
	if account, err := user.Current(); err == nil && account.HomeDir != l.env["HOME"] {
		homes = append(homes, account.HomeDir)
	}
	configs, data, states := []string{l.env["XDG_CONFIG_HOME"]}, []string{l.env["XDG_DATA_HOME"]}, []string{l.env["XDG_STATE_HOME"]}
	for _, home := range homes {
		configs, data, states = append(configs, home+"/.config"), append(data, home+"/.local/share"), append(states, home+"/.local/state")
		backups, _ := fs.Glob(os.DirFS(home), ".claude.json.*") // with the time in their names
		for _, name := range backups {
			paths = append(paths, filepath.Join(home, name))
		}
	}
	add := func(dirs []string, names string) {
		for _, dir := range dirs {
			for name := range strings.FieldsSeq(names) {
				if dir != "" {
					paths = append(paths, filepath.Join(dir, name))
				}
			}
		}
	}
	add(homes, `.ssh .gnupg .aws .azure .kube .docker .oci .terraform.d .vault-token .password-store .1password .pki
		.netrc .git-credentials .npmrc .pypirc .pgpass .my.cnf .env .Xauthority .mozilla .thunderbird
		.cargo/credentials .cargo/credentials.toml .gem/credentials .cache/huggingface/token
		.bash_history .zsh_history .python_history .psql_history .mysql_history .node_repl_history
		.claude .claude.json .codex .gemini .cursor`)
	add(configs, `ambassy gcloud gh glab-cli hub git/credentials op rclone sops doctl containers/auth.json
		google-chrome chromium BraveSoftware anthropic github-copilot opencode`)
	add(data, `keyrings kwalletd fish/fish_history opencode`)
	add(states, `ambassy opencode`)
	add([]string{l.env["GEMINI_CLI_HOME"]}, ".gemini")
	for _, name := range []string{"CLAUDE_CONFIG_DIR", "CLAUDE_SECURESTORAGE_CONFIG_DIR", "CODEX_HOME", "GNUPGHOME", "XDG_RUNTIME_DIR"} {
		paths = append(paths, l.env[name])
	}
	return slices.Concat([]string{l.cfg.StateDir}, l.cfg.Own, paths, l.cfg.Hide)
}

// useCache points the usual tools away from the home folder, which is read-only. It
// also lets the agent commit: under the operator's name if there is one, and unsigned,
// since the keys are hidden.
func (s *Sandbox) useCache(cache string, gitConfigs []string) error {
	s.env["TMPDIR"] = "/tmp"
	for variable, name := range map[string]string{
		"XDG_CACHE_HOME": "", "XDG_STATE_HOME": "state", "GOCACHE": "go-build", "GOPATH": "go", "GOMODCACHE": "go/pkg/mod",
		"npm_config_cache": "npm", "YARN_CACHE_FOLDER": "yarn", "CARGO_HOME": "cargo", "GRADLE_USER_HOME": "gradle",
		"GIT_CONFIG_GLOBAL": "gitconfig",
	} {
		s.env[variable] = filepath.Join(cache, name)
	}
	text := []byte("[user]\n\tname = Ambassy agent\n\temail = agent@ambassy.invalid\n[include]\n")
	for _, file := range gitConfigs {
		text = fmt.Appendf(text, "\tpath = \"%s\"\n", strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(file))
	}
	text = append(text, "[commit]\n\tgpgsign = false\n[tag]\n\tgpgsign = false\n"...)
	return writeSetup(cache, profile.Setup{Files: map[string][]byte{"gitconfig": text}}, true)
}
