// Package durable_test checks that tasks and conversations outlive acpbridge's process, and go when they are old.
package durable_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ambassy/ambassy/e2e/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal(t *testing.T, what string, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

// crash kills the bridge and starts it again.
func crash(bridge *harness.Service) {
	bridge.Kill()
	bridge.Restart()
}
