// Command demo runs the whole chain against the scripted ACP agent, shows it
// happening, checks the outcome and exits. It needs only Go.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/term"

	"github.com/ambassy/ambassy/e2e/internal/rig"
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
		d.beat = 350 * time.Millisecond
		d.colour = os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	}
	switch err := d.run(ctx); {
	case err == nil:
		return 0
	case ctx.Err() != nil:
		fmt.Fprintln(os.Stderr, "\nInterrupted.")
	default:
		fmt.Fprintln(os.Stderr, "\nThe demo FAILED:", safetext.Block(err.Error()))
	}
	return 1
}

func (d *demo) run(ctx context.Context) (err error) {
	d.title("MCP client → mcpbridge → wiretap → acpbridge → coding agent")
	d.note("The services are the real ones. The agent follows a script, so no account is needed.")
	d.note("Building…")
	programs := &rig.Programs{}
	defer func() { err = errors.Join(err, programs.Close()) }()
	if err := programs.Build(ctx, "acpbridge", "wiretap", "mcpbridge", "fake-acp-agent"); err != nil {
		return err
	}
	if d.rig, err = rig.New(programs); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.rig.Close()) }()

	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	for _, scene := range []func(context.Context) error{d.start, d.delegate, d.answer, d.followUp, d.cancel, d.stop} {
		if err := scene(ctx); err != nil {
			for _, p := range d.rig.Processes() {
				err = fmt.Errorf("%w\n\n%s narrated:\n%s", err, p.Name, p.Stderr())
			}
			return err
		}
	}
	d.title("The demo passed. For a real agent: make run")
	return nil
}
