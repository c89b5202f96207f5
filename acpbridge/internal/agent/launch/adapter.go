package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// FindAdapter returns the adapter's command, with the program's full path. It prefers
// the pinned adapter to one of unknown version on PATH. Each of its errors is one line
// that says what to do.
func FindAdapter(ctx context.Context, cfg Config) ([]string, error) {
	p, env := cfg.Profile, parseEnviron(cfg.Environ)
	var argv []string
	switch {
	case len(cfg.Command) > 0:
		argv = slices.Clone(cfg.Command)
		if argv[0] = env.lookPath(argv[0]); argv[0] == "" {
			return nil, fmt.Errorf("ACP_COMMAND starts with %q, which is not an executable file or on PATH; install it or give its full path", cfg.Command[0])
		}
	case len(p.Command) > 0:
		argv = slices.Clone(p.Command)
		if argv[0] = cmp.Or(env.lookPath(installedProgram(InstallDir(cfg.StateDir, p), p)), env.lookPath(argv[0])); argv[0] == "" {
			return nil, fmt.Errorf("the adapter %s is not installed; run `acpbridge install-adapter` or `npm install -g %s@%s`, or set ACP_COMMAND",
				p.Command[0], p.Package, p.Version)
		}
	default:
		return nil, errors.New("ACP_AGENT is custom, so set ACP_COMMAND to the command that starts the agent")
	}
	outside := cfg.outsideEnv()
	if env.lookPath("node") != outside.lookPath("node") {
		return argv, nil // an agent may have written it, so it runs only in the sandbox
	}
	return argv, checkNode(ctx, argv[0], p.Node, outside.allowed(cfg.PassEnv))
}

func runsOnNode(program string) bool {
	firstLine, _, _ := strings.Cut(readText(program), "\n")
	return strings.HasSuffix(strings.TrimSpace(firstLine), "/env node")
}

// checkNode catches a missing or old Node.js, which would otherwise show up as a
// syntax error from deep inside the adapter at the first task.
func checkNode(ctx context.Context, program string, least int, env environment) error {
	if least == 0 || !runsOnNode(program) {
		return nil
	}
	need := fmt.Sprintf("%s needs Node.js %d or later", filepath.Base(program), least)
	node := env.lookPath("node")
	if node == "" {
		return fmt.Errorf("%s, and there is no node on PATH; install it", need)
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, node, "--version")
	cmd.Env, cmd.WaitDelay = env.list(), time.Second
	out, err := cmd.Output()
	if err != nil {
		return fmt.Errorf("%s, and `%s --version` failed (%w); mend that installation", need, node, err)
	}
	var major int
	if _, err := fmt.Sscanf(string(out), "v%d.", &major); err == nil && major < least {
		return fmt.Errorf("%s, but %s is %s; put a newer one first on PATH", need, node, strings.TrimSpace(string(out)))
	}
	return nil
}

// commandFiles lists what the adapter and the MCP servers need in order to run: each program,
// the files that its arguments name, and for either the npm tree that it is in.
func (l *Launcher) commandFiles() []string {
	var files []string
	for _, word := range slices.Concat(l.argv, l.mcpWords()) {
		if _, value, ok := strings.Cut(word, "="); ok && !filepath.IsAbs(word) {
			word = value
		}
		target, err := filepath.EvalSymlinks(word)
		if err != nil || !filepath.IsAbs(word) || !isPlainFile(target) {
			continue
		}
		files = append(files, word)
		if prefix, _, ok := strings.Cut(target, "/node_modules/"); ok {
			files = append(files, prefix+"/node_modules")
		}
	}
	return files
}
