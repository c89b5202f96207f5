package acpagent

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// No misbehaviour lasts for ever, in case the test that asked for it has died.
const (
	longestStall  = 12 * time.Hour
	longestLinger = 10 * time.Minute
)

// process is one start of the agent.
type process struct {
	script Script
	conn   *conn
	record *recorder
	stderr io.Writer
	ctx    context.Context
	wg     sync.WaitGroup

	// What these do depends on whether the agent has the OS process to itself.
	halt       func(code int)
	ignoreTERM func()

	ignoresShutdown atomic.Bool
	authenticated   atomic.Bool

	mu       sync.Mutex // guards sessions and all that is in them
	sessions map[string]*session
}

func newProcess(ctx context.Context, script Script, stdin io.Reader, stdout io.WriteCloser, stderr io.Writer) *process {
	if script.NoModes {
		script.Modes = nil
	} else if len(script.Modes) == 0 {
		script.Modes = []string{"auto", "default"}
	}
	record := openRecorder(script.Dir)
	return &process{
		script: script, record: record, stderr: stderr, ctx: ctx,
		conn:     &conn{in: stdin, out: stdout, record: record, done: ctx.Done(), pending: map[string]pendingCall{}},
		sessions: map[string]*session{},
	}
}

func (p *process) run() {
	cwd, _ := os.Getwd() // a folder that is gone is recorded as none
	p.record.add(Entry{Kind: KindStart, Args: os.Args, Env: os.Environ(), Cwd: cwd})
	p.newPlayer(nil, nil).play(p.ctx, p.script.OnSpawn)
	p.conn.serve(p.handle)
	if p.ignoresShutdown.Load() {
		p.record.add(Entry{Kind: KindMark, Text: "ignored the end of input"})
		pause(p.ctx.Done(), longestLinger)
	}
	p.exit(0)
}

func (p *process) exit(code int) {
	if p.ctx.Err() == nil {
		p.record.add(Entry{Kind: KindExit, Code: code})
		p.halt(code)
	}
}

// pause waits for a time, or until done is closed.
func pause(done <-chan struct{}, d time.Duration) {
	select {
	case <-time.After(d):
	case <-done:
	}
}

// Serve runs the agent in this process until its input ends, a step exits or
// ctx ends, and gives the exit code. It closes stdin and stdout, which must
// interrupt a read or write in progress, as closing an [io.Pipe] does.
func Serve(ctx context.Context, script Script, stdin io.ReadCloser, stdout io.WriteCloser, stderr io.Writer) int {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	p := newProcess(ctx, script, stdin, stdout, stderr)
	defer p.record.file.Close() // harmless if there is none
	var once sync.Once
	var exitCode int
	p.ignoreTERM = func() {}
	p.halt = func(code int) {
		once.Do(func() {
			exitCode = code
			_ = stdout.Close()
			cancel()
			_ = stdin.Close()
		})
	}
	p.wg.Go(p.run)
	<-ctx.Done()
	p.halt(0)
	p.wg.Wait()
	return exitCode
}

const usage = `Usage: fake-acp-agent [-script FILE | -json TEXT] [-dir FOLDER]

A scripted ACP agent on standard input and output. Without a script it echoes,
or plays the steps in a prompt, such as: @steps[{"do":"say","text":"Hello"}]

`

// Main is the command fake-acp-agent, given the arguments after the program's
// name. It does not return.
func Main(args []string) {
	script, err := scriptFrom(args)
	if err != nil {
		fmt.Fprintln(os.Stderr, "fake-acp-agent:", err)
		os.Exit(2)
	}
	p := newProcess(context.Background(), script, polledStdin(), os.Stdout, os.Stderr)
	// Not os.Exit, which under the race detector first sleeps for a second.
	p.halt = syscall.Exit
	p.ignoreTERM = sync.OnceFunc(func() {
		// Caught and not ignored, because children would inherit an ignored signal.
		signals := make(chan os.Signal, 1)
		signal.Notify(signals, syscall.SIGTERM, syscall.SIGPIPE)
		p.wg.Go(func() {
			for received := range signals {
				if received == syscall.SIGTERM {
					p.record.add(Entry{Kind: KindMark, Text: "ignored SIGTERM"})
				}
			}
		})
	})
	p.run()
}

func scriptFrom(args []string) (script Script, err error) {
	flags := flag.NewFlagSet("fake-acp-agent", flag.ExitOnError)
	path := flags.String("script", "", "JSON `file` that holds the script")
	text := flags.String("json", "", "the script itself, as JSON `text`")
	dir := flags.String("dir", "", "`folder` for the record and the sessions, instead of the script's")
	flags.Usage = func() {
		fmt.Fprint(os.Stderr, usage)
		flags.PrintDefaults()
	}
	_ = flags.Parse(args) // exits on error
	data := []byte(*text)
	switch {
	case flags.NArg() > 0:
		return script, fmt.Errorf("unexpected argument %q: see -help", flags.Arg(0))
	case *path != "" && *text != "":
		return script, errors.New("give either -script or -json")
	case *path != "":
		if data, err = os.ReadFile(*path); err != nil {
			return script, err
		}
	case *text == "":
		data = []byte("{}")
	}
	if script, err = ParseScript(data); err != nil {
		return script, fmt.Errorf("the script cannot be read: %w", err)
	}
	if *dir != "" {
		script.Dir = *dir
	}
	return script, nil
}
