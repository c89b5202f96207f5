package postgres

import (
	"cmp"
	"context"
	"errors"
	"math"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/jackc/pgx/v5"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/shared/taskstore"
)

const defaultEntries = 200

// Transcript returns the entries that a query chooses, and whether the conversation has a transcript. It shows what has been committed.
func (s *Store) Transcript(ctx context.Context, key domain.Key, q domain.TranscriptQuery) (t domain.Transcript, found bool, err error) {
	conversation := s.key(key.Owner, key.ContextID)
	// The version is read first, so whatever changes during this call is after it.
	err = s.db.one(ctx, "SELECT version, dropped, cost FROM transcripts WHERE conversation = $1", []any{conversation}, &t.Version, &t.Dropped, asJSON{&t.Cost})
	if errors.Is(err, taskstore.ErrNotFound) {
		return t, false, nil
	} else if err != nil {
		return t, false, err
	}

	from := "FROM entries WHERE conversation = @conversation"
	if q.TaskID != "" {
		from += " AND task_id = @task"
	}
	if len(q.Kinds) > 0 {
		from += " AND kind = ANY (@kinds)"
	}
	where, order, place := window(q)
	args := pgx.NamedArgs{
		"conversation": conversation, "task": idArg(a2a.TaskID(q.TaskID)), "kinds": q.Kinds,
		"place": place, "limit": cmp.Or(q.Limit, defaultEntries), "bytes": maxPageBytes,
	}
	t.Entries, err = collect(ctx, s.db, `SELECT seq, version, body FROM (
			SELECT *, sum(octet_length(body)) OVER (ORDER BY `+order+`) - octet_length(body) AS before
			FROM (SELECT seq, version, body `+from+` AND `+where+` ORDER BY `+order+` LIMIT @limit) nearest) sized
		WHERE before < @bytes ORDER BY seq`, []any{args}, scanEntry)
	if err != nil || len(t.Entries) == 0 {
		return t, true, err
	}

	if q.Since != 0 {
		t.Version = q.Since
		for _, entry := range t.Entries {
			t.Version = max(t.Version, entry.Version)
		}
		args["place"] = t.Version
		return t, true, s.db.one(ctx, "SELECT count(*) "+from+" AND "+where, []any{args}, &t.Later)
	}
	args["first"], args["last"] = t.Entries[0].Seq, t.Entries[len(t.Entries)-1].Seq
	return t, true, s.db.one(ctx, "SELECT count(*) FILTER (WHERE seq < @first), count(*) FILTER (WHERE seq > @last) "+from, []any{args}, &t.Earlier, &t.Later)
}

// window is the condition and the order of a query's entries, nearest first, with the value of @place.
func window(q domain.TranscriptQuery) (where, order string, place int64) {
	switch {
	case q.Since != 0:
		return "version > @place", "version", q.Since
	case q.Seq != 0:
		return "seq = @place", "seq", q.Seq
	case q.First || q.After != 0:
		return "seq > @place", "seq", cmp.Or(q.After, math.MinInt64)
	}
	return "seq < @place", "seq DESC", cmp.Or(q.Before, math.MaxInt64)
}

func scanEntry(row pgx.CollectableRow, entry *domain.Entry) error {
	return row.Scan(&entry.Seq, &entry.Version, asJSON{entry})
}

// OpenEntriesIn returns the open entries of a conversation that this replica holds.
func (s *Store) OpenEntriesIn(ctx context.Context, key domain.Key) ([]domain.Entry, error) {
	return collect(ctx, s.db, "SELECT seq, version, body FROM entries WHERE conversation = $1 AND open ORDER BY seq", []any{s.key(key.Owner, key.ContextID)}, scanEntry)
}

// Untranscribed returns a conversation's tasks from before transcripts that have no entries yet, the oldest first.
func (s *Store) Untranscribed(ctx context.Context, key domain.Key) ([]a2a.TaskID, error) {
	return collect(ctx, s.db, "SELECT id FROM tasks WHERE conversation = $1 AND untranscribed ORDER BY arrival", []any{s.key(key.Owner, key.ContextID)},
		func(row pgx.CollectableRow, id *a2a.TaskID) error { return row.Scan(id) })
}
