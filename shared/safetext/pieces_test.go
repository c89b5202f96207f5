package safetext_test

import (
	"testing"

	"github.com/ambassy/ambassy/shared/safetext"
)

func TestMaskCodeHidesKeysAndLeavesFields(t *testing.T) {
	masker := safetext.NewMasker("plum-tree").With(`a"<b>`)
	const code, want = `f(token=next(), "plum-tree", "a\"<b>", "sk-0123456789abcdefgh")`, `f(token=next(), "***", "***", "***")`
	if got := masker.MaskCode(code); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestUnfinishedFindsTheLongestStartOfASecret(t *testing.T) {
	masker := safetext.NewMasker("plum-tree", "um-trees")
	for text, want := range map[string]int{"": 0, "a plu": 0, "a plum": 4, "a plum-tre": 8, "a plum-tree": 7, "a plum-trees": 0, "plum pie": 0} {
		if got := masker.Unfinished(text); got != want {
			t.Errorf("%q: got %d, want %d", text, got, want)
		}
	}
}
