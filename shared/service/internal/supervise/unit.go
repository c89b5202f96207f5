package supervise

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/ambassy/ambassy/shared/config"
)

// stopMargin is what a manager waits beyond SHUTDOWN_TIMEOUT_MS, so that it is
// the service that cuts its work short, and gets to say why.
const stopMargin = 5 * time.Second

// unit is how a service is to be run, whichever manager runs it. Settings, and
// so secrets, stay in the env file.
type unit struct {
	id          string // ambassy-<service>[-<instance>]
	program     string
	envFile     string
	environ     []string // NAME=value
	home        string
	user        string // a name or a number; empty where there is none
	stopTimeout time.Duration
}

func (u unit) stopSeconds() int {
	return int((u.stopTimeout + time.Second - 1) / time.Second)
}

// render writes the unit for one manager.
func (u unit) render(f format) (string, error) {
	for _, text := range append([]string{u.program, u.envFile}, u.environ...) {
		if !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) {
			return "", fmt.Errorf("a unit cannot hold %q, which has a control character or is not UTF-8; rename it", text)
		}
	}
	switch f {
	case formatLaunchd:
		return launchdPlist(u), nil
	case formatSupervisord:
		return supervisordStanza(u)
	default:
		return systemdUnit(u)
	}
}

// unitEnviron is the whole environment that a unit gives a service.
func unitEnviron(shell *config.Env, home string) []string {
	environ := []string{
		"HOME=" + home,
		"PATH=" + searchPath(shell.Get("PATH")),
		// A Go program that panics exits with 2, which here means "do not restart".
		// This makes it die of SIGABRT instead.
		"GOTRACEBACK=crash",
	}
	// The service must find the same folders as the operator's commands do.
	for _, name := range []string{"XDG_CONFIG_HOME", "XDG_STATE_HOME"} {
		if dir := shell.Get(name); filepath.IsAbs(dir) {
			environ = append(environ, name+"="+dir)
		}
	}
	return environ
}

// searchPath turns the operator's PATH, which finds the adapter, Node and the
// agent's tools, into one that means the same to a manager.
func searchPath(path string) string {
	var dirs []string
	add := func(dir string) {
		if filepath.IsAbs(dir) && !slices.Contains(dirs, filepath.Clean(dir)) {
			dirs = append(dirs, filepath.Clean(dir))
		}
	}
	for _, dir := range filepath.SplitList(path) {
		add(dir)
		// A Node version manager may reach Node through a symlink that lasts only as
		// long as the shell.
		if _, err := os.Stat(filepath.Join(dir, "node")); err == nil {
			if lasting, err := filepath.EvalSymlinks(dir); err == nil {
				add(lasting)
			}
		}
	}
	for _, dir := range []string{"/usr/local/bin", "/usr/bin", "/bin"} {
		add(dir)
	}
	return strings.Join(dirs, ":")
}
