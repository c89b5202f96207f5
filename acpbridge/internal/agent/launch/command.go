package launch

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/profile"
)

// ErrNotInstalled is wrapped by the error of [New] when the profile's own adapter
// is neither in [InstallDir] nor on PATH.
var ErrNotInstalled = errors.New("not installed")

// InstallDir is the npm prefix under which an agent's pinned adapter is installed.
func InstallDir(stateDir string, p profile.Profile) string {
	return filepath.Join(stateDir, "adapters", p.Name)
}

// findAdapter prefers the pinned adapter to one of unknown version on PATH.
func (l *Launcher) findAdapter() ([]string, error) {
	p := l.cfg.Profile
	if len(l.cfg.Command) > 0 {
		argv := slices.Clone(l.cfg.Command)
		if argv[0] = l.lookPath(argv[0]); argv[0] == "" {
			return nil, fmt.Errorf("ACP_COMMAND starts with %q, which is not an executable file or on PATH; install it or give its full path", l.cfg.Command[0])
		}
		return argv, nil
	}
	if len(p.Command) == 0 {
		return nil, errors.New("ACP_AGENT is custom, so set ACP_COMMAND to the command that starts the agent")
	}
	prefix := InstallDir(l.cfg.StateDir, p)
	for _, name := range []string{filepath.Join(prefix, "node_modules", ".bin", p.Command[0]), p.Command[0]} {
		if program := l.lookPath(name); program != "" {
			return append([]string{program}, p.Command[1:]...), nil
		}
	}
	return nil, fmt.Errorf("the adapter %s is %w; run `acpbridge install-adapter` or `npm install -g %s@%s`, or set ACP_COMMAND",
		p.Command[0], ErrNotInstalled, p.Package, p.Version)
}

// lookPath returns the full path of a program, or "". It searches the PATH that the
// adapter will get, which may come from the env file.
func (l *Launcher) lookPath(name string) string {
	candidates := []string{name}
	if !strings.Contains(name, "/") {
		candidates = nil
		for _, dir := range l.pathDirs() {
			candidates = append(candidates, filepath.Join(dir, name))
		}
	}
	for _, candidate := range candidates {
		if path, err := filepath.Abs(candidate); err == nil {
			if _, err := exec.LookPath(path); err == nil {
				return path
			}
		}
	}
	return ""
}

// pathDirs leaves out relative entries: they would find programs in the workspace.
func (l *Launcher) pathDirs() []string {
	path := l.env["PATH"]
	if path == "" {
		path = "/usr/local/bin:/usr/bin:/bin"
	}
	return slices.DeleteFunc(filepath.SplitList(path), func(dir string) bool { return !filepath.IsAbs(dir) })
}

// checkNode catches a missing or old Node.js, which would otherwise show up as a
// syntax error from deep inside the adapter at the first task.
func (l *Launcher) checkNode(ctx context.Context) error {
	least := l.cfg.Profile.Node
	if least == 0 || !strings.HasSuffix(firstLine(l.argv[0]), "/env node") {
		return nil
	}
	need := fmt.Sprintf("%s needs Node.js %d or later", filepath.Base(l.argv[0]), least)
	node := l.lookPath("node")
	if node == "" {
		return fmt.Errorf("%s, and there is no node on PATH; install it", need)
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, node, "--version")
	cmd.Env, cmd.WaitDelay = formatEnviron(l.baseEnv()), time.Second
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

func firstLine(file string) string {
	f, err := os.Open(file)
	if err != nil {
		return ""
	}
	defer f.Close()
	line, _ := bufio.NewReader(io.LimitReader(f, 256)).ReadString('\n')
	return strings.TrimSpace(line)
}

// commandFiles lists what the adapter's command needs in order to run: the program,
// the files that its arguments name, and for either the npm tree that it is in.
func (l *Launcher) commandFiles() []string {
	var files []string
	for _, word := range l.argv {
		if _, value, ok := strings.Cut(word, "="); ok && !filepath.IsAbs(word) {
			word = value
		}
		target, err := filepath.EvalSymlinks(word)
		if err != nil || !filepath.IsAbs(word) {
			continue
		}
		if info, err := os.Stat(target); err != nil || !info.Mode().IsRegular() {
			continue
		}
		files = append(files, word)
		if prefix, _, ok := strings.Cut(target, "/node_modules/"); ok {
			files = append(files, prefix+"/node_modules")
		}
	}
	return files
}
