// Command faults kills, freezes, cuts off and drains three replicas, and restarts their PostgreSQL, under load.
//
//	A2A callers → HAProxy → three replicas → fake agents
//	                              └→ links that can go silent → PostgreSQL
//
// It writes what it saw to a file, which package history then checks.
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
	"github.com/ambassy/ambassy/e2e/internal/history"
	"github.com/ambassy/ambassy/shared/safetext"
)

func main() { os.Exit(run()) }

func run() int {
	var t trial
	flag.IntVar(&t.faults, "faults", 200, "how many faults; drains come on top")
	flag.Uint64Var(&t.seed, "seed", 0, "seed of the load and of the faults (default: a new one)")
	flag.DurationVar(&t.lease, "lease", 1500*time.Millisecond, "the replicas' ACP_LEASE_MS")
	flag.StringVar(&t.path, "history", "", "a `file` to keep the history in, also if the run passes")
	earlier := flag.String("check", "", "run nothing, and check the history in this `file`")
	short := flag.Bool("short", false, "the form for CI: 8 faults, seed 1, a lease of 2s")
	flag.Parse()
	if *short {
		t.faults, t.seed, t.lease = 8, 1, 2*time.Second
		flag.Parse() // again, so that the other flags win
	}
	if flag.NArg() > 0 || t.faults < 1 || t.lease <= 0 {
		fmt.Fprintln(os.Stderr, "faults takes only flags, and -faults and -lease must be positive")
		return 2
	}
	if t.seed == 0 {
		t.seed = 1 + rand.Uint64N(1e9)
	}

	work := t.run
	if *earlier != "" {
		work = func(t *harness.Runner) { check(t, *earlier) }
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := harness.Run(ctx, work); err != nil {
		fmt.Fprintf(os.Stderr, "\nThe run of faults FAILED:\n%s\n", safetext.Block(err.Error()))
		return 1
	}
	fmt.Println("\nThe run of faults passed.")
	return 0
}

// check knows nothing of a run but its file.
func check(t harness.T, path string) {
	h, err := history.Load(path)
	harness.Check(t, err)
	report := history.Check(h)
	fmt.Println()
	report.Print(os.Stdout)
	if len(report.Violations) > 0 {
		t.Errorf("the history has %d violations", len(report.Violations))
	}
	if len(report.Takeovers) == 0 {
		t.Errorf("no task changed hands, so the history shows nothing")
	}
}
