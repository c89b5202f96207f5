package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"sync"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/shared/parts"
	"github.com/ambassy/ambassy/shared/taskstore"
)

// entryBytes is roughly what an entry takes beside its body, in columns and indexes.
const entryBytes = 120

// SaveTranscriptSoon makes a write with the next commit. A context that has no task takes none.
func (s *Store) SaveTranscriptSoon(write domain.TranscriptWrite) {
	_ = s.writer.add(transcriptOp(write)) // a closed store has no use for Done
}

// SaveTranscriptWithTask makes a write in the transaction that creates the task, or not at all.
func (s *Store) SaveTranscriptWithTask(id a2a.TaskID, write domain.TranscriptWrite) {
	s.withTask.Store(id, transcriptOp(write))
}

// withTranscript extends the operation that creates a task by what waits for it.
func (s *Store) withTranscript(id a2a.TaskID, create *op) *op {
	waiting, ok := s.withTask.LoadAndDelete(id)
	if !ok {
		return create
	}
	write, run := waiting.(*op), create.run
	create.settle = write.settle
	create.run = func(tx *pool) error {
		if err := run(tx); err != nil {
			return err
		}
		return write.run(tx)
	}
	return create
}

func transcriptOp(write domain.TranscriptWrite) *op {
	take := sync.OnceValue(write.Take)
	var seqs []int64
	return &op{
		about:  &write.Key,
		settle: func(err error) { write.Done(seqs, err) },
		run: func(tx *pool) error {
			change := take()
			seqs = make([]int64, len(change.Entries))
			return changeTranscript(tx, write.Key, func(t *header) (err error) {
				if err := t.spend(change.Spent); err != nil {
					return err
				}
				for i, entry := range change.Entries {
					if seqs[i] = entry.Seq; entry.Seq != 0 {
						err = t.replace(tx, entry)
					} else {
						t.lastSeq++
						seqs[i], err = t.lastSeq, t.insert(tx, t.lastSeq, entry)
					}
					if err != nil {
						return err
					}
				}
				return nil
			})
		},
	}
}

// header is a row of the table transcripts.
type header struct {
	id, lastSeq, version, bytes, dropped int64
	cost                                 string // a [domain.Budget] in JSON, which most writes leave as it is
}

func (t *header) spend(more domain.Budget) error {
	if more == (domain.Budget{}) {
		return nil
	}
	var cost domain.Budget
	if err := parts.Unmarshal([]byte(t.cost), &cost); err != nil {
		return err
	}
	sum, err := parts.Marshal(cost.Plus(more))
	t.cost = string(sum)
	return err
}

// changeTranscript runs change on a context's transcript, which it makes if need be, and keeps that within its bound.
func changeTranscript(tx *pool, key domain.Key, change func(*header) error) error {
	var t header
	into := []any{&t.id, &t.lastSeq, &t.version, &t.bytes, &t.dropped, &t.cost}
	err := tx.one(context.Background(), "SELECT id, last_seq, version, bytes, dropped, cost FROM transcripts WHERE owner = ? AND context_id = ?",
		[]any{key.Owner, key.ContextID}, into...)
	if errors.Is(err, taskstore.ErrNotFound) {
		// Versions start at the time, so that they grow even over a prune.
		err = tx.one(context.Background(), `INSERT INTO transcripts (owner, context_id, last_seq, version, bytes, dropped, cost)
			SELECT ?1, ?2, 0, ?3, 0, 0, coalesce((SELECT budget FROM conversations WHERE owner = ?1 AND context_id = ?2), '{}')
			WHERE EXISTS (SELECT 1 FROM tasks WHERE owner = ?1 AND context_id = ?2)
			RETURNING id, last_seq, version, bytes, dropped, cost`, []any{key.Owner, key.ContextID, time.Now().UnixMicro()}, into...)
	}
	if errors.Is(err, taskstore.ErrNotFound) { // nothing would ever prune it
		return nil
	}
	if err == nil {
		err = change(&t)
	}
	if err == nil && t.bytes > domain.MaxTranscriptBytes {
		err = t.trim(tx)
	}
	if err == nil {
		_, err = tx.exec("UPDATE transcripts SET last_seq = ?, version = ?, bytes = ?, dropped = ?, cost = ? WHERE id = ?",
			t.lastSeq, t.version, t.bytes, t.dropped, t.cost, t.id)
	}
	return err
}

func (t *header) insert(tx *pool, seq int64, entry domain.Entry) error {
	body, err := bodyOf(entry)
	if err != nil {
		return err
	}
	t.version, t.bytes = t.version+1, t.bytes+int64(len(body))+entryBytes
	_, err = tx.exec("INSERT INTO entries (transcript, seq, version, open, kind, task_id, body) VALUES (?, ?, ?, ?, ?, ?, ?)",
		t.id, seq, t.version, entry.Open, string(entry.Kind), entry.TaskID, body)
	return err
}

// replace leaves alone an entry that has been dropped.
func (t *header) replace(tx *pool, entry domain.Entry) error {
	body, err := bodyOf(entry)
	if err != nil {
		return err
	}
	var row, before int64
	err = tx.one(context.Background(), "SELECT rowid, octet_length(body) FROM entries WHERE transcript = ? AND seq = ?", []any{t.id, entry.Seq}, &row, &before)
	if errors.Is(err, taskstore.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	t.version, t.bytes = t.version+1, t.bytes+int64(len(body))-before
	_, err = tx.exec("UPDATE entries SET version = ?, open = ?, body = ? WHERE rowid = ?", t.version, entry.Open, body, row)
	return err
}

func bodyOf(entry domain.Entry) (string, error) {
	entry.Seq = 0 // the column has it
	body, err := parts.Marshal(entry)
	return string(body), err
}

// trim drops the oldest entries, and those that tell of the work before those that tell what was said. It
// makes an eighth of the bound free, so that it is seldom needed.
func (t *header) trim(tx *pool) error {
	const goal = domain.MaxTranscriptBytes / 8 * 7
	for _, which := range []string{"kind IN ('thought', 'plan', 'tool', 'permission', 'notice')", "true"} {
		if t.bytes <= goal {
			break
		}
		var last int64
		err := tx.each(context.Background(), "SELECT seq, octet_length(body) FROM entries WHERE transcript = ? AND "+which+" ORDER BY seq", []any{t.id}, func(rows *sql.Rows) error {
			var size int64
			if err := rows.Scan(&last, &size); err != nil {
				return err
			}
			if t.bytes, t.dropped = t.bytes-size-entryBytes, t.dropped+1; t.bytes <= goal {
				return errEnough
			}
			return nil
		})
		if err == nil {
			_, err = tx.exec("DELETE FROM entries WHERE transcript = ? AND seq <= ? AND "+which, t.id, last)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// OpenEntries returns the entries that are open, by conversation.
func (s *Store) OpenEntries(ctx context.Context) (map[domain.Key][]domain.Entry, error) {
	open := map[domain.Key][]domain.Entry{}
	return open, s.reader.each(ctx, `SELECT t.owner, t.context_id, e.seq, e.version, e.body
		FROM entries e INDEXED BY open_entries CROSS JOIN transcripts t ON t.id = e.transcript WHERE e.open`, nil, func(rows *sql.Rows) error {
		var key domain.Key
		entry, _, err := scanEntry(rows, &key.Owner, &key.ContextID)
		open[key] = append(open[key], entry)
		return err
	})
}
