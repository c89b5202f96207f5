// Command bench measures Ambassy against its targets and prints a table.
//
// Each benchmark has two sides that take turns, so that whatever else the
// machine does falls on both. Every answer is checked. A wrong answer ends the
// run with exit code 1; a missed target does not.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/e2e/internal/probe"
	"github.com/ambassy/ambassy/e2e/internal/realagent"
	"github.com/ambassy/ambassy/fakes/pgserver"
	"github.com/ambassy/ambassy/shared/safetext"
)

func benchmarks() []benchmark {
	all := []benchmark{
		firstText(realagent.Claude), firstText(realagent.Codex),
		afterIdleness(realagent.Claude), afterIdleness(realagent.Codex), eightAtOnce(realagent.Claude), eightAtOnce(realagent.Codex),
		revisorAgainstPeer("stream", streaming, 3), revisorAgainstPeer("send", blocking, 1.3), startUp(),
		sandboxStart(), warmTurns(), chunksAgainstDirect(), chunksAgainstFewer(), storedTasks(), startWithStored(),
		listOfShort(), listOfLong(), longTranscript(), stalledBrowser(),
		askAgainstDirect(), tapAgainstDirect("tap-stream", streaming), tapAgainstDirect("tap-send", blocking),
		gatewayAgainstDirect(), readyAgainstWorktree(), patchAgainstStatus(),
		askAgainstAcpx(realagent.Claude), askAgainstAcpx(realagent.Codex),
		threeAgainstOne(), chunkAtAnotherReplica(), databaseForTurns(), databaseAtRest(),
	}
	if runtime.GOOS == "linux" {
		all = append(all, largeRequests(), filesAgainstFewer())
		all = append(all, growth()...)
	}
	return all
}

type options struct {
	rounds int
	// spell is how long a side is under load in one round.
	spell time.Duration
	// large is the number of chunks, and of stored tasks, on the larger side.
	large int
	// files is the size of the generated repository.
	files    int
	profiles string
}

func main() { os.Exit(run()) }

func run() int {
	var names []string
	for _, b := range benchmarks() {
		names = append(names, b.name)
	}
	var opts options
	only := flag.String("only", strings.Join(names, ","), "the benchmarks to run")
	flag.IntVar(&opts.rounds, "rounds", 5, "samples of each side")
	flag.DurationVar(&opts.spell, "spell", time.Second, "length of a sample under load")
	flag.IntVar(&opts.large, "large", 100_000, "chunks, and stored tasks, on the larger side; a transcript has a tenth as many events, and a large text has 250 times as many bytes")
	flag.IntVar(&opts.files, "files", 100_000, "files in the generated repository")
	flag.StringVar(&opts.profiles, "profile", "", "a `folder` for a CPU profile of each service, taken after the samples")
	flag.Parse()
	if flag.NArg() > 0 || opts.rounds < 1 || opts.spell <= 0 || opts.files < 1 || opts.large < 10*pageSize {
		fmt.Fprintf(os.Stderr, "bench takes only flags; -rounds, -spell and -files must be positive, and -large at least %d\n", 10*pageSize)
		return 2
	}
	var chosen []benchmark
	for name := range strings.SplitSeq(*only, ",") {
		i := slices.Index(names, name)
		if i < 0 {
			fmt.Fprintf(os.Stderr, "there is no benchmark %q; choose from %s\n", name, strings.Join(names, ","))
			return 2
		}
		chosen = append(chosen, benchmarks()[i])
	}

	var notIsolated error
	if slices.ContainsFunc(chosen, func(b benchmark) bool { return b.realAgent }) {
		notIsolated = realagent.Isolate()
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := harness.Run(ctx, func(t *harness.Runner) { runAll(t, chosen, opts, notIsolated) }); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", safetext.Block(err.Error()))
		return 1
	}
	return 0
}

func runAll(t *harness.Runner, chosen []benchmark, opts options, notIsolated error) {
	fmt.Fprintln(os.Stderr, "Building…")
	names := []string{"revisor", "acpbridge", "mcpbridge", "wiretap", "fake-acp-agent"}
	if opts.profiles == "" {
		harness.Build(t, nil, names...)
	} else {
		harness.Check(t, os.MkdirAll(opts.profiles, 0o700))
		probe.Build(t, names...)
	}

	var results []result
	defer func() { printTable(os.Stdout, describeMachine(t.Context()), results) }() // also what came before a failure
	for _, b := range chosen {
		if b.realAgent && notIsolated != nil {
			fmt.Fprintf(os.Stderr, "Leaving out %s: %v\n", b.name, notIsolated)
			continue
		}
		if err := pgserver.Installed(); b.postgres && err != nil {
			fmt.Fprintf(os.Stderr, "Leaving out %s: %v\n", b.name, err)
			continue
		}
		fmt.Fprintf(os.Stderr, "Measuring %s…\n", b.name)
		more, err := b.run(t.Context(), opts)
		if err != nil {
			t.Fatalf("%s: %v", b.name, err)
		}
		results = append(results, more...)
	}
}
