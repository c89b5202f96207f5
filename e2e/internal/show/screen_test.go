package show

import (
	"strings"
	"testing"
)

func TestFalseClaimIsShownAndFails(t *testing.T) {
	var out strings.Builder
	err := (&Screen{Out: &out}).Run(t.Context(), func(s *Screen) {
		s.Play(func() { s.Check("it works", false) }, func() { s.Note("the next scene") })
	})
	if err == nil || out.String() != "  ✗ it works\n" {
		t.Fatalf("got %v and %q", err, &out)
	}
}
