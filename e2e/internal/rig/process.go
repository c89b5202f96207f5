package rig

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"time"
)

// Process is a program that a rig has launched.
type Process struct {
	Name string
	// Env is its whole environment.
	Env  Env
	Args []string
	// URL is the address that it narrated, and GRPCAddr that of gRPC if
	// GRPC_PORT is set. AwaitListening fills them in.
	URL, GRPCAddr string

	rig  *Rig
	cmd  *exec.Cmd
	done chan struct{}
	// Output goes to files: a pipe would stay open in a child that outlives it.
	stdout, stderr string
}

// Command prepares a program with the rig's environment and env laid over it,
// for a caller that wants to run it in its own way.
func (r *Rig) Command(ctx context.Context, name string, env Env, args ...string) (*exec.Cmd, error) {
	path, err := r.Programs.Path(ctx, name)
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Dir, cmd.Env = r.Home, r.Env().With(env).List()
	return cmd, nil
}

// Launch starts a program and does not wait for it. It outlives ctx, which
// bounds only the build.
func (r *Rig) Launch(ctx context.Context, name string, env Env, args ...string) (*Process, error) {
	cmd, err := r.Command(ctx, name, env, args...)
	if err != nil {
		return nil, err
	}
	p := &Process{Name: name, Env: r.Env().With(env), Args: args, rig: r, done: make(chan struct{})}
	p.cmd = &exec.Cmd{Path: cmd.Path, Args: cmd.Args, Dir: cmd.Dir, Env: cmd.Env, SysProcAttr: endWithParent()}
	stdout, err := os.CreateTemp(r.Dir, filepath.Base(name)+"-*.stdout")
	if err != nil {
		return nil, err
	}
	defer stdout.Close()
	stderr, err := os.CreateTemp(r.Dir, filepath.Base(name)+"-*.stderr")
	if err != nil {
		return nil, err
	}
	defer stderr.Close()
	p.cmd.Stdout, p.cmd.Stderr, p.stdout, p.stderr = stdout, stderr, stdout.Name(), stderr.Name()

	started := make(chan error)
	go func() {
		defer close(p.done)
		// The parent of endWithParent is a thread, so this one is kept.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := p.cmd.Start()
		started <- err
		if err == nil {
			_ = p.cmd.Wait() // ExitCode has the outcome
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.processes = append(r.processes, p)
	return p, nil
}

// Relaunch starts a server again, on the same folders and a new port, with env
// laid over its environment. Pass [Process.SamePort] to keep the port.
func (p *Process) Relaunch(ctx context.Context, env ...Env) (*Process, error) {
	return p.rig.Start(ctx, p.Name, p.Env.With(env...), p.Args...)
}

// SamePort gives the setting that asks for the port that the server has now.
func (p *Process) SamePort() Env {
	return Env{portSetting(p.Name): p.parsedURL().Port()}
}

// At gives the URL of a path on the server, such as "/metrics".
func (p *Process) At(path string) string {
	u := p.parsedURL()
	return u.Scheme + "://" + u.Host + path
}

func (p *Process) parsedURL() *url.URL {
	u, err := url.Parse(p.URL)
	if err != nil {
		return &url.URL{}
	}
	return u
}

// PID gives the process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Stdout gives the standard output so far.
func (p *Process) Stdout() string { return contentOf(p.stdout) }

// Stderr gives the narration so far.
func (p *Process) Stderr() string { return contentOf(p.stderr) }

func contentOf(path string) string {
	data, _ := os.ReadFile(path) // gone only once the rig is closed
	return string(data)
}

// Running reports whether the process has not yet ended.
func (p *Process) Running() bool {
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}

// AwaitStderr waits until the narration matches a regular expression, and gives
// the match and its groups.
func (p *Process) AwaitStderr(ctx context.Context, pattern string) (match []string, err error) {
	re, err := regexp.Compile(pattern)
	if err != nil {
		return nil, err
	}
	err = p.await(ctx, fmt.Sprintf("narration that matches %q", pattern), func() bool {
		match = re.FindStringSubmatch(p.Stderr())
		return match != nil
	})
	return match, err
}

// await waits for something that the process must be alive to bring about.
func (p *Process) await(ctx context.Context, what string, holds func() bool) error {
	var found bool
	err := Poll(ctx, func() bool {
		ended := !p.Running()
		found = holds()
		return found || ended
	})
	if found {
		return nil
	}
	if err == nil {
		err = fmt.Errorf("it has ended (%s)", p.cmd.ProcessState)
	}
	return fmt.Errorf("waiting on %s for %s: %w\n%s", p.Name, what, err, p.Stderr())
}

// AwaitListening waits until a server has bound its port.
func (p *Process) AwaitListening(ctx context.Context) error {
	name := regexp.QuoteMeta(p.Name)
	match, err := p.AwaitStderr(ctx, name+` listening on (\S+).*\n`)
	if err != nil {
		return err
	}
	p.URL = match[1]
	if port := p.Env["GRPC_PORT"]; port != "" && port != "off" && portSetting(p.Name) == "PORT" {
		if match, err = p.AwaitStderr(ctx, name+` gRPC listening on (\S+).*\n`); err != nil {
			return err
		}
		p.GRPCAddr = match[1]
	}
	return nil
}

// AwaitReady waits until a server without TLS answers its readiness check with 200.
func (p *Process) AwaitReady(ctx context.Context) error {
	path := "/readyz"
	if p.Name == "wiretap" {
		path = "/_tap/readyz"
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.At(path), nil)
	if err != nil {
		return err
	}
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	return p.await(ctx, path, func() bool {
		response, err := client.Do(request)
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
}

// Signal sends the process a signal.
func (p *Process) Signal(signal os.Signal) error { return p.cmd.Process.Signal(signal) }

// Wait waits for the process to end, and gives its exit code: -1 after a signal.
func (p *Process) Wait(ctx context.Context) (int, error) {
	select {
	case <-p.done:
		return p.cmd.ProcessState.ExitCode(), nil
	case <-ctx.Done():
		return 0, fmt.Errorf("waiting for %s to exit: %w", p.Name, context.Cause(ctx))
	}
}

// Stop sends SIGTERM, and reports anything other than an exit with 0.
func (p *Process) Stop(ctx context.Context) error {
	if err := p.Signal(syscall.SIGTERM); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	code, err := p.Wait(ctx)
	if err != nil {
		// A Go program answers SIGQUIT with its stacks, which say what it hung on.
		_ = p.Signal(syscall.SIGQUIT)
		select {
		case <-p.done:
		case <-time.After(2 * time.Second):
		}
		p.Kill()
	} else if code != 0 {
		err = fmt.Errorf("%s ended with %s after SIGTERM", p.Name, p.cmd.ProcessState)
	}
	return err
}

// Kill sends SIGKILL and waits for the process to go.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // it may have ended already
	<-p.done
}

// LogDir gives the log folder of the first instance of this service.
func (p *Process) LogDir() string {
	return filepath.Join(cmp.Or(p.Env["LOG_DIR"], filepath.Join(p.Env["STATE_DIR"], "logs")), p.Name)
}

// Crashed reports whether the narration shows a panic or a data race.
func (p *Process) Crashed() bool {
	stderr := "\n" + p.Stderr()
	return strings.Contains(stderr, "\nWARNING: DATA RACE") || strings.Contains(stderr, "\npanic: ") ||
		strings.Contains(stderr, "\nfatal error: ")
}

// Poll waits for a condition that sends no event, such as a line in a file.
func Poll(ctx context.Context, holds func() bool) error {
	for pause := 200 * time.Microsecond; !holds(); pause = min(pause+pause/8, 20*time.Millisecond) {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}
