//go:build cluster

package main

import (
	"testing"
	"time"

	"github.com/ambassy/ambassy/e2e/internal/harness"
)

func TestTheBenchmarksOfReplicasRun(t *testing.T) {
	harness.NeedConfinement(t)
	harness.Build(t, nil)
	for _, b := range []benchmark{threeAgainstOne(), chunkAtAnotherReplica()} {
		b.warmUps = 0
		results, err := b.run(t.Context(), options{rounds: 1, spell: time.Millisecond})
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
