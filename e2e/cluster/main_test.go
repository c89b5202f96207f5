//go:build cluster

// Package cluster_test checks that replicas on one PostgreSQL act as one agent, through faults too.
package cluster_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ambassy/ambassy/e2e/internal/browser"
	"github.com/ambassy/ambassy/e2e/internal/cluster"
)

func TestMain(m *testing.M) {
	defer browser.Close()
	cluster.Main(m)
}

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
