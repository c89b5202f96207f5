package cli

import (
	"bufio"
	"strings"
	"testing"
)

func TestNoLineOfTheAgentsWrapsToTheMargin(t *testing.T) {
	var printed strings.Builder
	out := bufio.NewWriter(&printed)
	newTextTranscript(out, 22).block("output", "some words that wrap\n\n\t漢字漢字漢字\n0123456789012")
	_ = out.Flush()
	const want = `   output | some
          | words
          | that wrap
          |
          |
          | 漢字漢字漢
          | 字
          | 0123456789
          | 012
`
	if printed.String() != want {
		t.Errorf("got:\n%swant:\n%s", &printed, want)
	}
}
