package supervise

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ambassy/ambassy/shared/config"
)

// managerTimeout bounds a command's dealings with the manager. It outlasts the
// unit's own start timeout, so that the manager's verdict is the one shown.
const managerTimeout = 6 * time.Minute

// instance is one supervised copy of a service.
type instance struct {
	service     Service
	host        host
	name        string // empty for the usual one
	id          string
	home        string
	environ     []string // what the unit gives the service
	envFile     string
	manager     manager // nil where there is neither systemd nor launchd
	out, stderr io.Writer
}

func newInstance(service Service, h host, name string, out, stderr io.Writer) (*instance, error) {
	shell := config.NewEnv(service.Environ...)
	in := &instance{service: service, host: h, name: name, home: shell.Get("HOME"), out: out, stderr: stderr}
	if !filepath.IsAbs(in.home) {
		return nil, config.Faultf("HOME", "must be set to an absolute path, since the unit and the settings are kept under it")
	}
	in.id = "ambassy-" + service.Name
	if name != "" {
		in.id += "-" + name
	}
	in.environ = unitEnviron(shell, in.home)
	switch h.goos {
	case "linux":
		configHome := cmp.Or(config.NewEnv(in.environ...).Get("XDG_CONFIG_HOME"), filepath.Join(in.home, ".config"))
		in.manager = systemd{run: h.run, name: in.id + ".service", configHome: configHome}
	case "darwin":
		in.manager = launchd{run: h.run, label: in.id, home: in.home, uid: h.uid}
	}

	// The env file is the one named now, else the one named at install, else the
	// usual one, with a named instance's name as a suffix.
	in.envFile = config.ReadEnv(service.Environ, *service.EnvFile).File()
	if cmp.Or(*service.EnvFile, shell.Get("ENV_FILE")) == "" {
		if name != "" {
			in.envFile += "." + name
		}
		if in.manager != nil {
			installed, _ := os.ReadFile(in.manager.file())
			in.envFile = cmp.Or(in.manager.envFileOf(string(installed)), in.envFile)
		}
	}
	if !filepath.IsAbs(in.envFile) {
		return nil, config.Faultf("ENV_FILE", "(or --env-file) must be a path that can be resolved")
	}
	return in, nil
}

// commandLine spells out another subcommand for this instance.
func (in *instance) commandLine(subcommand string) string {
	line := in.service.Name + " service " + subcommand
	if in.name != "" {
		line += " --name " + in.name
	}
	return "`" + line + "`"
}

// settings loads what the service will see, which is not what this shell sees.
func (in *instance) settings() (Settings, error) {
	file := in.envFile
	if missing(file) {
		file = os.DevNull
	}
	return in.service.Load(config.ReadEnv(in.environ, file))
}

func missing(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist)
}

func (in *instance) render(f format) (string, error) {
	settings, err := in.settings()
	if err != nil {
		return "", err
	}
	program, err := in.host.executable()
	if err != nil {
		return "", err
	}
	shell := config.NewEnv(in.service.Environ...)
	var lost []string
	for _, setting := range settings.All {
		if shell.Get(setting.Name) != "" {
			lost = append(lost, setting.Name)
		}
	}
	if lost != nil {
		say(in.stderr, "The service will not see what this shell sets (%s). Put that in %s.", strings.Join(lost, ", "), in.envFile)
	}
	u := unit{
		id: in.id, program: program, envFile: in.envFile, environ: in.environ, home: in.home,
		stopTimeout: settings.ShutdownTimeout + stopMargin,
	}
	if in.host.uid >= 0 {
		u.user = strconv.Itoa(in.host.uid)
	}
	return u.render(f)
}

func (in *instance) print(f format) error {
	text, err := in.render(f)
	if err != nil {
		return err
	}
	if missing(in.envFile) {
		say(in.stderr, "%s does not exist, and the service will not start without it. Create it with mode 0600, and set A2A_TOKEN in it.", in.envFile)
	}
	_, err = io.WriteString(in.out, text)
	return err
}

func (in *instance) haveManager() error {
	if in.manager == nil {
		return fmt.Errorf("%s has neither systemd nor launchd; run %s under a supervisor of your own", in.host.goos, in.service.Name)
	}
	return nil
}

