package supervise

import (
	"context"
	"fmt"
	"html"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// LaunchdFlag makes a service exit with 0 where it would exit with 2. launchd
// tells only success from failure, and would restart it on bad settings for ever.
const LaunchdFlag = "launchd"

const launchdTemplate = `<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0">
<dict>
	<key>Label</key>
	<string>%[1]s</string>
	<key>ProgramArguments</key>
	<array>
		<string>%[2]s</string>
		<string>--env-file</string>
		<string>%[3]s</string>
		<string>--` + LaunchdFlag + `</string>
	</array>
	<key>EnvironmentVariables</key>
	<dict>
%[4]s	</dict>
	<key>RunAtLoad</key>
	<true/>
	<key>KeepAlive</key>
	<dict>
		<key>SuccessfulExit</key>
		<false/>
	</dict>
	<key>ExitTimeOut</key>
	<integer>%[5]d</integer>
	<key>ProcessType</key>
	<string>Interactive</string>
	<key>StandardOutPath</key>
	<string>%[6]s</string>
	<key>StandardErrorPath</key>
	<string>%[6]s</string>
</dict>
</plist>
`

var launchdEnvFile = regexp.MustCompile(`<string>--env-file</string>\s*<string>([^<]*)</string>`)

// launchdPlist asks for the Interactive process type because launchd throttles
// the processor and disk use of the others, and so an agent's builds.
func launchdPlist(u unit) string {
	escape := html.EscapeString
	var environment strings.Builder
	for _, variable := range u.environ {
		name, value, _ := strings.Cut(variable, "=")
		fmt.Fprintf(&environment, "\t\t<key>%s</key>\n\t\t<string>%s</string>\n", name, escape(value))
	}
	return fmt.Sprintf(launchdTemplate, u.id, escape(u.program), escape(u.envFile),
		environment.String(), u.stopSeconds(), escape(launchdLog(u.home, u.id)))
}

func launchdLog(home, label string) string {
	return filepath.Join(home, "Library", "Logs", label+".log")
}

// launchd is the domain of the user's login. A job is loaded exactly while it is
// meant to run, since launchd restarts a loaded job that had to be killed.
type launchd struct {
	run   runner
	label string
	home  string
	uid   int
}

func (l launchd) format() format { return formatLaunchd }
func (l launchd) file() string {
	return filepath.Join(l.home, "Library", "LaunchAgents", l.label+".plist")
}
func (l launchd) domain() string { return "gui/" + strconv.Itoa(l.uid) }
func (l launchd) target() string { return l.domain() + "/" + l.label }

func (l launchd) envFileOf(unit string) string {
	if match := launchdEnvFile.FindStringSubmatch(unit); match != nil {
		return html.UnescapeString(match[1])
	}
	return ""
}

func (l launchd) reachable(ctx context.Context) error {
	if err := l.run.quietly(ctx, "launchctl", "print", l.domain()); err != nil {
		return fmt.Errorf("launchd has no login session for this user: %w; log in at the screen, or use `service print --format supervisord`", err)
	}
	return nil
}

func (l launchd) loaded(ctx context.Context) bool {
	return l.run.quietly(ctx, "launchctl", "print", l.target()) == nil
}

func (l launchd) enable(ctx context.Context) error {
	// Narration may quote an agent, so the file is made private before launchd makes it.
	log := launchdLog(l.home, l.label)
	if err := os.MkdirAll(filepath.Dir(log), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(log, os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	if err := file.Close(); err != nil {
		return err
	}
	return l.run.quietly(ctx, "launchctl", "enable", l.target())
}

// Removing the file is all it takes.
func (l launchd) disable(context.Context) error { return nil }
func (l launchd) forget(context.Context) error  { return nil }

func (l launchd) start(ctx context.Context) error {
	if l.loaded(ctx) { // it may have exited on bad settings
		return l.run.quietly(ctx, "launchctl", "kickstart", l.target())
	}
	return l.run.quietly(ctx, "launchctl", "bootstrap", l.domain(), l.file())
}

func (l launchd) stop(ctx context.Context) error {
	if !l.loaded(ctx) {
		return ctx.Err()
	}
	// bootout may return, with or without an error, while the job is still stopping.
	err := l.run.quietly(ctx, "launchctl", "bootout", l.target())
	for l.loaded(ctx) && ctx.Err() == nil {
		time.Sleep(pollInterval)
	}
	if ctx.Err() == nil {
		return nil
	} else if err != nil {
		return err
	}
	return fmt.Errorf("%s is still loaded: %w", l.label, ctx.Err())
}

func (l launchd) state(ctx context.Context) (state, error) {
	p, err := l.run.properties(ctx, " = ", "launchctl", "print", l.target())
	if err != nil {
		return state{text: "not loaded"}, l.reachable(ctx)
	}
	text := p["state"]
	if pid := p["pid"]; pid != "" {
		text += ", pid " + pid
	} else if code := p["last exit code"]; code != "" {
		text += ", last exit code " + code
	}
	return state{running: p["state"] == "running", text: text}, nil
}

func (l launchd) logs(ctx context.Context, out io.Writer, lines uint, follow bool) error {
	argv := []string{"tail", "-n", fmt.Sprint(lines)}
	if follow {
		argv = append(argv, "-F")
	}
	return l.run(ctx, out, append(argv, launchdLog(l.home, l.label))...)
}
