package main

import (
	"os"
	"strings"
	"testing"

	"github.com/ambassy/ambassy/e2e/internal/show"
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
	if err := (&show.Screen{Out: &out, Keyboard: strings.NewReader("\n")}).Run(t.Context(), play); err != nil {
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
