package main

import (
	"context"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"text/tabwriter"
)

// A result is a measure with the samples of our side and of the other.
type result struct {
	benchmark string
	measure
	samples [2][]float64
}

func (r result) ratio() float64 { return quantile(r.samples[0], 0.5) / quantile(r.samples[1], 0.5) }

func (r result) verdict() (target, outcome string) {
	if r.atLeast+r.atMost+r.addsAtMost+r.under == 0 {
		return "", ""
	}
	target, met := fmt.Sprintf("≤ %g×", r.atMost), r.ratio() <= r.atMost
	if r.atLeast > 0 {
		target, met = fmt.Sprintf("≥ %g×", r.atLeast), r.ratio() >= r.atLeast
	}
	if r.addsAtMost > 0 {
		added := quantile(r.samples[0], 0.5) - quantile(r.samples[1], 0.5)
		target, met = fmt.Sprintf("≤ +%g%s", r.addsAtMost, r.unit), added <= r.addsAtMost
	}
	if r.under > 0 {
		target, met = fmt.Sprintf("< %g%s", r.under, r.unit), quantile(r.samples[0], 0.5) < r.under
	}
	if met {
		return target, "met"
	}
	return target, "MISSED"
}

// quantile interpolates between the two nearest values.
func quantile(values []float64, q float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	whole, fraction := math.Modf(q * float64(len(sorted)-1))
	below, above := sorted[int(whole)], sorted[min(int(whole)+1, len(sorted)-1)]
	return below + fraction*(above-below)
}

// printTable writes Markdown that lines up in a terminal too.
func printTable(out io.Writer, machine string, results []result) {
	if len(results) == 0 {
		return
	}
	fmt.Fprintf(out, "\n%s. Medians of %d samples (least–most).\n\n", machine, len(results[0].samples[0]))
	table := tabwriter.NewWriter(out, 0, 0, 1, ' ', 0)
	row := func(cells ...string) { fmt.Fprintf(table, "| %s\t|\n", strings.Join(cells, "\t| ")) }
	row("Benchmark", "Measure", "Ours", "Other", "Ratio", "Target", "Result")
	row(slices.Repeat([]string{"---"}, 7)...)
	for _, r := range results {
		target, outcome := r.verdict()
		ratio := figure(r.ratio()) + "×"
		if target == "" { // a count may be 0
			ratio = ""
		}
		row(r.benchmark, r.label, spread(r.samples[0], r.unit), spread(r.samples[1], r.unit), ratio, target, outcome)
	}
	table.Flush()
}

func spread(samples []float64, unit string) string {
	return fmt.Sprintf("%s%s (%s–%s)", figure(quantile(samples, 0.5)), unit, figure(slices.Min(samples)), figure(slices.Max(samples)))
}

// figure gives three digits, or all those before the point.
func figure(value float64) string {
	if value >= 100 {
		return fmt.Sprintf("%.0f", value)
	}
	return fmt.Sprintf("%.3g", value)
}

func describeMachine(ctx context.Context) string {
	processor := runtime.GOARCH
	info, _ := os.ReadFile("/proc/cpuinfo") // only Linux has it
	if name := regexp.MustCompile(`model name\s*: (.+)`).FindSubmatch(info); name != nil {
		processor = string(name[1])
	}
	text := fmt.Sprintf("%d cores (%s), %s, %s", runtime.NumCPU(), processor, runtime.GOOS, runtime.Version())
	if version, err := exec.CommandContext(ctx, "node", "--version").Output(); err == nil {
		text += ", Node " + strings.TrimSpace(string(version))
	}
	return text
}
