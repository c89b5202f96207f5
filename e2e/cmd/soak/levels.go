package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"text/tabwriter"
	"time"

	"github.com/ambassy/ambassy/e2e/internal/probe"
	"github.com/ambassy/ambassy/e2e/internal/rig"
)

const (
	// restingProcesses are the spare agent and its keeper.
	restingProcesses = 2
	// settling is shorter than the pools' idle timeout, so that memory which they
	// give up cannot make up for a leak.
	settling = 45 * time.Second
	mib      = 1 << 20
)

// A level is something that a service holds at rest.
type level struct {
	service, what string
	value         int
	// slack is how far it may rise over a run, unless it has a fixed bound.
	slack, bound int
	bytes        bool
}

func (l level) limit(before level) int {
	if l.bound > 0 {
		return l.bound
	}
	return before.value + l.slack
}

func (l level) show(value int) string {
	if l.bytes {
		return fmt.Sprintf("%.1f MiB", float64(value)/mib)
	}
	return fmt.Sprint(value)
}

// levels reads the services, from the callers' end of the chain.
//
// How many connections a pool keeps is up to chance. So they are held to the
// pool's size, and left out of the goroutines and descriptors at both their ends.
func (s *soak) levels(ctx context.Context) ([]level, error) {
	var levels []level
	inbound := 0
	for _, hop := range []struct {
		*rig.Process
		pool int
		// filling is room for bounded memories that a warm-up may not fill: mcpbridge's
		// ledger and shelf, the history of wiretap's page, SQLite's page caches.
		heapFilling, otherFilling int
	}{{s.mcp, 64, 2 * mib, 0}, {s.tap, 256, 16 * mib, 0}, {s.bridge, 0, 0, 16 * mib}} {
		at, err := probe.Read(ctx, hop.Process)
		if err != nil {
			return nil, err
		}
		levels = append(levels,
			level{service: hop.Name, what: "goroutines", value: at.Goroutines - 2*at.Connections - inbound, slack: 2},
			// A log is opened at its first record, and a reader of the database at first need.
			level{service: hop.Name, what: "descriptors", value: at.Descriptors - at.Connections - inbound, slack: 6},
			level{service: hop.Name, what: "live heap", value: at.Heap, slack: 4*mib + hop.heapFilling, bytes: true},
			level{service: hop.Name, what: "resident memory", value: at.Resident, slack: 32*mib + hop.heapFilling + hop.otherFilling, bytes: true})
		if hop.pool > 0 {
			levels = append(levels, level{service: hop.Name, what: "pooled connections", value: at.Connections, bound: hop.pool})
		}
		inbound = at.Connections
	}
	return append(levels, level{service: s.bridge.Name, what: "child processes", value: s.family.census(s.bridge), bound: restingProcesses}), nil
}

// settle waits for the idle adapters to go and the levels to come down. With no
// earlier levels, only those with a fixed bound can be judged.
func (s *soak) settle(ctx context.Context, before []level) ([]level, error) {
	s.web.CloseIdleConnections()
	deadline := time.Now().Add(settling)
	// Two readings in a row, since goroutines go a moment after their processes.
	for passed := 0; pause(ctx, time.Second); {
		now, err := s.levels(ctx)
		if err != nil {
			return nil, err
		}
		if before == nil {
			err = risen(now, now)
		} else {
			err = risen(before, now)
		}
		if passed++; err != nil {
			passed = 0
		}
		if passed == 2 || time.Now().After(deadline) {
			return now, err
		}
	}
	return nil, context.Cause(ctx)
}

func risen(before, after []level) (err error) {
	for i, l := range after {
		if limit := l.limit(before[i]); l.value > limit {
			err = errors.Join(err, fmt.Errorf("%s: %s stayed at %s, over the limit of %s", l.service, l.what, l.show(l.value), l.show(limit)))
		}
	}
	return err
}

func printLevels(out io.Writer, before, after []level) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nAt rest\t\tAfter warm-up\tAt the end\tLimit")
	for i, l := range after {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", l.service, l.what, l.show(before[i].value), l.show(l.value), l.show(l.limit(before[i])))
	}
	table.Flush()
}
