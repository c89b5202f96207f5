package launch

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/profile"
	"github.com/ambassy/ambassy/acpbridge/internal/confine/bwrap"
	"github.com/ambassy/ambassy/shared/sandbox"
)

// confine gives the cell its sandbox, and adds to env what makes tools work there.
func (l *Launcher) confine(cell *Cell, place Place, setup profile.Setup, env map[string]string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cache, temp := filepath.Join(place.Private, cacheFolder), filepath.Join(place.Private, tempFolder)
	plan := bwrap.Plan{
		// temp is also at its real path: Codex's own sandbox masks a folder in /tmp under
		// every name that /proc/self/mountinfo implies, and fails if one of them is missing.
		Write: slices.Concat([]string{place.Dir, cell.folder, cache, temp}, setup.Writes, l.cfg.Write),
		Hide:  l.hidden(),
		Show: slices.Concat([]string{self, "/etc/resolv.conf", env["SSL_CERT_FILE"], env["SSL_CERT_DIR"], env["NODE_EXTRA_CA_CERTS"]},
			l.commandFiles(), l.toolDirs(), l.notHidden(setup.Reads)),
		Replace: []bwrap.Replacement{{Path: "/tmp", Source: temp, Writable: true}, {Path: "/var/tmp", Source: temp, Writable: true}},
	}
	plan.Fix = append(foldersOfFiles(plan.Hide), l.home())
	// The operator's later runs start these, and the bridge's next start does too.
	plan.Protect = append(l.commandFiles(), self)
	for name, login := range setup.Logins {
		plan.Replace = append(plan.Replace, bwrap.Replacement{Path: filepath.Join(cell.folder, name), Source: login, Writable: !setup.ReadOnly})
	}
	for _, socket := range bwrap.Sockets() {
		// The operator may have shared a socket on purpose.
		if !within(socket, plan.Write) {
			plan.Hide = append(plan.Hide, socket)
		}
	}
	if os.Getuid() == 0 {
		passwd := filepath.Join(place.Private, "passwd")
		if err := os.WriteFile(passwd, passwdForRoot(l.home()), 0o600); err != nil {
			return err
		}
		plan.Replace = append(plan.Replace, bwrap.Replacement{Path: "/etc/passwd", Source: passwd})
	}

	if !place.Made || l.cfg.Repo {
		if cell.guard, err = l.newGuard(place); err != nil {
			return err
		}
		plan.Protect = append(plan.Protect, cell.guard.protected...)
	}
	if err := l.coverPlanted(&plan, place); err != nil {
		return err
	}

	gitConfig, err := l.writeGitConfig(cache)
	if err != nil {
		return err
	}
	plan.Show = append(plan.Show, l.gitConfigs()...)
	maps.Copy(env, cacheEnv(cache))
	env["GIT_CONFIG_GLOBAL"] = gitConfig

	if cell.layout, err = bwrap.Arrange(plan); err != nil {
		return err
	}
	if !cell.layout.Writable(place.Dir) {
		return fmt.Errorf("the workspace %s is itself on the list of hidden folders; choose another ACP_CWD or change ACP_CONFINE_HIDE", place.Dir)
	}
	cell.bwrap, cell.Wrapper = l.bwrap, l.bwrap.Wrapper(cell.layout)
	return nil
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

// coverPlanted makes planted paths look empty. A file that could not be opened would
// stop git and other tools that walk the workspace.
func (l *Launcher) coverPlanted(plan *bwrap.Plan, place Place) error {
	empty := filepath.Join(place.Private, "empty")
	for _, name := range l.cfg.Profile.Planted {
		path := filepath.Join(place.Dir, name)
		if info, err := os.Lstat(path); err != nil || info.IsDir() {
			plan.Hide = append(plan.Hide, path)
			continue
		}
		if err := os.WriteFile(empty, nil, 0o600); err != nil {
			return err
		}
		plan.Replace = append(plan.Replace, bwrap.Replacement{Path: path, Source: empty})
	}
	return nil
}

func within(path string, roots []string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return sandbox.Contains(root, path) })
}

// hidden lists what a confined agent cannot see, apart from sockets.
func (l *Launcher) hidden() []string {
	return slices.Concat([]string{l.cfg.StateDir}, l.cfg.Own, l.secretPaths(), l.cfg.Hide)
}

// hiddenIn lists what the sandbox hides within a workspace.
func (l *Launcher) hiddenIn(dir string) []string {
	if !l.Confined() {
		return nil
	}
	return slices.DeleteFunc(l.hidden(), func(path string) bool { return path == "" || !sandbox.Contains(dir, path) })
}

