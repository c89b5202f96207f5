// Command reliability kills acpbridge and mcpbridge at random moments under load, and checks
// that no acknowledged task is lost, that none runs twice, and that each has one ending.
//
//	MCP clients → mcpbridge ┐
//	A2A clients ────────────┴→ acpbridge → fake agents
//	                               └→ webhook
//
// The evidence is what the clients, the webhook and the agents saw. See judge.go.
package main

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"os/signal"
	"syscall"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/shared/safetext"
)

func main() { os.Exit(run()) }

func run() int {
	var t trial
	flag.IntVar(&t.kills, "kills", 1000, "how many times a bridge gets SIGKILL")
	flag.Uint64Var(&t.seed, "seed", 0, "seed of the load and of the moments of the kills (default: a new one)")
	short := flag.Bool("short", false, "the form for CI: 100 kills, seed 1")
	flag.Parse()
	if *short {
		t.kills, t.seed = 100, 1
		flag.Parse() // again, so that the other flags win
	}
	if flag.NArg() > 0 || t.kills < 1 {
		fmt.Fprintln(os.Stderr, "reliability takes only flags, and -kills must be positive")
		return 2
	}
	if t.seed == 0 {
		t.seed = 1 + rand.Uint64N(1e9)
	}

	slog.SetDefault(slog.New(slog.DiscardHandler)) // the MCP client logs each stream that a kill breaks
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := harness.Run(ctx, t.run); err != nil {
		fmt.Fprintf(os.Stderr, "\nThe reliability run FAILED with -seed %d:\n%s\n", t.seed, safetext.Block(err.Error()))
		return 1
	}
	fmt.Println("\nThe reliability run passed.")
	return 0
}
