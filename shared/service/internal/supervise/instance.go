package supervise

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2/maybe"

	"github.com/ambassy/ambassy/shared/config"
)

const (
	// managerTimeout bounds a command's dealings with the manager. It outlasts the
	// unit's own start timeout, so that the manager's verdict is the one shown.
	managerTimeout = 6 * time.Minute
	// stopMargin is what a manager waits beyond SHUTDOWN_TIMEOUT_MS, so that it is
	// the service that cuts its work short, and gets to say why.
	stopMargin = 5 * time.Second
)

// validName holds what may become part of file names, unit names and labels.
var validName = regexp.MustCompile(`^([a-z0-9][a-z0-9_-]{0,39})?$`)

// instance is one supervised copy of a service.
type instance struct {
	service     Service
	host        host
	out, stderr io.Writer

	name, format string // the flags
	lines        uint
	follow       bool

	unit     unit
	manager  manager
	settings Settings
	invalid  error // what is wrong with the settings, which must not keep it from being stopped
}

// locate finds the instance's unit, its env file, and the settings that the
// service will see, which are not those that this shell sees.
func (in *instance) locate() (err error) {
	shell := config.NewEnv(in.service.Environ...)
	if !validName.MatchString(in.name) {
		return config.Faultf("--name", "must be up to 40 lower-case letters, digits, - and _, such as codex")
	}
	if !filepath.IsAbs(shell.Get("HOME")) {
		return config.Faultf("HOME", "must be set to an absolute path, since the unit and the settings are kept under it")
	}
	u := &in.unit
	*u = unit{Service: in.service.Name, ID: "ambassy-" + in.service.Name + in.withName("-"), Environment: unitEnvironment(shell), UID: in.host.uid}
	if u.Program, err = in.host.executable(); err != nil {
		return err
	}
	in.manager = systemd(in.host.run, *u)
	if in.host.goos == "darwin" {
		in.manager = launchd(in.host.run, *u)
	}

	// The env file is the one named now, else the one named at install, else the
	// usual one, with a named instance's name as a suffix.
	u.EnvFile = config.ReadEnv(in.service.Environ, *in.service.EnvFile).File()
	if cmp.Or(*in.service.EnvFile, shell.Get("ENV_FILE")) == "" {
		u.EnvFile += in.withName(".")
		installed, _ := os.ReadFile(in.manager.file)
		if match := in.manager.envFile.FindSubmatch(installed); match != nil {
			u.EnvFile = in.manager.unescape(string(match[1]))
		}
	}
	if !filepath.IsAbs(u.EnvFile) {
		return config.Faultf("ENV_FILE", "(or --env-file) must be a path that can be resolved")
	}

	var environ []string
	for name, value := range u.Environment {
		environ = append(environ, name+"="+value)
	}
	env := config.NewEnv(environ...)
	if !missing(u.EnvFile) {
		env = config.ReadEnv(environ, u.EnvFile)
	}
	in.settings, in.invalid = in.service.Load(env)
	u.StopSeconds = int(math.Ceil((in.settings.ShutdownTimeout.Duration() + stopMargin).Seconds()))
	return nil
}

// withName gives the instance's name after prefix, or "" for the usual instance.
func (in *instance) withName(prefix string) string {
	if in.name == "" {
		return ""
	}
	return prefix + in.name
}

// commandLine spells out another subcommand for this instance.
func (in *instance) commandLine(subcommand string) string {
	return "`" + in.service.Name + " service " + subcommand + in.withName(" --name ") + "`"
}

func missing(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist)
}

func (in *instance) render(format string) (string, error) {
	if in.invalid != nil {
		return "", in.invalid
	}
	shell := config.NewEnv(in.service.Environ...)
	var lost []string
	for _, setting := range in.settings.All {
		if shell.Get(setting.Name) != "" {
			lost = append(lost, setting.Name)
		}
	}
	if lost != nil {
		fmt.Fprintf(in.stderr, "The service will not see what this shell sets (%s). Put that in %s.\n", strings.Join(lost, ", "), in.unit.EnvFile)
	}
	return in.unit.render(format)
}

