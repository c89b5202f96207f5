package main

import (
	"os"
	"strings"
	"testing"

	"github.com/ambassy/ambassy/e2e/internal/harness"
)

// This is what make demo runs, less the pauses.
func TestDemoPassesAndLeavesNothingBehind(t *testing.T) {
	// Not t.TempDir, whose long name leaves no room for the path of a socket.
	temp, err := os.MkdirTemp("", "d")
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(temp)
	t.Setenv("TMPDIR", temp)

	var out strings.Builder
	if err := harness.Run(t.Context(), (&demo{screen: &screen{out: &out}, keyboard: strings.NewReader("\n")}).run); err != nil {
		t.Fatalf("%v\n%s", err, &out)
	}
	for _, want := range []string{"Whom should the script greet?", "I wrote greet.sh.", "/login?code=", "The demo passed"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("%q is not shown:\n%s", want, &out)
		}
	}
	if left, err := os.ReadDir(temp); err != nil || len(left) > 0 {
		t.Errorf("left in the temporary folder: %v, %v", left, err)
	}
}

func TestFalseClaimIsShownAndFails(t *testing.T) {
	var out strings.Builder
	err := harness.Run(t.Context(), func(r *harness.Runner) { (&screen{t: r, out: &out}).check("it works", false) })
	if err == nil || out.String() != "  ✗ it works\n" {
		t.Fatalf("got %v and %q", err, &out)
	}
}
