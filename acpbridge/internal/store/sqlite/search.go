package sqlite

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/ambassy/ambassy/shared/safetext"
)

// A search finds any part of a word, in any script. So the index has a token for each place in a word:
// the three characters from there on, or the one or two at its end. Three or more characters are then
// a phrase of tokens, and fewer are the start of one. FTS5's own trigram tokenizer cannot find the
// latter, and most Chinese words have two.

const (
	tokenRunes = 3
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
func foldedWords(text string) []string {
	var folded strings.Builder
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
	return strings.Fields(folded.String())
}

// tokensOf returns a word's tokens. An ASCII sign becomes its full-width twin, which folded text
// never has, and which FTS5 takes for a letter. So none splits a token, and none is syntax in a query.
func tokensOf(word string) []string {
	runes := []rune(word)
	for i, r := range runes {
		if r < utf8.RuneSelf && !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			runes[i] += '！' - '!'
		}
	}
	tokens := make([]string, len(runes))
	for i := range runes {
		tokens[i] = string(runes[i:min(i+tokenRunes, len(runes))])
	}
	return tokens
}

// indexed returns what the index is given for a text.
func indexed(text string) string {
	seen := map[string]bool{}
	distinct := strings.Join(slices.DeleteFunc(foldedWords(text), func(word string) bool {
		repeated := seen[word]
		seen[word] = true
		return repeated
	}), " ")
	if len(distinct) > maxIndexedBytes {
		distinct = safetext.Head(distinct, maxIndexedBytes/2) + " " + safetext.Tail(distinct, maxIndexedBytes/2)
	}
	var tokens []string
	for word := range strings.FieldsSeq(distinct) {
		tokens = append(tokens, tokensOf(word)...)
	}
	return strings.Join(tokens, " ")
}

// searchTerms returns an FTS5 query for each word of a search. The longest comes first, as likely to be the rarest.
func searchTerms(search string) (terms []string) {
	words := foldedWords(search)
	// Signs that stand alone are looked for only if there is nothing else.
	if meant := slices.DeleteFunc(slices.Clone(words), func(word string) bool { return strings.Trim(word, surrounding) == "" }); len(meant) > 0 {
		words = meant
	}
	for _, word := range words {
		tokens := tokensOf(cmp.Or(strings.Trim(word, surrounding), word))
		term := `"` + tokens[0] + `"*`
		if len(tokens) >= tokenRunes {
			term = `"` + strings.Join(tokens[:len(tokens)-tokenRunes+1], " ") + `"`
		}
		if len(tokens) < minIDRunes {
			term = "words: " + term
		}
		terms = append(terms, term)
	}
	slices.SortFunc(terms, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	return slices.Compact(terms)
}

const findTerm = `SELECT json_group_array(DISTINCT rowid >> 32) FROM search
	WHERE search MATCH ?1 AND (?2 = '' OR rowid >> 32 IN (SELECT value FROM json_each(?2)))`

// find returns the ids of the summaries that have every word of a search, in whichever of their
// tasks, as a JSON array. For a search with no words it returns "".
func (s *Store) find(ctx context.Context, search string) (ids string, err error) {
	for _, term := range searchTerms(search) {
		if err = s.reader.one(ctx, findTerm, []any{term, ids}, &ids); err != nil || ids == "[]" {
			break
		}
	}
	return ids, err
}

// shrinkSearch frees what the index still holds of deleted tasks. FTS5 merges only
// the parts of which a tenth is deleted, and here in steps that hold up no turn.
func (s *Store) shrinkSearch(ctx context.Context) error {
	for merged := true; merged && ctx.Err() == nil; {
		if err := s.writer.do(&op{urgent: always, run: func(tx *pool) error {
			var before, after int64
			if err := tx.one(context.Background(), "SELECT total_changes()", nil, &before); err != nil {
				return err
			}
			if _, err := tx.exec("INSERT INTO search (search, rank) VALUES ('merge', 64)"); err != nil {
				return err
			}
			err := tx.one(context.Background(), "SELECT total_changes()", nil, &after)
			merged = after-before > 1 // which is how FTS5 says that it found work
			return err
		}}); err != nil {
			return err
		}
	}
	return nil
}
