package acpagent_test

import (
	"io"
	"strings"
	"testing"

	fake "github.com/ambassy/ambassy/fakes/acpagent"
)

type discard struct{ io.Writer }

func (discard) Close() error { return nil }

// A benchmark of a client measures the client only if the flood costs next to nothing.
func BenchmarkFloodOf100000(b *testing.B) {
	script := fake.Script{OnSpawn: []fake.Step{fake.Flood(100_000)}}
	for b.Loop() {
		fake.Serve(b.Context(), script, io.NopCloser(strings.NewReader("")), discard{io.Discard}, io.Discard)
	}
}
