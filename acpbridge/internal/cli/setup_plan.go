package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/launch"
	"github.com/ambassy/ambassy/acpbridge/internal/agent/profile"
	"github.com/ambassy/ambassy/acpbridge/internal/settings"
	"github.com/ambassy/ambassy/shared/config"
	"github.com/ambassy/ambassy/shared/giturl"
	"github.com/ambassy/ambassy/shared/service"
)

// A plan is the env file as setup would leave it.
//
// The bridge will be started by some MCP client, with that client's environment, of which
// it must take nothing. So MCP_START_COMMAND gives it an environment of its own, and what
// it needs of this shell's settings and keys goes into the file.
type plan struct {
	file    *config.Draft
	shell   *config.Env
	machine []string         // the environment in MCP_START_COMMAND
	cfg     *settings.Config // what that bridge will see; it has no Agents if none was found

	agents, changes []string // for the operator to read
}

func newPlan(file *config.Draft, environ []string) (*plan, error) {
	p := &plan{file: file, shell: config.NewEnv(environ...)}
	for name, value := range p.shellVariables() {
		if !launch.DescribesMachine(name) {
			continue
		}
		if name == "PATH" {
			value = lastingPath(value)
		}
		p.machine = append(p.machine, name+"="+value)
	}
	slices.Sort(p.machine)
	for _, step := range []func() error{p.keepSettings, p.load, p.findAgents, p.setStartCommand} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	return p, nil
}

func (p *plan) load() error {
	p.cfg = new(settings.Config)
	_, err := p.file.Env(p.machine...).Load(p.cfg)
	return err
}

func (p *plan) shellVariables() map[string]string {
	variables := map[string]string{}
	for _, pair := range p.shell.Environ() {
		name, value, _ := strings.Cut(pair, "=")
		variables[name] = value
	}
	return variables
}

func (p *plan) operatorSets(name string) bool {
	value, marked := p.file.Lookup(name)
	return value != "" && !marked
}

// set leaves the operator's own line in force. shown is what follows the name in the plan.
func (p *plan) set(name, value, shown string) {
	if !p.operatorSets(name) {
		p.replace(name, value, shown)
	}
}

func (p *plan) replace(name, value, shown string) {
	if old, _ := p.file.Lookup(name); old != value {
		p.file.Set(name, value)
		p.changes = slices.DeleteFunc(p.changes, func(change string) bool { return strings.HasPrefix(change, name+"=") })
		p.changes = append(p.changes, name+shown)
	}
}

// copyVariable never shows the value, which may be a key.
func (p *plan) copyVariable(name string) {
	if value := p.shell.Get(name); value != "" {
		p.set(name, value, ", from this shell")
	}
}

