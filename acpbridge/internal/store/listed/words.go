package listed

import (
	"cmp"
	"iter"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/google/uuid"
	"golang.org/x/text/unicode/norm"

	"github.com/ambassy/ambassy/shared/safetext"
)

const (
	// maxIndexedBytes bounds the distinct words of a task's prompts, and those of its answer. Of more, the middle is left out.
	maxIndexedBytes = 128 << 10
	// minIDRunes keeps short words, such as "add" or "42", from being found in random ids.
	minIDRunes = 4
	// surrounding is what people put around a word without meaning it to be found.
	surrounding = "\"'`«»()[],.;:!?。、「」،؟"
)

// alike has the letters that people type for one another, and that Unicode does not decompose.
var alike = map[rune]string{
	'ß': "ss", 'æ': "ae", 'œ': "oe", 'ø': "o", 'ł': "l", 'đ': "d", 'ı': "i", 'ς': "σ",
	'‘': "'", '’': "'", '“': `"`, '”': `"`, '„': `"`, '‐': "-", '–': "-", '—': "--",
	'ـ': "", 'ٱ': "ا", 'ى': "ي", 'ی': "ي", 'ة': "ه", 'ک': "ك",
}

// foldedWords splits text at white space, and takes away case, accents and whatever is invisible.
func foldedWords(text string) iter.Seq[string] {
	var folded strings.Builder
	folded.Grow(len(text))
	for _, r := range norm.NFKD.String(text) {
		switch r = unicode.ToLower(r); {
		case unicode.IsControl(r):
			folded.WriteByte(' ')
		case r < utf8.RuneSelf:
			folded.WriteRune(r)
		case unicode.In(r, unicode.Mn, unicode.Cf):
		default:
			if plain, ok := alike[r]; ok {
				folded.WriteString(plain)
			} else {
				folded.WriteRune(r)
			}
		}
	}
	return strings.FieldsSeq(folded.String())
}

// Words returns what a search can find of some texts: their distinct words, folded, with spaces between them.
func Words(texts ...string) string {
	seen := map[string]bool{}
	var distinct []string
	for _, text := range texts {
		for word := range foldedWords(text) {
			if !seen[word] {
				seen[word], distinct = true, append(distinct, withoutMiddle(word))
			}
		}
	}
	return withoutMiddle(strings.Join(distinct, " "))
}

func withoutMiddle(text string) string {
	if len(text) <= maxIndexedBytes {
		return text
	}
	return safetext.Head(text, maxIndexedBytes/2) + " " + safetext.Tail(text, maxIndexedBytes/2)
}

// Names returns the [Words] by which a conversation is found apart from its tasks.
func Names(repo, contextID string, mask func(string) string) (words, ids string) {
	if uuid.Validate(contextID) == nil {
		return Words(mask(repo)), Words(mask(contextID))
	}
	return Words(mask(repo + " " + contextID)), "" // a name that somebody chose
}

// A Term is a word of a search. It may be any part of a word of the conversation's.
type Term string

// InIDs reports whether the term is also looked for in ids.
func (t Term) InIDs() bool { return utf8.RuneCountInString(string(t)) >= minIDRunes }

// Terms returns those of a search. The longest comes first, as likely to be the rarest.
func Terms(search string) (terms []Term) {
	words := slices.Collect(foldedWords(search))
	// Signs that stand alone are looked for only if there is nothing else.
	if meant := slices.DeleteFunc(slices.Clone(words), func(word string) bool { return strings.Trim(word, surrounding) == "" }); len(meant) > 0 {
		words = meant
	}
	for _, word := range words {
		terms = append(terms, Term(cmp.Or(strings.Trim(word, surrounding), word)))
	}
	slices.SortFunc(terms, func(a, b Term) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	return slices.Compact(terms)
}
