package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/e2e/internal/probe"
)

// peakTarget is for acpbridge's resident memory in a soak of the default size. A miss is only reported.
const peakTarget = 250 * mib

// helpers are the processes that acpbridge puts around its agents, by name.
type helpers map[string]struct{ processes, bytes int }

// helpersOf leaves out a process that ends meanwhile, or that this system tells nothing of.
func helpersOf(bridge *harness.Service) helpers {
	found := helpers{}
	for _, pid := range bridge.Descendants() {
		commandLine, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
		name := helperName(strings.Split(string(commandLine), "\x00"))
		if name == "" {
			continue
		}
		if share, err := probe.Share(pid); err == nil {
			sum := found[name]
			sum.processes, sum.bytes = sum.processes+1, sum.bytes+share
			found[name] = sum
		}
	}
	return found
}

// helperName is empty for an agent and its commands.
func helperName(argv []string) string {
	switch {
	case filepath.Base(argv[0]) == "bwrap":
		return "bwrap"
	case len(argv) > 1 && (argv[1] == "__sandbox" || argv[1] == "__keep"):
		return "acpbridge " + argv[1]
	}
	return ""
}

func (s *soak) printMemory() error {
	if runtime.GOOS != "linux" {
		return nil
	}
	peak, err := probe.Peak(s.bridge)
	if err != nil {
		return err
	}
	outcome := "met"
	if peak > peakTarget {
		outcome = "MISSED"
	}
	fmt.Printf("\nacpbridge's peak of resident memory: %d MiB. The target is %d MiB: %s.\n", peak/mib, peakTarget/mib, outcome)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nBeside it, with every turn in flight\tProcesses\tProportional set size\tEach")
	for _, name := range slices.Sorted(maps.Keys(s.helpers)) {
		sum := s.helpers[name]
		fmt.Fprintf(table, "%s\t%d\t%d MiB\t%.2f MiB\n", name, sum.processes, sum.bytes/mib, float64(sum.bytes)/mib/float64(sum.processes))
	}
	return table.Flush()
}

// saveProfiles writes acpbridge's heap and stacks, if -profile names a folder.
func (s *soak) saveProfiles(ctx context.Context, name string) error {
	if s.profiles == "" {
		return nil
	}
	at := filepath.Join(s.profiles, name)
	return errors.Join(os.MkdirAll(s.profiles, 0o700), probe.Save(ctx, s.bridge, "heap", at+".heap"), probe.Save(ctx, s.bridge, "goroutine?debug=1", at+".stacks"))
}
