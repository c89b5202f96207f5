package sqlite

import (
	"context"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/ambassy/ambassy/acpbridge/internal/store/listed"
)

// A search finds any part of a word, in any script. So the index has a token for each place in a word:
// the three characters from there on, or the one or two at its end. Three or more characters are then
// a phrase of tokens, and fewer are the start of one. FTS5's own trigram tokenizer cannot find the
// latter, and most Chinese words have two.

const tokenRunes = 3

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

// indexed returns what the index is given for some [listed.Words].
func indexed(words string) string {
	var tokens []string
	for word := range strings.FieldsSeq(words) {
		tokens = append(tokens, tokensOf(word)...)
	}
	return strings.Join(tokens, " ")
}

// queryFor returns a term in the language of FTS5.
func queryFor(term listed.Term) string {
	tokens := tokensOf(string(term))
	query := `"` + tokens[0] + `"*`
	if len(tokens) >= tokenRunes {
		query = `"` + strings.Join(tokens[:len(tokens)-tokenRunes+1], " ") + `"`
	}
	if !term.InIDs() {
		query = "words: " + query
	}
	return query
}

const findTerm = `SELECT json_group_array(DISTINCT rowid >> 32) FROM search
	WHERE search MATCH ?1 AND (?2 = '' OR rowid >> 32 IN (SELECT value FROM json_each(?2)))`

// find returns the ids of the summaries that have every word of a search, in whichever of their
// tasks, as a JSON array. For a search with no words it returns "".
func (s *Store) find(ctx context.Context, search string) (ids string, err error) {
	for _, term := range listed.Terms(search) {
		if err = s.reader.one(ctx, findTerm, []any{queryFor(term), ids}, &ids); err != nil || ids == "[]" {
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
