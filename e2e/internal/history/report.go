package history

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/ambassy/ambassy/shared/safetext"
)

const violationsShown = 5 // of each rule

// A Report is what the checker found.
type Report struct {
	Violations []Violation
	// Outcomes counts the tasks by how they ended.
	Outcomes map[string]int
	// Takeovers has, by the kind of fault, the times from its start to a new holder's first write for an unfinished task.
	Takeovers map[string][]time.Duration
	// Overlap is the longest that an agent went on after another had its conversation, but for those of a frozen replica.
	Overlap time.Duration

	faults                  map[string]int
	streams, events, writes int
}

func newReport(h *History) *Report {
	r := &Report{Outcomes: map[string]int{}, Takeovers: map[string][]time.Duration{}, faults: map[string]int{}, writes: len(h.Writes)}
	for _, fault := range h.Faults {
		r.faults[fault.Kind]++
	}
	for _, j := range h.Jobs {
		for _, stream := range j.Streams {
			r.streams, r.events = r.streams+1, r.events+len(stream.Events)
		}
	}
	return r
}

// Print writes the figures, and the verdict on each rule.
func (r *Report) Print(out io.Writer) {
	for _, kind := range slices.Sorted(maps.Keys(r.faults)) {
		fmt.Fprintf(out, "%7d  %s", r.faults[kind], safetext.Block(kind))
		if times := slices.Sorted(slices.Values(r.Takeovers[kind])); len(times) > 0 {
			fmt.Fprintf(out, ": %d takeovers, after %.2f s at the median and %.2f s at most", len(times), times[len(times)/2].Seconds(), times[len(times)-1].Seconds())
		}
		fmt.Fprintln(out)
	}
	fmt.Fprintln(out)
	for _, outcome := range slices.Sorted(maps.Keys(r.Outcomes)) {
		fmt.Fprintf(out, "%7d  tasks %s\n", r.Outcomes[outcome], safetext.Block(outcome))
	}
	fmt.Fprintf(out, "%7d  events in %d streams\n%7d  writes\n", r.events, r.streams, r.writes)
	fmt.Fprintf(out, "%7d  ms at most of two agents in one conversation, outside a freeze\n\n", r.Overlap.Milliseconds())

	for _, rule := range Rules {
		broken := slices.DeleteFunc(slices.Clone(r.Violations), func(v Violation) bool { return v.Rule != rule })
		if len(broken) == 0 {
			fmt.Fprintf(out, "  ✓ %s\n", rule)
			continue
		}
		fmt.Fprintf(out, "  ✗ %s: %d violations\n", rule, len(broken))
		for _, v := range broken[:min(len(broken), violationsShown)] {
			fmt.Fprintf(out, "      %s\n", safetext.Block(v.Of+": "+v.Detail))
		}
	}
}
