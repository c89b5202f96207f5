package harness

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"syscall"
	"time"
)

// Service is a program that a fixture has launched.
type Service struct {
	Name string
	// Env is its whole environment.
	Env Env
	// URL is the address that it narrated, if it was given a port by Start.
	URL string

	t       T
	fixture *Fixture
	cmd     *exec.Cmd
	done    chan struct{}
	// Output goes to files: a pipe would stay open in a child that outlives it.
	stdout, stderr string
}

// Command prepares a program in the fixture's environment, for a test that needs its
// pipes. It is killed after [Patience].
func (f *Fixture) Command(name string, env Env, args ...string) *exec.Cmd {
	f.t.Helper()
	path := Program(f.t, name) // first, so that the build does not count
	return f.CommandContext(Context(f.t), path, env, args...)
}

// CommandContext is like Command, and the program is killed when ctx ends.
func (f *Fixture) CommandContext(ctx context.Context, name string, env Env, args ...string) *exec.Cmd {
	f.t.Helper()
	cmd := exec.CommandContext(ctx, Program(f.t, name), args...)
	cmd.Dir, cmd.Env = f.Home, f.Env().With(env).List()
	return cmd
}

// Launch starts a program with exactly these settings, and waits for nothing.
func (f *Fixture) Launch(name string, env Env, args ...string) *Service {
	f.t.Helper()
	cmd := f.CommandContext(context.WithoutCancel(f.t.Context()), name, env, args...)
	s := &Service{Name: name, Env: f.Env().With(env), t: f.t, fixture: f, cmd: cmd, done: make(chan struct{})}
	stdout, err := os.CreateTemp(f.Dir, filepath.Base(name)+"-*.stdout")
	Check(f.t, err)
	defer stdout.Close()
	stderr, err := os.CreateTemp(f.Dir, filepath.Base(name)+"-*.stderr")
	Check(f.t, err)
	defer stderr.Close()
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = stdout, stderr, endWithParent()
	s.stdout, s.stderr = stdout.Name(), stderr.Name()

	started, done := make(chan error), s.done
	go func() {
		defer close(done)
		// The parent of endWithParent is a thread, so this one is kept.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		started <- cmd.Start()
		_ = cmd.Wait() // the exit code has the outcome
	}()
	Check(f.t, <-started)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.services = append(f.services, new(*s)) // a copy, since Restart overwrites s
	return s
}

// Start starts a server on a free port and waits until it listens.
func (f *Fixture) Start(name string, env Env, args ...string) *Service {
	f.t.Helper()
	s := f.Launch(name, Env{portSetting(name): "0"}.With(env), args...)
	s.URL = s.AwaitStderr(regexp.QuoteMeta(filepath.Base(name)) + ` listening on (\S+).*\n`)[1]
	return s
}

func portSetting(name string) string {
	return cmp.Or(map[string]string{"mcpbridge": "MCP_PORT", "wiretap": "TAP_PORT"}[filepath.Base(name)], "PORT")
}

// Outcome is how a command ended.
type Outcome struct {
	Code           int
	Stdout, Stderr string
}

// Run runs a program to its end.
func (f *Fixture) Run(name string, env Env, args ...string) Outcome {
	f.t.Helper()
	s := f.Launch(name, env, args...)
	return Outcome{Code: s.Wait(), Stdout: s.Stdout(), Stderr: s.Stderr()}
}

// Restart stops the service unless it has ended, and starts it again on the
// same folders. Its URL changes unless env has [Service.SamePort].
func (s *Service) Restart(env ...Env) {
	s.t.Helper()
	if s.Running() {
		s.Stop()
	}
	*s = *s.fixture.Start(s.Name, s.Env.With(env...), s.cmd.Args[1:]...)
}

// SamePort gives the setting that asks for the port that the server has now.
func (s *Service) SamePort() Env { return Env{portSetting(s.Name): s.parsedURL().Port()} }

// At gives the URL of a path on the server, such as "/metrics".
func (s *Service) At(path string) string {
	u := s.parsedURL()
	return u.Scheme + "://" + u.Host + path
}

func (s *Service) parsedURL() *url.URL {
	u, err := url.Parse(s.URL)
	Check(s.t, err)
	return u
}

