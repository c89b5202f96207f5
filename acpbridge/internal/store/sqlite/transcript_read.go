package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/shared/taskstore"
)

const (
	defaultEntries = 200

	// fromEntries finds those of transcript ?1 that are of task ?2, and of a kind in the JSON array ?3. Either may be NULL.
	// Without them a count needs only the index.
	fromEntries = `FROM entries WHERE transcript = ?1 AND (?2 IS NULL OR task_id = ?2) AND (?3 IS NULL OR kind IN (SELECT value FROM json_each(?3)))`
)

// Transcript returns the entries that a query chooses, and whether the conversation has a transcript.
// It shows what has been committed, and causes no commit.
func (s *Store) Transcript(ctx context.Context, key domain.Key, q domain.TranscriptQuery) (t domain.Transcript, found bool, err error) {
	// The version is read first, so whatever changes during this call is after it.
	var id int64
	err = s.reader.one(ctx, "SELECT id, version, dropped, cost FROM transcripts WHERE owner = ? AND context_id = ?",
		[]any{key.Owner, key.ContextID}, &id, &t.Version, &t.Dropped, asJSON{&t.Cost})
	if errors.Is(err, taskstore.ErrNotFound) {
		return t, false, nil
	} else if err != nil {
		return t, false, err
	}

	filter := []any{id, sql.NullString{String: q.TaskID, Valid: q.TaskID != ""}, nil}
	if len(q.Kinds) > 0 {
		filter[2] = asJSON{q.Kinds}
	}
	where, place := window(q)
	size := 0
	err = s.reader.each(ctx, "SELECT seq, version, body "+fromEntries+" AND "+where, append(filter, place), func(rows *sql.Rows) error {
		entry, length, err := scanEntry(rows)
		t.Entries = append(t.Entries, entry)
		if size += length; err == nil && (size >= maxPageBytes || len(t.Entries) >= cmp.Or(q.Limit, defaultEntries)) {
			return errEnough
		}
		return err
	})
	if err != nil || len(t.Entries) == 0 {
		return t, true, err
	}

	count := func(where string, place int64, n *int) error {
		return s.reader.one(ctx, "SELECT count(*) "+fromEntries+" AND "+where, append(filter, place), n)
	}
	if q.Since != 0 {
		t.Version = t.Entries[len(t.Entries)-1].Version
	}
	slices.SortFunc(t.Entries, func(a, b domain.Entry) int { return cmp.Compare(a.Seq, b.Seq) })
	if q.Since != 0 {
		return t, true, count("version > ?4", t.Version, &t.Later)
	}
	return t, true, errors.Join(count("seq < ?4", t.Entries[0].Seq, &t.Earlier), count("seq > ?4", t.Entries[len(t.Entries)-1].Seq, &t.Later))
}

// window is the condition and the order of a query's entries, nearest first, with the value of ?4.
func window(q domain.TranscriptQuery) (where string, place int64) {
	switch {
	case q.Since != 0:
		return "version > ?4 ORDER BY version", q.Since
	case q.Seq != 0:
		return "seq = ?4", q.Seq
	case q.First || q.After != 0:
		return "seq > ?4 ORDER BY seq", cmp.Or(q.After, math.MinInt64)
	}
	return "seq < ?4 ORDER BY seq DESC", cmp.Or(q.Before, math.MaxInt64)
}

// scanEntry reads a row that ends with seq, version and body. It also returns the body's size.
func scanEntry(rows *sql.Rows, leading ...any) (entry domain.Entry, size int, err error) {
	var body sql.RawBytes
	if err := rows.Scan(append(leading, &entry.Seq, &entry.Version, &body)...); err != nil {
		return entry, 0, err
	}
	if err := json.Unmarshal(body, &entry); err != nil {
		return entry, 0, fmt.Errorf("decode entry %d of a transcript: %w", entry.Seq, err)
	}
	return entry, len(body), nil
}
