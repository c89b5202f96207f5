package launch

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/profile"
)

const installTimeout = 20 * time.Minute

// InstallDir is the npm prefix under which an agent's pinned adapter is installed.
func InstallDir(stateDir string, p profile.Profile) string {
	return filepath.Join(stateDir, "adapters", p.Name)
}

func installedProgram(dir string, p profile.Profile) string {
	return filepath.Join(dir, "node_modules", ".bin", p.Command[0])
}

// Installed reports whether the npm prefix dir holds the pinned version of p's adapter.
func Installed(dir string, p profile.Profile) bool {
	_, err := exec.LookPath(installedProgram(dir, p))
	return err == nil && holdsPinned(dir, p)
}

func holdsPinned(dir string, p profile.Profile) bool {
	var manifest struct{ Version string }
	data, _ := os.ReadFile(filepath.Join(dir, "node_modules", p.Package, "package.json"))
	return json.Unmarshal(data, &manifest) == nil && manifest.Version == p.Version
}

// NeedsInstall reports whether [FindAdapter] would find no adapter, or not the pinned version.
func NeedsInstall(cfg Config) bool {
	if len(cfg.Command) > 0 {
		return false
	}
	p, dir := cfg.Profile, InstallDir(cfg.StateDir, cfg.Profile)
	if present(installedProgram(dir, p)) {
		return !Installed(dir, p)
	}
	program, _ := filepath.EvalSymlinks(parseEnviron(cfg.Environ).lookPath(p.Command[0]))
	prefix, _, fromNPM := strings.Cut(program, "/node_modules/")
	return !fromNPM || !holdsPinned(prefix, p)
}

// replacedSuffix marks an adapter that an install has put aside, since it may still be running.
const replacedSuffix = ".replaced"

// RemoveReplaced is for a bridge that starts, when none of its agent's adapters runs.
func RemoveReplaced(stateDir string, p profile.Profile) error {
	return os.RemoveAll(InstallDir(stateDir, p) + replacedSuffix)
}

// Install makes dir an npm prefix that holds the pinned version of p's adapter.
// npm works in a folder beside it, so an install that fails or is interrupted
// leaves dir as it was. npm's own output goes to out.
func Install(ctx context.Context, dir string, p profile.Profile, out io.Writer) error {
	npm, err := exec.LookPath("npm")
	if err != nil {
		return fmt.Errorf("the adapter %s comes from npm, which is not on PATH; install Node.js %d or later", p.Command[0], max(p.Node, 20))
	}
	ctx, cancel := context.WithTimeoutCause(ctx, installTimeout, fmt.Errorf("not done after %s", installTimeout))
	defer cancel()

	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return fmt.Errorf("%w; check STATE_DIR", err)
	}
	lock := flock.New(dir + ".lock")
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return fmt.Errorf("wait for another install into %s: %w", dir, err)
	}
	defer lock.Close()
	if Installed(dir, p) {
		return nil
	}

	draft := dir + ".new"
	defer os.RemoveAll(draft)
	if err := errors.Join(os.RemoveAll(draft), os.Mkdir(draft, 0o700)); err != nil {
		return fmt.Errorf("%w; check STATE_DIR", err)
	}
	pinned := p.Package + "@" + p.Version
	// It inherits the process's environment, with npm's settings, and not the
	// env file, whose keys are no business of a package's install script.
	cmd := exec.CommandContext(ctx, npm, "install", "--prefix", draft, "--save-exact", "--no-audit", "--no-fund", pinned)
	cmd.Dir, cmd.Stdout, cmd.Stderr = draft, out, out
	if err := runInterruptibly(cmd); err != nil {
		return fmt.Errorf("npm could not install %s (%w); mend what it reported and try again", pinned, cmp.Or(context.Cause(ctx), err))
	}
	if !Installed(draft, p) {
		return fmt.Errorf("npm installed %s without its program %s; check npm's bin-links and global settings", pinned, p.Command[0])
	}

	if err := os.RemoveAll(dir + replacedSuffix); err != nil {
		return err
	}
	if err := os.Rename(dir, dir+replacedSuffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.Rename(draft, dir)
}

// runInterruptibly gives a command whose context has ended the time to clear up.
func runInterruptibly(cmd *exec.Cmd) error {
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = 5 * time.Second
	return cmd.Run()
}
