package main

import (
	"bytes"
	"context"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ambassy/ambassy/e2e/internal/harness"
)

func TestSidesTakeTurnsAndWarmUpsAreNotCounted(t *testing.T) {
	var order []string
	named := func(name string) side {
		return func(context.Context) ([]float64, error) {
			order = append(order, name)
			return []float64{float64(len(order))}, nil
		}
	}
	b := benchmark{warmUps: 1, measures: make([]measure, 1)}
	results, err := b.sample(t.Context(), [2]side{named("ours"), named("other")}, 2)
	if err != nil {
		t.Fatal(err)
	}
	if got := strings.Join(order, " "); got != "ours other other ours ours other" {
		t.Errorf("the order was %s", got)
	}
	if got := results[0].samples; !slices.Equal(got[0], []float64{4, 5}) || !slices.Equal(got[1], []float64{3, 6}) {
		t.Errorf("the samples are %v", got)
	}
}

func TestTheTableSaysWhatWasMissed(t *testing.T) {
	samples := [2][]float64{{90, 20, 10}, {10, 10, 1}}
	for want, m := range map[string]measure{
		"≥ 1.3× | met": {atLeast: 1.3}, "≥ 2.1× | MISSED": {atLeast: 2.1},
		"≤ 2.5× | met": {atMost: 2.5}, "≤ 1.5× | MISSED": {atMost: 1.5},
		"≤ +10 | met": {addsAtMost: 10}, "≤ +9 | MISSED": {addsAtMost: 9},
		"< 21 | met": {under: 21}, "< 20 | MISSED": {under: 20},
	} {
		var table strings.Builder
		printTable(&table, "", []result{{measure: m, samples: samples}})
		if got := strings.Join(strings.Fields(table.String()), " "); !strings.Contains(got, "| 20 (10–90) | 10 (1–10) | 2× | "+want) {
			t.Errorf("no %q in:\n%s", want, &table)
		}
	}
}

// A server that does no work would be the fastest of all.
func TestACannedAnswerCannotWin(t *testing.T) {
	_, counts := exercise(1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write([]byte(`"This is turn 1." "artifactUpdate" ` + counts + completed))
	}))
	defer server.Close()
	s := &setup{web: server.Client()}
	if err := s.echo(server.URL)(t.Context(), 0, 1, new(bytes.Buffer)); err == nil {
		t.Error("the prompt in the history passed for an answer")
	}
	load := &load{workers: 1, do: s.countWords(server.URL, streaming)}
	if _, err := load.while(t.Context(), func(n int) bool { return n <= 2 }); err == nil {
		t.Error("one answer passed for two texts")
	}
}

// CI takes no figures, so this is what keeps the benchmarks working.
func TestTheBenchmarksThatNeedOnlyGoRun(t *testing.T) {
	harness.Build(t, nil)
	if exec.CommandContext(t.Context(), "bwrap", "--unshare-all", "--ro-bind", "/", "/", "true").Run() != nil {
		confine = "off"
		defer func() { confine = "" }()
	}
	chosen := []benchmark{chunksAgainstDirect(), storedTasks(), sandboxStart(), askAgainstDirect(), tapAgainstDirect("tap", streaming), gatewayAgainstDirect(), patchAgainstStatus(), readyAgainstWorktree()}
	chromium = ""
	chosen = append(chosen, listOfShort(), startWithStored(), longTranscript(), stalledBrowser())
	if runtime.GOOS == "linux" {
		chosen = append(append(chosen, largeRequests()), growth()...)
	}
	for _, b := range chosen {
		b.warmUps = 0
		results, err := b.run(t.Context(), options{rounds: 1, spell: time.Millisecond, large: 100, files: 100})
		if err != nil {
			t.Fatalf("%s: %v", b.name, err)
		}
		for _, r := range results {
			if !(r.ratio() > 0) {
				t.Errorf("%s has the samples %v", r.label, r.samples)
			}
		}
	}
}
