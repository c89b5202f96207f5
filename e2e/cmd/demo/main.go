// Command demo runs the whole chain against the scripted ACP agent, shows it
// happening, checks the outcome, and offers the console. It needs only Go.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/term"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/shared/safetext"
)

func main() { os.Exit(run()) }

func run() int {
	if len(os.Args) > 1 {
		fmt.Fprintln(os.Stderr, "demo takes no arguments: run make demo")
		return 2
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	d := &demo{screen: &screen{out: os.Stdout}}
	if term.IsTerminal(int(os.Stdout.Fd())) {
		d.delay = 350 * time.Millisecond
		d.colour = os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
		if term.IsTerminal(int(os.Stdin.Fd())) && os.Getenv("CI") == "" {
			d.keyboard = os.Stdin
		}
	}
	switch err := harness.Run(ctx, d.run); {
	case err == nil:
		return 0
	case ctx.Err() != nil:
		fmt.Fprintln(os.Stderr, "\nInterrupted.")
	default:
		fmt.Fprintln(os.Stderr, "\nThe demo FAILED:", safetext.Block(err.Error()))
	}
	return 1
}

func (d *demo) run(t *harness.Runner) {
	d.title("MCP client → mcpbridge → wiretap → acpbridge → coding agent")
	d.note("The services are the real ones. The agent follows a script, so no account is needed.")
	d.note("Building…")
	harness.Build(t, nil, "acpbridge", "wiretap", "mcpbridge", "fake-acp-agent")
	d.t, d.fixture = t, harness.New(t)
	t.Cleanup(func() {
		for _, p := range d.fixture.Services() {
			if t.Failed() {
				t.Errorf("\n%s narrated:\n%s", p.Name, p.Stderr())
			}
		}
	})
	for _, scene := range []func(){d.start, d.delegate, d.answer, d.followUp, d.cancel, d.console, d.stop} {
		if scene(); t.Failed() {
			return
		}
	}
	d.title("The demo passed. For a real agent: make setup")
}