func (in *instance) print(context.Context) error {
	format := cmp.Or(in.format, in.manager.format)
	if !slices.Contains(formats, format) {
		return config.Faultf("--format", "must be one of %s", strings.Join(formats, ", "))
	}
	text, err := in.render(format)
	if err != nil {
		return err
	}
	if missing(in.unit.EnvFile) {
		fmt.Fprintf(in.stderr, "%s does not exist, and the service will not start without it. Create it with mode 0600.\n", in.unit.EnvFile)
	}
	_, err = io.WriteString(in.out, text)
	return err
}

// manage runs steps in order, within a deadline, once the manager has answered.
func (in *instance) manage(ctx context.Context, steps ...step) error {
	ctx, cancel := context.WithTimeout(ctx, managerTimeout+in.settings.ShutdownTimeout.Duration())
	defer cancel()
	if err := in.manager.ping(ctx); err != nil {
		return fmt.Errorf("%s: %w; %s, or use `service print --format supervisord`", in.manager.absent, err, in.manager.advice)
	}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (in *instance) installed() error {
	if missing(in.manager.file) {
		return fmt.Errorf("%s is not installed; run %s", in.unit.ID, in.commandLine("install"))
	}
	return nil
}

func (in *instance) install(ctx context.Context) error {
	if strings.Contains(in.unit.Program, string(filepath.Separator)+"go-build") {
		return errors.New("this program was built by `go run` and will not last; run `make install`, and use the installed one")
	}
	if err := in.manage(ctx, append([]step{in.writeFiles}, in.manager.enable...)...); err != nil {
		return err
	}
	fmt.Fprintf(in.out, "Installed %s.\nIt takes its settings and keys from %s alone, and starts at each login.\n", in.manager.file, in.unit.EnvFile)
	if in.manager.format == "systemd" {
		fmt.Fprintln(in.out, "To have it run from boot and after you log out: `loginctl enable-linger`")
	}
	fmt.Fprintln(in.out, "To start it now, or apply a change:", in.commandLine("restart"))
	return nil
}

func (in *instance) writeFiles(context.Context) error {
	text, err := in.render(in.manager.format)
	if err != nil {
		return err
	}
	if created, err := config.CreateFile(in.unit.EnvFile); err != nil {
		return err
	} else if created {
		fmt.Fprintf(in.out, "Created %s with a new A2A_TOKEN.\n", in.unit.EnvFile)
	}
	if err := os.MkdirAll(filepath.Dir(in.manager.file), 0o755); err != nil {
		return err
	}
	return maybe.WriteFile(in.manager.file, []byte(text), 0o644)
}

func (in *instance) uninstall(ctx context.Context) error {
	m := in.manager
	if missing(m.file) {
		fmt.Fprintf(in.out, "%s is not installed.\n", in.unit.ID)
		return nil
	}
	remove := func(context.Context) error { return os.Remove(m.file) }
	if err := in.manage(ctx, slices.Concat([]step{m.stop}, m.disable, []step{remove}, m.forget)...); err != nil {
		return err
	}
	fmt.Fprintf(in.out, "Removed %s. The env file %s, the state and the logs are kept.\n", m.file, in.unit.EnvFile)
	return nil
}

// start checks the settings first, so that a restart does not trade a running
// service for one that cannot start.
func (in *instance) start(ctx context.Context, steps ...step) error {
	if err := cmp.Or(in.installed(), in.invalid); err != nil {
		return err
	}
	if missing(in.unit.EnvFile) {
		return config.Faultf("", "the env file %s is gone; put it back, or run %s for a new one", in.unit.EnvFile, in.commandLine("install"))
	}
	if err := in.manage(ctx, steps...); err != nil {
		return fmt.Errorf("%w; see %s", err, in.commandLine("logs"))
	}
	return in.awaitReady(ctx)
}

func (in *instance) stop(ctx context.Context) error {
	if err := in.installed(); err != nil {
		return err
	}
	if err := in.manage(ctx, in.manager.stop); err != nil {
		return err
	}
	fmt.Fprintf(in.out, "Stopped %s.\n", in.unit.ID)
	return nil
}

func (in *instance) logs(ctx context.Context) error {
	argv := append(slices.Clone(in.manager.logs), "-n", fmt.Sprint(in.lines))
	if in.follow {
		argv = append(argv, in.manager.follow)
	}
	err := in.host.run(ctx, in.out, append(argv, in.manager.logsOf)...)
	if in.follow && ctx.Err() != nil {
		return nil // Ctrl-C is how following ends
	}
	return err
}
