// Package stats counts a text in any script, by Unicode's rules for characters
// and words (UAX #29).
package stats

import (
	"cmp"
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rivo/uniseg"
	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

const (
	topWords     = 5
	leastLetters = 4
)

// Stats is the data part of revisor's artifact.
type Stats struct {
	// Characters are those that a reader sees: a letter with its accents is one,
	// and so is a flag. White space counts.
	Characters int `json:"characters"`
	// Words have a letter or a digit. Finding the words of a script that has no
	// spaces takes a dictionary, so each Han character and each hiragana counts
	// as one, and so does a whole run of Thai, Lao, Khmer or Burmese.
	Words int `json:"words"`
	// Sentences end at any script's full stop, question mark or exclamation
	// mark, or at a blank line. An abbreviation's dot counts too.
	Sentences int `json:"sentences"`
	// AverageWordLength is in characters, to two decimals.
	AverageWordLength float64 `json:"averageWordLength"`
	// TopWords are the five most frequent words of four or more letters, case
	// folded. Ties are in order of first use.
	TopWords []WordCount `json:"topWords"`
}

// WordCount says how often a word is used.
type WordCount struct {
	Word  string `json:"word"`
	Count int    `json:"count"`
}

// Of counts a text.
func Of(text string) Stats {
	var (
		s          = Stats{Characters: uniseg.GraphemeClusterCount(text)}
		tally      = tally{places: map[string]int{}, fold: cases.Fold()}
		length     int  // of all words
		inSentence bool // there has been a word since the last ending
		lineBreaks int  // since the last word
	)
	for segment := range segments(text) {
		if !strings.ContainsFunc(segment, isLetterOrDigit) {
			lineBreaks += strings.Count(segment, "\n")
			if lineBreaks > 1 || strings.ContainsFunc(segment, endsSentence) {
				inSentence = false
			}
			continue
		}
		if !inSentence {
			s.Sentences++
		}
		inSentence, lineBreaks = true, 0
		characters, letters := measure(segment)
		s.Words++
		length += characters
		if letters >= leastLetters {
			tally.add(segment)
		}
	}
	if s.Words > 0 {
		s.AverageWordLength = math.Round(100*float64(length)/float64(s.Words)) / 100
	}
	s.TopWords = tally.top()
	return s
}

// String returns the counts as a sentence.
func (s Stats) String() string {
	return fmt.Sprintf("The text has %s, %s and %s.",
		plural(s.Characters, "character"), plural(s.Words, "word"), plural(s.Sentences, "sentence"))
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// segments yields the words of a text and what lies between them.
func segments(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for rest, state := text, -1; rest != ""; {
			start := rest
			_, rest, state = uniseg.FirstWordInString(rest, state)
			// Unicode's rules would make a word of each letter of these scripts.
			for startsUnspaced(start) && startsUnspaced(rest) {
				_, rest, state = uniseg.FirstWordInString(rest, state)
			}
			if !yield(start[:len(start)-len(rest)]) {
				return
			}
		}
	}
}

func startsUnspaced(text string) bool {
	r, _ := utf8.DecodeRuneInString(text)
	return r > unicode.MaxLatin1 && unicode.IsLetter(r) && unicode.In(r, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar)
}

// measure counts a word's characters, and those of them that are letters.
func measure(word string) (characters, letters int) {
	for state := -1; word != ""; characters++ {
		var character string
		character, word, _, state = uniseg.FirstGraphemeClusterInString(word, state)
		if strings.ContainsFunc(character, unicode.IsLetter) {
			letters++
		}
	}
	return characters, letters
}

func isLetterOrDigit(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

func endsSentence(r rune) bool { return unicode.Is(unicode.Sentence_Terminal, r) }

// A tally counts words, and remembers the order of their first use.
type tally struct {
	counts []WordCount
	places map[string]int
	fold   cases.Caser
}

func (t *tally) add(word string) {
	// An accent may be part of its letter or follow it, and it is the same word.
	word = norm.NFC.String(t.fold.String(word))
	place, known := t.places[word]
	if !known {
		place = len(t.counts)
		t.places[word] = place
		t.counts = append(t.counts, WordCount{Word: word})
	}
	t.counts[place].Count++
}

func (t *tally) top() []WordCount {
	slices.SortStableFunc(t.counts, func(a, b WordCount) int { return cmp.Compare(b.Count, a.Count) })
	return append([]WordCount{}, t.counts[:min(len(t.counts), topWords)]...)
}
