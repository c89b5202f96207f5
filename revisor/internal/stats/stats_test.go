package stats

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestOf(t *testing.T) {
	type top = []WordCount
	for _, c := range []struct {
		name, text string
		want       Stats
	}{
		{"English", "The tide comes in. The TIDE goes out!", Stats{37, 8, 2, 3.5, top{{"tide", 2}, {"comes", 1}, {"goes", 1}}}},
		{"no words", "… 👍 ?!", Stats{6, 0, 0, 0, top{}}},
		{"no full stop", "hi", Stats{2, 1, 1, 2, top{}}},
		{"five at most, ties by first use", "ffff eeee dddd cccc bbbb aaaa aaaa",
			Stats{34, 7, 1, 4, top{{"aaaa", 2}, {"ffff", 1}, {"eeee", 1}, {"dddd", 1}, {"cccc", 1}}}},
		{"digits and apostrophes are no letters", "It's 3.1415, don't 2026", Stats{23, 4, 1, 4.75, top{{"don't", 1}}}},
		{"a wrapped line goes on, a blank one ends", "a\r\nb\n \nc?!... d", Stats{14, 4, 3, 1, top{}}},
		{"an accent composed or not", "café CAFE\u0301", Stats{9, 2, 1, 4, top{{"café", 2}}}},
		{"folding is more than lower case", "Straße STRASSE", Stats{14, 2, 1, 6.5, top{{"strasse", 2}}}},
		{"Greek final sigma", "λόγος ΛΌΓΟΣ", Stats{11, 2, 1, 5, top{{"λόγοσ", 2}}}},
		{"Cyrillic", "Привет, мир! ПРИВЕТ.", Stats{20, 3, 2, 5, top{{"привет", 2}}}},
		{"Arabic", "مرحبا بك؟ مرحبا", Stats{15, 3, 2, 4, top{{"مرحبا", 2}}}},
		{"Devanagari", "यह कमल है। यह घर है।", Stats{18, 6, 2, 1.83, top{}}},
		{"Chinese", "你好。世界！", Stats{6, 4, 2, 1, top{}}},
		{"Korean", "안녕하세요 세계.", Stats{9, 2, 1, 3.5, top{{"안녕하세요", 1}}}},
		{"Thai", "ภาษาไทย งาม", Stats{11, 2, 1, 5, top{{"ภาษาไทย", 1}}}},
		{"a family and a flag are a character each", "👨‍👩‍👧🇳🇴", Stats{2, 0, 0, 0, top{}}},
	} {
		if diff := cmp.Diff(c.want, Of(c.text)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", c.name, diff)
		}
	}
}

func TestSentenceForPeople(t *testing.T) {
	if got, want := Of("Go on").String(), "The text has 5 characters, 2 words and 1 sentence."; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// Every row should count at a like speed, the awkward ones included.
func BenchmarkOf(b *testing.B) {
	for name, unit := range map[string]string{"prose": "The tide comes in. ", "marks": "\u0301", "dots": ". ", "flags": "🇳", "thai": "ภา"} {
		b.Run(name, func(b *testing.B) {
			text := "a." + strings.Repeat(unit, 1<<20/len(unit))
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				Of(text)
			}
		})
	}
}