// Get fetches a path, with the service's [Service.Token].
func (s *Service) Get(path string) (status int, body string) {
	s.t.Helper()
	status, body, err := s.get(Context(s.t), path, s.Token())
	Check(s.t, err)
	return status, body
}

func (s *Service) get(ctx context.Context, path, token string) (status int, body string, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.At(path), nil)
	Check(s.t, err)
	request.Close = true
	response, err := HTTPClient(token).Do(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	return response.StatusCode, string(data), err
}

// PID gives the process id.
func (s *Service) PID() int { return s.cmd.Process.Pid }

// Descendants gives the process ids of all that runs below the service.
func (s *Service) Descendants() []int { return Descendants(s.PID()) }

// Stdout gives the standard output so far.
func (s *Service) Stdout() string { return contentOf(s.stdout) }

// Stderr gives the narration so far.
func (s *Service) Stderr() string { return contentOf(s.stderr) }

func contentOf(path string) string {
	data, _ := os.ReadFile(path) // gone only with the fixture
	return string(data)
}

// Running reports whether the process has not yet ended.
func (s *Service) Running() bool {
	select {
	case <-s.done:
		return false
	default:
		return true
	}
}

func (s *Service) endsWithin(limit time.Duration) bool {
	select {
	case <-s.done:
		return true
	case <-time.After(limit):
		return false
	}
}

// AwaitStderr waits until the narration matches a regular expression, and gives
// the match and its groups.
func (s *Service) AwaitStderr(pattern string) (match []string) {
	s.t.Helper()
	re := regexp.MustCompile(pattern)
	s.await(fmt.Sprintf("narration that matches %q", pattern), func(context.Context) bool {
		match = re.FindStringSubmatch(s.Stderr())
		return match != nil
	})
	return match
}

// AwaitReady waits until a server without TLS answers its readiness check with 200.
func (s *Service) AwaitReady() {
	s.t.Helper()
	path := "/readyz"
	if s.Name == "wiretap" {
		path = "/_tap/readyz"
	}
	s.await(path, func(ctx context.Context) bool {
		status, _, _ := s.get(ctx, path, "")
		return status == http.StatusOK
	})
}

// await waits for something that the process must be alive to bring about.
func (s *Service) await(what string, holds func(context.Context) bool) {
	s.t.Helper()
	ctx, found := Context(s.t), false
	err := Poll(ctx, func() bool {
		ended := !s.Running()
		found = holds(ctx)
		return found || ended
	})
	if found {
		return
	}
	if err == nil {
		err = fmt.Errorf("it has ended (%s)", s.cmd.ProcessState)
	}
	s.t.Fatalf("waiting on %s for %s: %v\n%s", s.Name, what, err, s.Stderr())
}

// Signal sends a signal.
func (s *Service) Signal(signal os.Signal) {
	s.t.Helper()
	Check(s.t, s.cmd.Process.Signal(signal))
}

// Wait waits for the program to end, and gives its exit code: -1 after a signal.
func (s *Service) Wait() int {
	s.t.Helper()
	if !s.endsWithin(Patience) {
		s.t.Fatalf("%s did not exit within %v", s.Name, Patience)
	}
	return s.cmd.ProcessState.ExitCode()
}

// Stop sends SIGTERM, and requires an exit with 0.
func (s *Service) Stop() {
	s.t.Helper()
	Check(s.t, s.terminate())
}

func (s *Service) terminate() error {
	_ = s.cmd.Process.Signal(syscall.SIGTERM) // it may have ended already
	if !s.endsWithin(Patience) {
		// A Go program answers SIGQUIT with its stacks, which say what it hung on.
		_ = s.cmd.Process.Signal(syscall.SIGQUIT)
		s.endsWithin(2 * time.Second)
		s.Kill()
		return fmt.Errorf("%s did not exit within %v of SIGTERM", s.Name, Patience)
	}
	if !s.cmd.ProcessState.Success() {
		return fmt.Errorf("%s ended with %s after SIGTERM", s.Name, s.cmd.ProcessState)
	}
	return nil
}

// Kill sends SIGKILL and waits for the process to go.
func (s *Service) Kill() {
	_ = s.cmd.Process.Kill() // it may have ended already
	<-s.done
}
