package supervise

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

const systemdTemplate = `[Unit]
Description=%s
StartLimitIntervalSec=0

[Service]
Type=notify
ExecStart=%s --env-file %s
%sRestart=on-failure
RestartSec=2
# Exit code 2 is bad settings, which a restart does not mend.
RestartPreventExitStatus=2
TimeoutStartSec=300
TimeoutStopSec=%d
# SIGTERM goes to the service alone, which stops its own children in good order.
KillMode=mixed
# A build that runs out of memory must not take the service with it.
OOMPolicy=continue
# A core dump would hold the tokens.
LimitCORE=0

[Install]
WantedBy=default.target
`

// In a unit, % starts a specifier. In a command's arguments, $ starts a variable.
var (
	systemdEscape   = strings.NewReplacer(`\`, `\\`, `"`, `\"`, `%`, `%%`)
	systemdUnescape = strings.NewReplacer(`\\`, `\`, `\"`, `"`, `%%`, `%`, `$$`, `$`)
	systemdEnvFile  = regexp.MustCompile(`(?m)^ExecStart=.* --env-file "((?:[^"\\]|\\.)*)"`)
)

func systemdUnit(u unit) (string, error) {
	if strings.ContainsAny(u.program, `"'\`) {
		return "", fmt.Errorf("systemd runs no program whose path has a quote or a backslash; move %s", u.program)
	}
	quote := func(text string) string { return `"` + systemdEscape.Replace(text) + `"` }
	var environment strings.Builder
	for _, variable := range u.environ {
		fmt.Fprintf(&environment, "Environment=%s\n", quote(variable))
	}
	envFile := quote(strings.ReplaceAll(u.envFile, "$", "$$"))
	return fmt.Sprintf(systemdTemplate, u.id, quote(u.program), envFile, environment.String(), u.stopSeconds()), nil
}

// systemd is the user's own instance of systemd.
type systemd struct {
	run        runner
	name       string // ends in .service
	configHome string
}

func (s systemd) format() format { return formatSystemd }
func (s systemd) file() string   { return filepath.Join(s.configHome, "systemd", "user", s.name) }

func (s systemd) envFileOf(unit string) string {
	if match := systemdEnvFile.FindStringSubmatch(unit); match != nil {
		return systemdUnescape.Replace(match[1])
	}
	return ""
}

func (s systemd) ctl(ctx context.Context, args ...string) error {
	return s.run.quietly(ctx, append([]string{"systemctl", "--user"}, args...)...)
}

func (s systemd) reachable(ctx context.Context) error {
	if err := s.ctl(ctx, "show", "--property=Version"); err != nil {
		return fmt.Errorf("no systemd user manager answers: %w; log in as this user (su and sudo are not enough), or use `service print --format supervisord`", err)
	}
	return nil
}

func (s systemd) enable(ctx context.Context) error {
	if err := s.ctl(ctx, "daemon-reload"); err != nil {
		return err
	}
	return s.ctl(ctx, "enable", s.name)
}

func (s systemd) disable(ctx context.Context) error { return s.ctl(ctx, "disable", s.name) }
func (s systemd) start(ctx context.Context) error   { return s.ctl(ctx, "start", s.name) }
func (s systemd) stop(ctx context.Context) error    { return s.ctl(ctx, "stop", s.name) }

func (s systemd) forget(ctx context.Context) error {
	_ = s.ctl(ctx, "reset-failed", s.name) // refused unless the unit had failed
	return s.ctl(ctx, "daemon-reload")
}

func (s systemd) state(ctx context.Context) (state, error) {
	p, err := s.run.properties(ctx, "=", "systemctl", "--user", "show", s.name,
		"--property=ActiveState,SubState,MainPID,ExecMainCode,ExecMainStatus,NRestarts")
	if err != nil {
		return state{}, err
	}
	text := fmt.Sprintf("%s (%s)", p["ActiveState"], p["SubState"])
	const exited = "1" // CLD_EXITED; with any other code the status is a signal
	switch set := func(key string) bool { return p[key] != "" && p[key] != "0" }; {
	case set("MainPID"):
		text += ", pid " + p["MainPID"]
	case set("ExecMainStatus") && p["ExecMainCode"] == exited:
		text += ", last exit code " + p["ExecMainStatus"]
	case set("ExecMainStatus"):
		text += ", ended by signal " + p["ExecMainStatus"]
	}
	if n, _ := strconv.Atoi(p["NRestarts"]); n > 0 {
		text += fmt.Sprintf(", restarts %d", n)
	}
	return state{running: p["ActiveState"] == "active", text: text}, nil
}

func (s systemd) logs(ctx context.Context, out io.Writer, lines uint, follow bool) error {
	// Unlike --user --unit, --user-unit also works where the journal is not kept per user.
	argv := []string{"journalctl", "--user-unit", s.name, "--no-pager", fmt.Sprintf("--lines=%d", lines)}
	if follow {
		argv = append(argv, "--follow")
	}
	return s.run(ctx, out, argv...)
}
