package translate

import (
	"strings"
	"testing"
)

const lentToken = "sk-lent-0123456789abcdef"

func TestATokenIsMaskedWhereverChunksAreCut(t *testing.T) {
	tokens := []string{lentToken}
	for _, text := range []string{"a " + lentToken + lentToken + " b", "sk-" + lentToken, "tasks sk-lent-0 sk-lent"} {
		for i := range len(text) {
			for j := i; j < len(text); j++ {
				var m chunkMask
				got := m.next(text[:i], tokens) + m.next(text[i:j], tokens) + m.next(text[j:], tokens) + m.rest()
				want := strings.ReplaceAll(text, lentToken, "***")
				bare := strings.NewReplacer("sk-***", "***", "sk***", "***", "s***", "***")
				if bare.Replace(bare.Replace(got)) != bare.Replace(want) {
					t.Fatalf("%q cut at %d and %d gives %q", text, i, j, got)
				}
			}
		}
	}
}

func TestOnlyALongStartOfATokenIsHeldBack(t *testing.T) {
	tokens := []string{lentToken}
	var m chunkMask
	if got := m.next("the files", tokens); got != "the files" {
		t.Errorf("sent %q", got)
	}
	if got := m.next(" "+lentToken[:20], tokens) + m.rest(); got != " ***" {
		t.Errorf("a token that was cut off gives %q", got)
	}
}