// manage runs steps in order, within a deadline, once the manager has answered.
func (in *instance) manage(ctx context.Context, steps ...func(manager, context.Context) error) error {
	if err := in.haveManager(); err != nil {
		return err
	}
	settings, _ := in.settings() // bad settings must not keep a service from being stopped
	ctx, cancel := context.WithTimeout(ctx, managerTimeout+settings.ShutdownTimeout)
	defer cancel()
	for _, step := range slices.Insert(steps, 0, manager.reachable) {
		if err := step(in.manager, ctx); err != nil {
			return err
		}
	}
	return nil
}

func (in *instance) installed() error {
	if err := in.haveManager(); err != nil {
		return err
	}
	if missing(in.manager.file()) {
		return fmt.Errorf("%s is not installed; run %s", in.id, in.commandLine("install"))
	}
	return nil
}

func (in *instance) install(ctx context.Context) error {
	if program, _ := in.host.executable(); strings.Contains(program, string(filepath.Separator)+"go-build") {
		return errors.New("this program was built by `go run` and will not last; run `make install`, and use the installed one")
	}
	write := func(m manager, _ context.Context) error { return in.writeFiles(m) }
	if err := in.manage(ctx, write, manager.enable); err != nil {
		return err
	}
	say(in.out, "Installed %s.", in.manager.file())
	say(in.out, "It takes its settings and keys from %s alone, and starts at each login.", in.envFile)
	if in.manager.format() == formatSystemd {
		say(in.out, "To have it run from boot and after you log out: `loginctl enable-linger`")
	}
	say(in.out, "To start it now, or apply a change: %s", in.commandLine("restart"))
	return nil
}

func (in *instance) writeFiles(m manager) error {
	text, err := in.render(m.format())
	if err != nil {
		return err
	}
	created, err := config.CreateFile(in.envFile)
	if err != nil {
		return err
	}
	if created {
		say(in.out, "Created %s with a new A2A_TOKEN.", in.envFile)
	}
	if err := os.MkdirAll(filepath.Dir(m.file()), 0o755); err != nil {
		return err
	}
	// A full disk must not leave half a unit in place of a whole one.
	draft := m.file() + ".new"
	if err := os.WriteFile(draft, []byte(text), 0o644); err != nil {
		return errors.Join(err, os.RemoveAll(draft))
	}
	return os.Rename(draft, m.file())
}

func (in *instance) uninstall(ctx context.Context) error {
	if in.manager != nil && missing(in.manager.file()) {
		say(in.out, "%s is not installed.", in.id)
		return nil
	}
	remove := func(m manager, _ context.Context) error { return os.Remove(m.file()) }
	if err := in.manage(ctx, manager.stop, manager.disable, remove, manager.forget); err != nil {
		return err
	}
	say(in.out, "Removed %s. The env file %s, the state and the logs are kept.", in.manager.file(), in.envFile)
	return nil
}

func (in *instance) start(ctx context.Context) error { return in.bringUp(ctx, manager.start) }

func (in *instance) restart(ctx context.Context) error {
	return in.bringUp(ctx, manager.stop, manager.start)
}

// bringUp checks the settings first, so that a restart does not trade a running
// service for one that cannot start.
func (in *instance) bringUp(ctx context.Context, steps ...func(manager, context.Context) error) error {
	if err := in.installed(); err != nil {
		return err
	}
	if missing(in.envFile) {
		return config.Faultf("", "the env file %s is gone; put it back, or run %s for a new one", in.envFile, in.commandLine("install"))
	}
	if _, err := in.settings(); err != nil {
		return err
	}
	if err := in.manage(ctx, steps...); err != nil {
		return fmt.Errorf("%w; see %s", err, in.commandLine("logs"))
	}
	return in.report(in.await(ctx))
}

func (in *instance) stop(ctx context.Context) error {
	if err := in.installed(); err != nil {
		return err
	}
	if err := in.manage(ctx, manager.stop); err != nil {
		return err
	}
	say(in.out, "Stopped %s.", in.id)
	return nil
}

func (in *instance) logs(ctx context.Context, lines uint, follow bool) error {
	if err := in.haveManager(); err != nil {
		return err
	}
	err := in.manager.logs(ctx, in.out, lines, follow)
	if follow && ctx.Err() != nil {
		return nil // Ctrl-C is how following ends
	}
	return err
}
