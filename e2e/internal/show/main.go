package show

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

// Main plays the demonstration of a make target on the standard output, and returns the exit code.
func Main(target string, play func(*Screen)) int {
	if len(os.Args) > 1 {
		fmt.Fprintf(os.Stderr, "%s takes no arguments: run make %[1]s\n", target)
		return 2
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	s := &Screen{Out: os.Stdout}
	if term.IsTerminal(int(os.Stdout.Fd())) {
		s.Delay = 350 * time.Millisecond
		s.colour = os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
		if term.IsTerminal(int(os.Stdin.Fd())) && os.Getenv("CI") == "" {
			s.Keyboard = os.Stdin
		}
	}
	switch err := s.Run(ctx, play); {
	case err == nil:
		return 0
	case ctx.Err() != nil:
		fmt.Fprintln(os.Stderr, "\nInterrupted.")
	default:
		fmt.Fprintf(os.Stderr, "\nmake %s FAILED: %s\n", target, safetext.Block(err.Error()))
	}
	return 1
}

// Run plays a demonstration, cleans up after it, and returns what failed.
func (s *Screen) Run(ctx context.Context, play func(*Screen)) error {
	return harness.Run(ctx, func(t *harness.Runner) {
		s.T = t
		play(s)
	})
}

// Play goes through scenes up to the first that fails, and reports whether none did.
func (s *Screen) Play(scenes ...func()) bool {
	for _, scene := range scenes {
		if scene(); s.T.Failed() {
			return false
		}
	}
	return true
}
