package supervise

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"html"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// LaunchdFlag makes a service exit with 0 where it would exit with 2. launchd
// tells only success from failure, and would restart it on bad settings for ever.
const LaunchdFlag = "launchd"

// A manager says how systemd or launchd is asked to look after one unit.
type manager struct {
	format string
	file   string // where the unit is installed

	// envFile finds the env file's path in an installed unit, for unescape.
	envFile  *regexp.Regexp
	unescape func(string) string

	ping           step
	absent, advice string // for when ping fails

	start, stop step   // stop returns once the process is gone
	enable      []step // after the file is written
	disable     []step // before it is removed
	forget      []step // after it is removed

	state func(context.Context) (text string, running bool, err error)

	// logs followed by -n, perhaps follow, and logsOf shows the narration.
	logs           []string
	follow, logsOf string
}

type step func(context.Context) error

// systemd is the user's own instance of systemd.
func systemd(run runner, u unit) manager {
	name := u.ID + ".service"
	configHome := cmp.Or(u.Environment["XDG_CONFIG_HOME"], filepath.Join(u.Environment["HOME"], ".config"))
	ctl := func(args ...string) step { return run.step(append([]string{"systemctl", "--user"}, args...)...) }
	resetFailed := func(ctx context.Context) error {
		_ = ctl("reset-failed", name)(ctx) // refused unless the unit had failed
		return nil
	}
	return manager{
		format:   "systemd",
		file:     filepath.Join(configHome, "systemd", "user", name),
		envFile:  regexp.MustCompile(`(?m)^ExecStart=.* --env-file "((?:[^"\\]|\\.)*)"`),
		unescape: strings.NewReplacer(`\\`, `\`, `\"`, `"`, `%%`, `%`, `$$`, `$`).Replace,
		ping:     ctl("show", "--property=Version"),
		absent:   "no systemd user manager answers",
		advice:   "log in as this user (su and sudo are not enough)",
		start:    ctl("start", name),
		stop:     ctl("stop", name),
		enable:   []step{ctl("daemon-reload"), ctl("enable", name)},
		disable:  []step{ctl("disable", name)},
		forget:   []step{resetFailed, ctl("daemon-reload")},
		state: func(ctx context.Context) (string, bool, error) {
			p, err := run.properties(ctx, "=", "systemctl", "--user", "show", name,
				"--property=ActiveState,SubState,MainPID,ExecMainCode,ExecMainStatus,NRestarts")
			return describeSystemd(p), p["ActiveState"] == "active", err
		},
		// Unlike --user --unit, --user-unit also works where the journal is not kept per user.
		logs: []string{"journalctl", "--no-pager"}, follow: "--follow", logsOf: "--user-unit=" + name,
	}
}

func describeSystemd(p map[string]string) string {
	const exited = "1" // CLD_EXITED; with any other code the status is a signal
	set := func(key string) bool { return p[key] != "" && p[key] != "0" }
	text := fmt.Sprintf("%s (%s)", p["ActiveState"], p["SubState"])
	switch {
	case set("MainPID"):
		text += ", pid " + p["MainPID"]
	case set("ExecMainStatus") && p["ExecMainCode"] == exited:
		text += ", last exit code " + p["ExecMainStatus"]
	case set("ExecMainStatus"):
		text += ", ended by signal " + p["ExecMainStatus"]
	}
	if set("NRestarts") {
		text += ", restarts " + p["NRestarts"]
	}
	return text
}

// launchd is the domain of the user's login. An agent is loaded exactly while it
// is meant to run, since launchd restarts a loaded one that had to be killed.
func launchd(run runner, u unit) manager {
	domain := "gui/" + strconv.Itoa(u.UID)
	target := domain + "/" + u.ID
	file := filepath.Join(u.Environment["HOME"], "Library", "LaunchAgents", u.ID+".plist")
	ping, find := run.step("launchctl", "print", domain), run.step("launchctl", "print", target)
	return manager{
		format:   "launchd",
		file:     file,
		envFile:  regexp.MustCompile(`<string>--env-file</string>\s*<string>([^<]*)</string>`),
		unescape: html.UnescapeString,
		ping:     ping,
		absent:   "launchd has no login session for this user",
		advice:   "log in at the screen",
		start: func(ctx context.Context) error {
			if find(ctx) == nil { // it may have exited on bad settings
				return run(ctx, io.Discard, "launchctl", "kickstart", target)
			}
			return run(ctx, io.Discard, "launchctl", "bootstrap", domain, file)
		},
		stop: func(ctx context.Context) error {
			if find(ctx) != nil {
				return ctx.Err()
			}
			// bootout may return, with or without an error, while the service is still stopping.
			refusal := run(ctx, io.Discard, "launchctl", "bootout", target)
			for find(ctx) == nil { // it fails too once ctx has ended
				time.Sleep(pollInterval)
			}
			if ctx.Err() != nil {
				return fmt.Errorf("%s is still loaded: %w", u.ID, cmp.Or(refusal, ctx.Err()))
			}
			return nil
		},
		// Narration may quote an agent, so its file is made private before launchd makes it.
		enable: []step{createPrivate(u.LaunchdLog()), run.step("launchctl", "enable", target)},
		state: func(ctx context.Context) (string, bool, error) {
			p, err := run.properties(ctx, " = ", "launchctl", "print", target)
			if err != nil {
				return "not loaded", false, ping(ctx)
			}
			text := p["state"]
			if pid := p["pid"]; pid != "" {
				text += ", pid " + pid
			} else if code := p["last exit code"]; code != "" {
				text += ", last exit code " + code
			}
			return text, p["state"] == "running", nil
		},
		logs: []string{"tail"}, follow: "-F", logsOf: u.LaunchdLog(),
	}
}

func createPrivate(path string) step {
	return func(context.Context) error {
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY, 0o600)
		if err != nil {
			return err
		}
		return file.Close()
	}
}

// A runner runs a program to its end, with standard output going to out. Its
// error holds what the program wrote to standard error.
type runner func(ctx context.Context, out io.Writer, argv ...string) error

func (run runner) step(argv ...string) step {
	return func(ctx context.Context) error { return run(ctx, io.Discard, argv...) }
}

// properties runs a program that prints "key<separator>value" lines. The first
// line with a key wins.
func (run runner) properties(ctx context.Context, separator string, argv ...string) (map[string]string, error) {
	var out strings.Builder
	err := run(ctx, &out, argv...)
	values := map[string]string{}
	for _, line := range slices.Backward(strings.Split(out.String(), "\n")) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), separator)
		values[key] = value
	}
	return values, err
}

func programRunner(environ []string) runner {
	return func(ctx context.Context, out io.Writer, argv ...string) error {
		var stderr bytes.Buffer
		cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
		cmd.Env, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = environ, out, &stderr, time.Second
		if err := cmd.Run(); err != nil {
			said := strings.Join(slices.Concat(argv, []string{"failed:"}, strings.Fields(stderr.String())), " ")
			return fmt.Errorf("%s (%w)", said, cmp.Or(ctx.Err(), err))
		}
		return nil
	}
}
