package answer

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// A2A gives a message no "append", so only the text shows whether the next one
// continues it, repeats it or is something new. In doubt, both are kept.

// An utterance is one thing that the agent said, put together from its chunks.
type utterance struct {
	chunks []piece
	text   string
}

// utterances groups pieces, and drops what is said again.
func utterances(pieces []piece) (all []utterance) {
	tokens, growsFrom := false, len(pieces)-1
	for i := 1; i < len(pieces); i++ {
		tokens = tokens || midSentence(pieces[i-1].text, pieces[i].text)
	}
	for growsFrom > 0 && isPhrase(pieces[len(pieces)-1].text) && extends(pieces[growsFrom-1].text, pieces[growsFrom].text) {
		growsFrom--
	}
	for start, i := 0, 1; start < len(pieces); i++ {
		if i < len(pieces) && continues(pieces[start:i], pieces[i], tokens && (i != growsFrom || i == len(pieces)-1)) {
			continue
		}
		next := utterance{chunks: pieces[start:i], text: join(pieces[start:i])}
		growing := keepsGrowing(pieces, start-2) || keepsGrowing(pieces, start-1)
		if start = i; len(all) > 0 {
			previous := &all[len(all)-1]
			if previous.text = withoutRepeat(previous.text, next.text, growing); previous.text == "" && len(otherOf(previous.chunks)) == 0 {
				all = all[:len(all)-1]
			}
		}
		all = append(all, next)
	}
	return all
}

// keepsGrowing reports whether three pieces, from the one at first, each extend the one before.
func keepsGrowing(pieces []piece, first int) bool {
	return first >= 0 && first+2 < len(pieces) &&
		extends(pieces[first].text, pieces[first+1].text) && extends(pieces[first+1].text, pieces[first+2].text)
}

// continues reports whether next is a further chunk of run. tokens says that the
// agent cuts its text anywhere, also inside a word.
func continues(run []piece, next piece, tokens bool) bool {
	last := run[len(run)-1]
	switch {
	case last.draft || last.id != "" && last.id == next.id:
		return true
	case next.draft || run[0].draft: // a run of drafts ends with the whole
		return false
	case len(run) == 1 && trailsOff(last.text) && !strings.HasPrefix(next.text, " "):
		return false
	case midSentence(last.text, next.text):
		return true
	default:
		return tokens && !next.final
	}
}

// join makes one text of chunks. Each may be only what is new, or all so far.
// The last may be the whole once more.
func join(run []piece) string {
	n := len(run)
	last := run[n-1].text
	if n == 1 || cumulative(run) {
		return last
	}
	before := concat(run[:n-1])
	said, again := strings.TrimSpace(before), strings.TrimSpace(last)
	switch {
	case again == "" || said == "":
		return before + last
	case run[n-2].draft && !run[n-1].draft && (strings.HasPrefix(again, said) || strings.HasSuffix(again, strings.TrimSpace(run[n-2].text))):
		return last
	case n > 2 && len(again) > len(run[n-2].text) && strings.HasPrefix(again, said):
		return last
	case n > 2 && len(again) > len(run[n-2].text) && strings.HasSuffix(said, again) && isPhrase(again):
		return before
	}
	return before + last
}

func cumulative(run []piece) bool {
	for i := 1; i < len(run); i++ {
		if !strings.HasPrefix(run[i].text, run[i-1].text) {
			return false
		}
	}
	first, last := run[0].text, run[len(run)-1].text
	return extends(first, last) && (isPhrase(last) || !splitsWord(last, len(first))) ||
		len(run) > 2 && len(first) < len(run[1].text) && len(run[1].text) < len(last) ||
		first == last && isRepeatable(first) && (len(run) == 2 || readsAsProgress(first))
}

// withoutRepeat returns what of an utterance the next one does not say again.
// Unless the text keeps growing, "Nobody" does not repeat "No".
func withoutRepeat(text, next string, growing bool) string {
	said, again := strings.TrimSpace(text), strings.TrimSpace(next)
	switch {
	case isLine(text) && isLine(next): // the agent sends its text line by line
	case extends(said, again) && (growing || !splitsWord(again, len(said))), said == again && isRepeatable(said):
		return ""
	case endsWithSentence(said, again):
		return strings.TrimSpace(strings.TrimSuffix(said, again))
	}
	return text
}

// extends reports whether longer starts with text, and not by chance.
func extends(text, longer string) bool {
	return len(longer) > len(text) && strings.HasPrefix(longer, text) && utf8.RuneCountInString(strings.TrimSpace(text)) > 1
}

// splitsWord reports whether a place in a text is inside a word or a number.
func splitsWord(text string, at int) bool {
	before, _ := utf8.DecodeLastRuneInString(text[:at])
	after, _ := utf8.DecodeRuneInString(text[at:])
	return inWord(before) && inWord(after) && !midSentence(text[:at], text[at:])
}

func inWord(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

// endsWithSentence reports whether a text ends with a phrase that stands by itself,
// as "set sail" does not in "do not set sail".
func endsWithSentence(text, phrase string) bool {
	before, found := strings.CutSuffix(text, phrase)
	return found && isPhrase(phrase) && !leadsOn(before)
}

// leadsOn reports whether a text stops between two words of a sentence.
func leadsOn(text string) bool {
	words, spaced := strings.CutSuffix(text, " ")
	end, _ := utf8.DecodeLastRuneInString(words)
	return spaced && (inWord(end) || end == ',')
}

// isRepeatable reports whether two equal texts in a row are a repeat, which "ha" and "ha" are not.
func isRepeatable(text string) bool {
	return text == strings.TrimSpace(text) && (isPhrase(text) || utf8.RuneCountInString(text) > 5)
}

func isLine(text string) bool { return text != "" && strings.Index(text, "\n") == len(text)-1 }

func isPhrase(text string) bool { return strings.Contains(strings.TrimSpace(text), " ") }

// midSentence reports whether two texts meet where no whole message would end or begin.
func midSentence(a, b string) bool {
	end, _ := utf8.DecodeLastRuneInString(a)
	return end == ' ' || strings.HasPrefix(b, " ") || unicode.In(end, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai)
}

func spaceBetween(a, b string) bool {
	end, _ := utf8.DecodeLastRuneInString(a)
	start, _ := utf8.DecodeRuneInString(b)
	return unicode.IsSpace(end) || unicode.IsSpace(start)
}

func concat(pieces []piece) string {
	var text strings.Builder
	for _, p := range pieces {
		text.WriteString(p.text)
	}
	return text.String()
}

// otherOf returns the data and files, less those of drafts that the whole has too.
func otherOf(run []piece) (other []*a2a.Part) {
	if last := run[len(run)-1]; run[0].draft && !last.draft && len(last.other) > 0 {
		return slices.Clone(last.other)
	}
	for _, p := range run {
		other = append(other, p.other...)
	}
	return other
}

// lines puts utterances under each other.
func lines(all []utterance) (text string, other []*a2a.Part) {
	var joined strings.Builder
	for _, u := range all {
		if joined.Len() > 0 && u.text != "" && !spaceBetween(joined.String(), u.text) {
			joined.WriteByte('\n')
		}
		joined.WriteString(u.text)
		other = append(other, otherOf(u.chunks)...)
	}
	return joined.String(), other
}
