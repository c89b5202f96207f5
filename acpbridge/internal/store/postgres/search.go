package postgres

import (
	"context"
	"hash/crc32"
	"slices"
	"strings"
	"time"

	"github.com/ambassy/ambassy/acpbridge/internal/store/listed"
)

// A search finds any part of a word, in any script. An index of each task's trigrams narrows the tasks
// down, and their words then decide. The extension pg_trgm would do the same, but a role may lack it.

// searchTimeout is for a word that most of very many tasks have. A browser waits a little longer than two of these.
const searchTimeout = 12 * time.Second

// trigramsOf returns a short hash of any three characters that follow each other in a word.
func trigramsOf(words string) []int16 {
	trigrams := []int16{}
	for word := range strings.FieldsSeq(words) {
		for runes := []rune(word); len(runes) >= 3; runes = runes[1:] {
			trigrams = append(trigrams, int16(crc32.ChecksumIEEE([]byte(string(runes[:3])))))
		}
	}
	slices.Sort(trigrams)
	return slices.Compact(trigrams)
}

// find returns the conversations, of any agent, that have every word of a search, in whichever of their tasks.
// For a search with no words it returns nil.
func (db *DB) find(ctx context.Context, search string) (found [][]byte, err error) {
	bounded, cancel := context.WithTimeout(ctx, searchTimeout)
	defer cancel()
	for _, term := range listed.Terms(search) {
		// It is planned for each term anew, since a rare one is best looked up and a common one is not.
		err = db.pool.QueryRow(bounded, `SELECT ARRAY(SELECT DISTINCT conversation FROM task_summaries
			WHERE trigrams @> $1 AND (strpos(words, $2) > 0 OR $3 AND strpos(ids, $2) > 0) AND ($4::bytea[] IS NULL OR conversation = ANY ($4)))`,
			planAnew, trigramsOf(string(term)), string(term), term.InIDs(), found).Scan(&found)
		if err != nil || len(found) == 0 {
			return [][]byte{}, explain(ctx, err)
		}
	}
	return found, nil
}
