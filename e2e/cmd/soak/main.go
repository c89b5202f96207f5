// Command soak puts the whole chain under load and random faults, and checks
// that no task is lost, no answer is wrong, and nothing is leaked.
//
//	MCP client → mcpbridge ┐
//	A2A clients ───────────┴→ wiretap → acpbridge → fake agents, each in its sandbox
package main

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/shared/safetext"
)

type options struct {
	conversations, streams int
	// duration is that of the load. Its first tenth is the warm-up.
	duration time.Duration
	seed     uint64
	profiles string
}

func main() { os.Exit(run()) }

func run() int {
	var opts options
	flag.IntVar(&opts.conversations, "conversations", 200, "live conversations")
	flag.IntVar(&opts.streams, "streams", 1000, "subscribers, shared out between the conversations")
	flag.DurationVar(&opts.duration, "duration", 10*time.Minute, "length of the load")
	flag.Uint64Var(&opts.seed, "seed", 0, "seed of each conversation's choices (default: a new one)")
	flag.StringVar(&opts.profiles, "profile", "", "a `folder` for acpbridge's heap and stacks under load")
	short := flag.Bool("short", false, "the form for CI: 40 conversations, 200 streams, 25s, seed 1")
	flag.Parse()
	if *short {
		opts = options{conversations: 40, streams: 200, duration: 25 * time.Second, seed: 1}
		flag.Parse() // again, so that the other flags win
	}
	if flag.NArg() > 0 || opts.conversations < 1 || opts.streams < 0 || opts.duration <= 0 {
		fmt.Fprintln(os.Stderr, "soak takes only flags; -conversations and -duration must be positive, and -streams not negative")
		return 2
	}
	if opts.seed == 0 {
		opts.seed = 1 + rand.Uint64N(1e9)
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := harness.Run(ctx, (&soak{options: opts}).run); err != nil {
		fmt.Fprintf(os.Stderr, "\nThe soak FAILED with -seed %d: %s\n", opts.seed, safetext.Block(err.Error()))
		return 1
	}
	fmt.Println("\nThe soak passed.")
	return 0
}
