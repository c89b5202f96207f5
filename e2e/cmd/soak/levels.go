package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/e2e/internal/probe"
)

const (
	// restingProcesses are the spare and the standby, each with its keeper, its sandbox's first process and bubblewrap.
	restingProcesses = 8
	// settling is how long the levels get to come down.
	settling = 45 * time.Second
	mib      = humanize.MiByte
)

// A level is something that a service holds at rest.
type level struct {
	service, what string
	value         int
	// slack is how far it may rise over a run or, if it is fixed, above zero.
	slack        int
	fixed, bytes bool
}

func (l level) limit(before level) int {
	if l.fixed {
		return l.slack
	}
	return before.value + l.slack
}

func (l level) show(value int) string {
	if l.bytes {
		return fmt.Sprintf("%.1f MiB", float64(value)/mib)
	}
	return fmt.Sprint(value)
}

func (s *soak) levels() (levels []level) {
	for _, hop := range []struct {
		*harness.Service
		// This is room for bounded memories that a warm-up may not fill: mcpbridge's
		// remembered requests and results, the history of wiretap's page, SQLite's page caches.
		heapRoom, otherRoom int
	}{{s.mcp, 2 * mib, 0}, {s.tap, 16 * mib, 0}, {s.bridge, 0, 16 * mib}} {
		at, err := probe.Read(s.t.Context(), hop.Service)
		harness.Check(s.t, err)
		levels = append(levels,
			level{service: hop.Name, what: "goroutines", value: at.Goroutines, slack: 2},
			// A log is opened at its first record, and a reader of the database at first need.
			level{service: hop.Name, what: "descriptors", value: at.Descriptors, slack: 6},
			level{service: hop.Name, what: "live heap", value: at.Heap, slack: 4*mib + hop.heapRoom, bytes: true},
			level{service: hop.Name, what: "resident memory", value: at.Resident, slack: 32*mib + hop.heapRoom + hop.otherRoom, bytes: true})
		if hop.Service != s.bridge { // a level taken with a full pool would hide a leak of its size
			levels = append(levels, level{service: hop.Name, what: "connections", value: at.Connections, fixed: true})
		}
	}
	children := level{service: s.bridge.Name, what: "child processes", value: s.processes.count(s.bridge), slack: restingProcesses, fixed: true}
	return append(levels, children)
}

// settle waits for the idle adapters to go and the levels to come down. With no
// earlier levels, only the fixed ones can be judged.
func (s *soak) settle(before []level) ([]level, error) {
	s.a2a.HTTP.CloseIdleConnections()
	deadline := time.Now().Add(settling)
	// Two readings in a row, since goroutines go a moment after their processes.
	for passed := 0; pause(s.t.Context(), time.Second); {
		now := s.levels()
		err := risen(before, now)
		if passed++; err != nil {
			passed = 0
		}
		if passed == 2 || time.Now().After(deadline) {
			return now, err
		}
	}
	return nil, context.Cause(s.t.Context())
}

func risen(before, after []level) (err error) {
	if before == nil {
		before = after
	}
	for i, l := range after {
		if limit := l.limit(before[i]); l.value > limit {
			err = errors.Join(err, fmt.Errorf("%s: %s stayed at %s, over the limit of %s", l.service, l.what, l.show(l.value), l.show(limit)))
		}
	}
	return err
}

func printLevels(before, after []level) {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nAt rest\t\tAfter warm-up\tAt the end\tLimit")
	for i, l := range after {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", l.service, l.what, l.show(before[i].value), l.show(l.value), l.show(l.limit(before[i])))
	}
	table.Flush()
}
