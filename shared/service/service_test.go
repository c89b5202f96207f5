package service_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spf13/cobra"
	"go.uber.org/goleak"

	"github.com/ambassy/ambassy/shared/config"
	"github.com/ambassy/ambassy/shared/service"
)

// asStuckService makes the test binary a service that narrates its signals and never ends.
const asStuckService = "AMBASSY_TEST_STUCK_SERVICE"

func TestMain(m *testing.M) {
	if os.Getenv(asStuckService) != "" {
		os.Exit(service.Main(define(func(ctx context.Context, rt *service.Runtime, _ *settings) error {
			for _, stage := range []<-chan struct{}{ctx.Done(), rt.Grace().Done(), nil} {
				rt.Narrate("waiting")
				fmt.Fprintln(rt.Stdout, "waiting")
				<-stage
			}
			return nil
		})))
	}
	goleak.VerifyTestMain(m)
}

type settings struct {
	config.Common
	Port  config.Port   `envconfig:"PORT" default:"1" desc:"Where to listen."`
	Token config.Secret `envconfig:"A2A_TOKEN"`
}

type serveFunc = func(ctx context.Context, rt *service.Runtime, cfg *settings) error

func define(serve serveFunc) service.Definition[settings] {
	return service.Definition[settings]{
		Name:    "demo",
		Summary: "A service to test with.",
		Serve:   serve,
		Commands: func(rt *service.Runtime) []*cobra.Command {
			group := &cobra.Command{Use: "group"}
			group.AddCommand(&cobra.Command{
				Use:  "port",
				Args: cobra.NoArgs,
				RunE: func(cmd *cobra.Command, _ []string) error {
					var cfg settings
					if err := rt.Load(&cfg); err != nil {
						return err
					}
					cmd.Println("port", cfg.Port)
					return nil
				},
			})
			return []*cobra.Command{group}
		},
	}
}

// run carries out a command line whose leading NAME=value words are its environment.
func run(t *testing.T, serve serveFunc, line ...string) (code int, stdout, stderr string) {
	t.Helper()
	var out, errOut strings.Builder
	proc := service.Process{Environ: []string{"HOME=" + t.TempDir()}, Stdout: &out, Stderr: &errOut}
	for len(line) > 0 && strings.Contains(line[0], "=") {
		proc.Environ, line = append(proc.Environ, line[0]), line[1:]
	}
	proc.Args = line
	code = service.Run(t.Context(), define(serve), proc)
	return code, out.String(), errOut.String()
}

func TestCommandLine(t *testing.T) {
	for _, c := range []struct {
		line           string
		code           int
		stdout, stderr string
	}{
		{"PORT=x --help", 0, "A service to test with.", ""},
		{"PORT=x --version", 0, "demo " + service.Version() + "\n", ""},
		{"completion bash", 0, "__start_demo", ""},
		{"completion zsh", 0, "#compdef demo", ""},
		{"__complete gr", 0, "group", "Completion ended"},
		{"PORT=7 group port", 0, "port 7", ""},
		{"group", 0, "Available Commands", ""},
		{"config --describe", 0, "# Where to listen.", ""},
		{"PORT=x", 2, "", "demo: PORT must be"},
		{"PORT=x config", 2, "", "demo: PORT must be"},
		{"PORT=x group port", 2, "", "demo: PORT must be"},
		{"group port --env-file /no/such/file", 2, "", "/no/such/file does not exist"},
		{"--nonsense", 2, "", `See "demo --help"`},
		{"confg", 2, "", "Did you mean this?\n\tconfig"},
		{"group port extra", 2, "", `See "demo group port --help"`},
		// cobra by itself answers these two with help and exit code 0.
		{"group nonsense", 2, "", `unknown command "nonsense"`},
		{"completion nonsense", 2, "", `unknown command "nonsense"`},
	} {
		t.Run(c.line, func(t *testing.T) {
			code, stdout, stderr := run(t, func(context.Context, *service.Runtime, *settings) error {
				t.Error("it served")
				return nil
			}, strings.Fields(c.line)...)
			has := func(got, want string) bool { return strings.Contains(got, want) && (want != "" || got == "") }
			if code != c.code || !has(stdout, c.stdout) || !has(stderr, c.stderr) {
				t.Errorf("exit code %d\nstdout: %s\nstderr: %s", code, stdout, stderr)
			}
		})
	}
}