func (p *plan) keepSettings() error {
	var cfg settings.Config
	all, err := p.file.Env(p.shell.Environ()...).Load(&cfg)
	if err != nil {
		return err
	}
	for _, s := range all {
		switch {
		case s.Origin != config.FromEnvironment:
		case filepath.IsAbs(s.Value), s.Value == p.shell.Get(s.Name): // a path is made absolute, and a secret masked
			p.set(s.Name, s.Value, "="+s.Value)
		default:
			p.copyVariable(s.Name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.shellVariables())) {
		if launch.NamesProxy(name) || slices.Contains(cfg.PassEnv, name) {
			p.copyVariable(name)
		}
	}
	return nil
}

// findAgents serves those that the operator has chosen. Unless that was a whole list, it
// adds each that has a credential.
func (p *plan) findAgents() error {
	env, fixed := p.cfg.Env, p.operatorSets("ACP_AGENTS") || p.shell.Get("ACP_AGENTS") != ""
	var served, keys []string
	if cmp.Or(env.Get("ACP_AGENTS"), env.Get("ACP_AGENT"), env.Get("ACP_COMMAND"), env.Get("ACP_MODEL")) != "" {
		served = slices.Clone(p.cfg.Agents)
	}
	extra := p.shellVariables()
	maps.DeleteFunc(extra, func(name, _ string) bool { return launch.DescribesMachine(name) || p.operatorSets(name) })
	for _, name := range []string{"claude", "codex", "gemini", "opencode", profile.Custom} {
		agent, chosen := p.cfg.For(name), slices.Contains(served, name)
		if name == profile.Custom && !chosen {
			continue
		}
		kind, used, err := launch.FindCredential(agent.Launch(), agent.Model, extra)
		found := err == nil && kind != profile.NoCredential
		switch {
		case err != nil:
			kind = err.Error()
		case !found:
			kind = "no login or key"
		case chosen:
		case fixed:
			kind, found = kind+", but not in your ACP_AGENTS", false
		case name == "opencode" && served != nil && !p.usesOpencode(agent):
			kind, found = "not on PATH, and has no login of its own", false
		default:
			served = append(served, name)
		}
		if found || chosen {
			keys = append(keys, used...)
		}
		p.agents = append(p.agents, fmt.Sprintf("%-9s %s", name, kind))
	}
	if served == nil {
		p.cfg.Agents = nil
		return nil
	}
	if list := strings.Join(served, ","); !fixed && (env.Get("ACP_AGENTS") == "" || len(served) > len(p.cfg.Agents)) {
		p.set("ACP_AGENTS", list, "="+list)
	}
	for _, name := range keys {
		p.copyVariable(name)
	}
	if err := p.load(); err != nil || p.cfg.Agent == served[0] {
		return err
	}
	// The default agent stays the same, since ACP_MODEL and the callers of / are its own.
	p.set("ACP_AGENT", served[0], "="+served[0])
	return p.load()
}

// usesOpencode tells its users from those who only have another agent's key, which it takes too.
func (p *plan) usesOpencode(agent *settings.Config) bool {
	_, notOnPath := exec.LookPath("opencode")
	bare := agent.Launch()
	bare.Environ = p.machine
	kind, _, err := launch.FindCredential(bare, "", nil)
	return notOnPath == nil || err == nil && kind != profile.NoCredential
}

func (p *plan) setStartCommand() error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	if strings.Contains(program, "/go-build") {
		return errors.New("this program was built by `go run` and will not last; run `make setup`")
	}
	words := slices.Concat([]string{"exec", "/usr/bin/env", "-i"}, p.machine, []string{program, "--env-file", p.cfg.Env.File()})
	for i, word := range words {
		if strings.Trim(word, plainCharacters) != "" {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	p.set("MCP_START_COMMAND", strings.Join(words, " "), ", which starts "+p.short(program)+" with this shell's PATH")
	return nil
}

// plainCharacters need no quotes in any shell.
const plainCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-=:,+@"

// lastingPath drops what depends on the working directory. It adds the real folder of
// Node.js, which some version managers put on PATH by a link that ends with its shell.
func lastingPath(path string) string {
	dirs := filepath.SplitList(path)
	if node, err := exec.LookPath("node"); err == nil {
		dir, _ := filepath.EvalSymlinks(filepath.Dir(node))
		dirs = append(dirs, dir)
	}
	var kept []string
	for _, dir := range dirs {
		if filepath.IsAbs(dir) && !slices.Contains(kept, dir) {
			kept = append(kept, dir)
		}
	}
	return strings.Join(kept, string(filepath.ListSeparator))
}

// usualRepoFolders never offers the home folder, which has repositories of passwords and dotfiles too.
func (p *plan) usualRepoFolders() (folders []string) {
	entries, _ := os.ReadDir(p.shell.Get("HOME"))
	for _, entry := range entries {
		usual := slices.Contains([]string{"code", "dev", "developer", "git", "github", "projects", "repos", "source", "src", "work", "workspace"}, strings.ToLower(entry.Name()))
		if info, err := os.Stat(filepath.Join(p.shell.Get("HOME"), entry.Name())); usual && err == nil && info.IsDir() {
			folders = append(folders, "~/"+entry.Name())
		}
	}
	return folders
}

// addRepos adds to ACP_REPOS, also to the operator's own line, which a later one then repeats.
func (p *plan) addRepos(typed []string) error {
	var given struct {
		Folders config.Repositories `envconfig:"ACP_REPOS"`
	}
	if _, err := config.NewEnv(append(p.shell.Environ(), "ACP_REPOS="+strings.Join(typed, ","))...).Load(&given); err != nil {
		return err
	}
	list, _ := p.file.Lookup("ACP_REPOS")
	allowed := slices.Clone(p.cfg.Repos)
	for _, folder := range given.Folders {
		if info, err := os.Stat(folder); !giturl.Is(folder) && (err != nil || !info.IsDir()) {
			return service.Usagef("%s is not a folder, so nothing was changed; name folders that exist, with commas only between them", folder)
		}
		if !slices.Contains(allowed, folder) {
			allowed, list = append(allowed, folder), strings.TrimPrefix(list+","+folder, ",")
		}
	}
	p.replace("ACP_REPOS", list, "="+p.short(list))
	return p.load()
}

func (p *plan) missingAdapters() (missing []*settings.Config) {
	for _, agent := range p.cfg.Each() {
		if launch.NeedsInstall(agent.Launch()) {
			missing = append(missing, agent)
		}
	}
	return missing
}

// short writes the home folder as ~ in a list of paths.
func (p *plan) short(paths string) string {
	if home := p.shell.Get("HOME"); len(home) > 1 {
		return strings.ReplaceAll(","+paths, ","+home+"/", ",~/")[1:]
	}
	return paths
}
