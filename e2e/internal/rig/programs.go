// Package rig builds Ambassy's programs, starts them apart from the machine's
// own settings, and talks to them over their protocols.
//
// It reports errors and needs no testing.T, so commands can use it. Tests use
// it through package harness.
package rig

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
)

const modulePrefix = "github.com/ambassy/ambassy/"

// Programs finds the built programs: in $AMBASSY_BIN if that is set, else by
// building each one when it is first asked for. The zero value is ready to use.
type Programs struct {
	// Flags are further flags for go build. With any, $AMBASSY_BIN is not used.
	Flags []string

	mu    sync.Mutex
	dir   string
	built map[string]bool
}

// Path gives the path of a program. The name is a service ("acpbridge"), a fake
// ("fake-acp-agent"), or a package's folder in the checkout ("e2e/cmd/smoke").
// An absolute path stands for itself.
func (p *Programs) Path(ctx context.Context, name string) (string, error) {
	if filepath.IsAbs(name) {
		return name, nil
	}
	if path, ok := p.prebuilt(name); ok {
		_, err := os.Stat(path)
		if err != nil {
			return "", fmt.Errorf("AMBASSY_BIN has no %s; build it there, or unset the variable: %w", name, err)
		}
		return filepath.Abs(path)
	}
	if err := p.Build(ctx, name); err != nil {
		return "", err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return filepath.Join(p.dir, filepath.Base(name)), nil
}

func (p *Programs) prebuilt(name string) (path string, ok bool) {
	dir := os.Getenv("AMBASSY_BIN")
	return filepath.Join(dir, name), dir != "" && len(p.Flags) == 0 && !strings.Contains(name, "/")
}

// Build builds several programs at once, which is quicker than one by one. They
// get the race detector if this process has it, and coverage if
// $AMBASSY_COVERDIR is set.
func (p *Programs) Build(ctx context.Context, names ...string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	var packages []string
	for _, name := range names {
		if _, ok := p.prebuilt(name); ok || p.built[name] {
			continue
		}
		if strings.HasPrefix(name, "fake-") {
			name = "fakes/cmd/" + name
		}
		packages = append(packages, "./"+name)
	}
	if len(packages) == 0 {
		return nil
	}
	root, err := Root()
	if err != nil {
		return err
	}
	if p.dir == "" {
		if p.dir, err = tempDir("ambassy-bin-"); err != nil {
			return err
		}
		p.built = map[string]bool{}
	}
	// Leaving out the debug information halves the time that linking takes.
	args := []string{"build", "-buildvcs=false", "-ldflags=-w", "-o", p.dir + string(filepath.Separator)}
	args = append(args, p.Flags...)
	if raceEnabled {
		args = append(args, "-race")
	}
	if os.Getenv("AMBASSY_COVERDIR") != "" {
		args = append(args, "-covermode=atomic", "-coverpkg="+modulePrefix+"...")
	}
	cmd := exec.CommandContext(ctx, "go", append(args, packages...)...)
	cmd.Dir, cmd.Env = root, append(os.Environ(), "GOWORK="+filepath.Join(root, "go.work"))
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("build %s: %w\n%s", strings.Join(packages, " "), err, output)
	}
	for _, name := range names {
		p.built[name] = true
	}
	return nil
}

// Close removes what was built.
func (p *Programs) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	dir := p.dir
	p.dir, p.built = "", nil
	return os.RemoveAll(dir)
}

// Root gives the checkout that the working directory is in.
func Root() (string, error) {
	dir, err := os.Getwd()
	for err == nil {
		if _, err := os.Stat(filepath.Join(dir, "go.work")); err == nil {
			return dir, nil
		}
		if dir == filepath.Dir(dir) {
			return "", errors.New("no go.work above the working directory: run this inside the Ambassy checkout")
		}
		dir = filepath.Dir(dir)
	}
	return "", err
}

// tempDir resolves symlinks, so that its paths equal those that programs report.
func tempDir(prefix string) (string, error) {
	dir, err := os.MkdirTemp("", prefix)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(dir)
}