// notHidden lets ACP_CONFINE_HIDE beat what a profile would like to read.
func (l *Launcher) notHidden(paths []string) []string {
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return path == "" || within(path, l.cfg.Hide) })
}

// toolDirs lists the folders on PATH that would vanish with /run and /tmp, as those
// of NixOS and of fnm do.
func (l *Launcher) toolDirs() []string {
	var dirs []string
	for _, dir := range l.pathDirs() {
		if (strings.HasPrefix(dir, "/run/") || strings.HasPrefix(dir, "/tmp/")) && !within(dir, l.cfg.Own) {
			dirs = append(dirs, dir)
		}
	}
	return l.notHidden(dirs)
}

// secretPaths lists the usual places of secrets, sockets and other agents' histories.
func (l *Launcher) secretPaths() []string {
	paths := []string{"/run", "/var/run", "/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/ssh", "/etc/ssl/private"}
	homes := []string{l.home()}
	if account, err := user.Current(); err == nil && account.HomeDir != l.home() {
		homes = append(homes, account.HomeDir)
	}
	configs, data, states := []string{l.env["XDG_CONFIG_HOME"]}, []string{l.env["XDG_DATA_HOME"]}, []string{l.env["XDG_STATE_HOME"]}
	for _, home := range homes {
		configs, data, states = append(configs, home+"/.config"), append(data, home+"/.local/share"), append(states, home+"/.local/state")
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
	for _, home := range homes {
		copies, _ := fs.Glob(os.DirFS(home), ".claude.json.*") // backups, with the time in their names
		for _, name := range copies {
			paths = append(paths, filepath.Join(home, name))
		}
	}
	add(configs, `ambassy gcloud gh glab-cli hub git/credentials op rclone sops doctl containers/auth.json
		google-chrome chromium BraveSoftware anthropic github-copilot opencode`)
	add(data, `keyrings kwalletd fish/fish_history opencode`)
	add(states, `ambassy opencode`)
	add([]string{l.env["GEMINI_CLI_HOME"]}, ".gemini")
	for _, name := range []string{"CLAUDE_CONFIG_DIR", "CLAUDE_SECURESTORAGE_CONFIG_DIR", "CODEX_HOME", "GNUPGHOME", "XDG_RUNTIME_DIR"} {
		paths = append(paths, l.env[name])
	}
	return paths
}

// cacheEnv points the usual tools away from the home folder, which is read-only.
func cacheEnv(cache string) map[string]string {
	env := map[string]string{"TMPDIR": "/tmp", "XDG_CACHE_HOME": cache}
	for name, dir := range map[string]string{
		"XDG_STATE_HOME": "state", "GOCACHE": "go-build", "GOPATH": "go", "GOMODCACHE": "go/pkg/mod",
		"npm_config_cache": "npm", "YARN_CACHE_FOLDER": "yarn", "CARGO_HOME": "cargo", "GRADLE_USER_HOME": "gradle",
	} {
		env[name] = filepath.Join(cache, dir)
	}
	return env
}

func (l *Launcher) gitConfigs() []string {
	return []string{filepath.Join(l.home(), ".config", "git", "config"), filepath.Join(l.home(), ".gitconfig")}
}

// writeGitConfig lets the agent commit: under the operator's name if there is one,
// and unsigned, since the keys are hidden.
func (l *Launcher) writeGitConfig(cache string) (string, error) {
	text := []byte("[user]\n\tname = Ambassy agent\n\temail = agent@ambassy.invalid\n[include]\n")
	for _, file := range l.gitConfigs() {
		text = fmt.Appendf(text, "\tpath = \"%s\"\n", strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(file))
	}
	text = append(text, "[commit]\n\tgpgsign = false\n[tag]\n\tgpgsign = false\n"...)
	const name = "gitconfig"
	return filepath.Join(cache, name), furnish(cache, profile.Setup{Files: map[string][]byte{name: text}}, true)
}

// passwdForRoot puts first an account for the id that root has in the sandbox,
// without which Node.js and git cannot tell who is running them.
func passwdForRoot(home string) []byte {
	id := strconv.Itoa(bwrap.RootID)
	shell := "/bin/sh"
	if _, err := os.Stat("/bin/bash"); err == nil {
		shell = "/bin/bash"
	}
	others, _ := os.ReadFile("/etc/passwd")
	return append([]byte(strings.Join([]string{"agent", "x", id, id, "agent", home, shell}, ":")+"\n"), others...)
}