func TestErrorsBecomeExitCodes(t *testing.T) {
	for _, c := range []struct {
		err    error
		code   int
		stderr string
	}{
		{nil, 0, ""},
		{errors.New("broke \x1b[2J"), 1, `demo: broke \x1b[2J` + "\n"},
		{context.Canceled, 1, "demo: context canceled\n"}, // nobody asked it to stop
		{service.ErrReported, 1, ""},
		{fmt.Errorf("start: %w", service.Usagef("no adapter")), 2, "demo: start: no adapter\n"},
		{config.Faultf("PORT", "is odd"), 2, "demo: PORT is odd\n"},
	} {
		code, _, stderr := run(t, func(context.Context, *service.Runtime, *settings) error { return c.err })
		if code != c.code || stderr != c.stderr {
			t.Errorf("%v: exit code %d, stderr %q", c.err, code, stderr)
		}
	}
}

func TestConfigShowsOriginsAndMasksTheTokenThatInitMade(t *testing.T) {
	file := filepath.Join(t.TempDir(), "new.env")
	for _, want := range []string{"created " + file, "kept " + file + "\n"} {
		if code, _, stderr := run(t, nil, "config", "init", "--env-file", file); code != 0 || !strings.Contains(stderr, want) {
			t.Fatalf("exit code %d, stderr %q, want %q", code, stderr, want)
		}
	}

	_, stdout, _ := run(t, nil, "PORT=7", "config", "--env-file", file)
	for _, row := range []string{
		"env file: " + regexp.QuoteMeta(file), `PORT +environment +7`, `A2A_TOKEN +env file +\*{8}`,
		`SHUTDOWN_TIMEOUT_MS +default +10s`, `AGENT_NAME +default +\(unset\)`,
	} {
		if !regexp.MustCompile("(?m)^" + row + "$").MatchString(stdout) {
			t.Errorf("no row %s in\n%s", row, stdout)
		}
	}

	if _, _, stderr := run(t, nil, "config", "init", "--env-file", os.DevNull); !strings.Contains(stderr, "sets no A2A_TOKEN") {
		t.Errorf("a file with no token got no warning: %q", stderr)
	}
}

func TestConfigPointsOutAMisspeltSetting(t *testing.T) {
	file := filepath.Join(t.TempDir(), ".env")
	if err := os.WriteFile(file, []byte("PORT=2\nA2A_TOKNE=hunter2\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	_, stdout, _ := run(t, nil, "config", "--env-file", file)
	if !strings.HasSuffix(stdout, "no setting of demo: A2A_TOKNE\n") {
		t.Errorf("stdout:\n%s", stdout)
	}
}

func TestGraceEndsAtTheTimeoutOrASecondSignal(t *testing.T) {
	for _, c := range []struct {
		signals int
		grace   time.Duration
		cause   string
	}{
		{1, 90 * time.Second, "SHUTDOWN_TIMEOUT_MS (1m30s) ran out"},
		{2, 0, "a second signal arrived"},
	} {
		synctest.Test(t, func(t *testing.T) {
			signals := make(chan os.Signal, 2)
			code := service.Run(t.Context(), define(func(ctx context.Context, rt *service.Runtime, _ *settings) error {
				time.Sleep(time.Hour) // the clock must not run before the first signal
				start := time.Now()
				for range c.signals {
					signals <- os.Interrupt
				}
				<-ctx.Done()
				<-rt.Grace().Done()
				if got, cause := time.Since(start), context.Cause(rt.Grace()); got != c.grace || cause.Error() != c.cause {
					t.Errorf("%d signals: grace of %s, ended by %q", c.signals, got, cause)
				}
				return ctx.Err()
			}), service.Process{Environ: []string{"ENV_FILE=" + os.DevNull, "SHUTDOWN_TIMEOUT_MS=90s"}, Signals: signals})
			if code != 0 {
				t.Errorf("exit code %d after a signal", code)
			}
		})
	}
}
