package postgres

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/jackc/pgx/v5"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/shared/parts"
)

// entryBytes is roughly what an entry takes beside its body, in columns and indexes.
const entryBytes = 120

// SaveTranscriptSoon makes a write with the next commit. A context that has no task takes none, nor one that this replica does not hold.
func (s *Store) SaveTranscriptSoon(write domain.TranscriptWrite) {
	if held, err := s.db.leaseOf(s.key(write.Key.Owner, write.Key.ContextID)); err == nil {
		_ = held.writer.add(transcriptOp(held, write)) // a lost lease has no use for Done
	}
}

// SaveTranscriptWithTask makes a write in the transaction that creates the task, or not at all.
func (s *Store) SaveTranscriptWithTask(id a2a.TaskID, write domain.TranscriptWrite) {
	s.withTask.Store(id, write)
}

// withTranscript extends the operation that creates a task by what waits for it.
func (s *Store) withTranscript(id a2a.TaskID, create *op) *op {
	waiting, ok := s.withTask.LoadAndDelete(id)
	if !ok {
		return create
	}
	write, queue := transcriptOp(create.lease, waiting.(domain.TranscriptWrite)), create.queue
	create.settle = write.settle
	create.queue = func(t *tx) error { return errors.Join(queue(t), write.queue(t)) }
	return create
}

func transcriptOp(held *lease, write domain.TranscriptWrite) *op {
	change := &transcriptChange{key: held.key}
	take := sync.OnceFunc(func() { change.TranscriptChange = write.Take() })
	return &op{
		lease:  held,
		settle: func(err error) { write.Done(change.seqs(), err) },
		queue: func(t *tx) error {
			take()
			return change.queue(t)
		},
	}
}

// transcriptChange is a change on its way into one transcript.
type transcriptChange struct {
	domain.TranscriptChange
	key []byte
	// earlier says that the entries are new, though each has its place.
	earlier bool

	lastSeq, bytes int64 // of the transcript, afterwards
}

// lockTranscript makes a context's transcript if need be. Versions start at the time, so that they grow even over a prune.
const lockTranscript = `INSERT INTO transcripts (conversation, last_seq, version, bytes, dropped, cost)
	SELECT $1, 0, $2, 0, 0, coalesce((SELECT budget FROM conversations WHERE conversation = $1), '{}')
	WHERE EXISTS (SELECT 1 FROM tasks WHERE conversation = $1) OR EXISTS (SELECT 1 FROM transcripts WHERE conversation = $1)
	ON CONFLICT (conversation) DO UPDATE SET version = 0 WHERE false`

// writeEntries appends those with no seq, and replaces the rest unless they have been dropped.
const writeEntries = `WITH given AS (
		SELECT CASE g.seq WHEN 0 THEN t.last_seq + count(*) FILTER (WHERE g.seq = 0) OVER (ORDER BY n) ELSE g.seq END AS seq,
			t.version + n AS version, g.open, g.kind, g.task_id, g.body, octet_length(g.body) - coalesce(stored.bytes, -$7::bigint) AS growth
		FROM transcripts t, unnest($2::bigint[], $3::boolean[], $4::text[], $5::text[], $6::text[]) WITH ORDINALITY g (seq, open, kind, task_id, body, n),
			LATERAL (SELECT max(octet_length(body)) AS bytes FROM entries WHERE conversation = $1 AND seq = g.seq) stored
		WHERE t.conversation = $1 AND (g.seq = 0 OR stored.bytes IS NOT NULL OR $8)),
	written AS (INSERT INTO entries SELECT $1, seq, version, open, kind, task_id, body FROM given
		ON CONFLICT (conversation, seq) DO UPDATE SET version = excluded.version, open = excluded.open, body = excluded.body)
	UPDATE transcripts t SET (last_seq, version, bytes) =
		(SELECT greatest(t.last_seq, max(seq)), greatest(t.version, max(g.version)), t.bytes + coalesce(sum(growth), 0) FROM given g)
	WHERE conversation = $1 RETURNING last_seq, bytes`

// trimTranscript drops $2 bytes of the oldest entries, and those that tell of the work before those that tell what was said.
const trimTranscript = `WITH sized AS (
		SELECT seq, octet_length(body) + $3::bigint AS size, kind NOT IN ('thought', 'plan', 'tool', 'permission', 'notice') AS said FROM entries WHERE conversation = $1),
	chosen AS (SELECT seq, size FROM (SELECT seq, size, sum(size) OVER (ORDER BY said, seq) AS freed FROM sized) summed WHERE freed - size < $2::bigint),
	dropped AS (DELETE FROM entries WHERE conversation = $1 AND seq = ANY (ARRAY(SELECT seq FROM chosen)))
	UPDATE transcripts t SET (bytes, dropped) = (SELECT t.bytes - coalesce(sum(size), 0), t.dropped + count(*) FROM chosen) WHERE conversation = $1`

func (c *transcriptChange) queue(t *tx) error {
	var seqs []int64
	var open []bool
	var kinds, tasks, bodies []string
	for _, entry := range c.Entries {
		seqs, open = append(seqs, entry.Seq), append(open, entry.Open)
		entry.Seq = 0 // the column has it
		body, err := parts.Marshal(entry)
		if err != nil {
			return err
		}
		kinds, tasks, bodies = append(kinds, string(entry.Kind)), append(tasks, entry.TaskID), append(bodies, string(body))
	}
	t.Queue(lockTranscript, c.key, time.Now().UnixMicro())
	t.Queue(writeEntries, c.key, seqs, open, kinds, tasks, bodies, entryBytes, c.earlier).Query(func(rows pgx.Rows) error {
		c.lastSeq, c.bytes = 0, 0
		_, err := pgx.ForEachRow(rows, []any{&c.lastSeq, &c.bytes}, func() error { return nil })
		return err
	})
	t.then = append(t.then, c.addCost, c.trim)
	return nil
}

func (c *transcriptChange) addCost(ctx context.Context, open pgx.Tx) error {
	if c.Spent == (domain.Budget{}) {
		return nil
	}
	var cost domain.Budget
	err := open.QueryRow(ctx, "SELECT (SELECT cost FROM transcripts WHERE conversation = $1)", c.key).Scan(asJSON{&cost})
	if err == nil {
		_, err = open.Exec(ctx, "UPDATE transcripts SET cost = $2 WHERE conversation = $1", c.key, asJSON{cost.Plus(c.Spent)})
	}
	return err
}

// trim makes an eighth of the bound free, so that it is seldom needed.
func (c *transcriptChange) trim(ctx context.Context, open pgx.Tx) (err error) {
	if c.bytes > domain.MaxTranscriptBytes {
		_, err = open.Exec(ctx, trimTranscript, c.key, c.bytes-domain.MaxTranscriptBytes/8*7, entryBytes)
	}
	return err
}

// seqs returns the place that each entry has got.
func (c *transcriptChange) seqs() []int64 {
	seqs, last := make([]int64, len(c.Entries)), c.lastSeq
	for i, entry := range slices.Backward(c.Entries) {
		if seqs[i] = entry.Seq; entry.Seq == 0 && last > 0 {
			seqs[i], last = last, last-1
		}
	}
	return seqs
}

// Transcribe puts the entries of a task from before transcripts before all others, unless it has them by now.
// It needs no lease: whoever does it writes the same, once, and at places that no holder uses.
func (s *Store) Transcribe(ctx context.Context, key domain.Key, id a2a.TaskID, entries []domain.Entry) error {
	change := &transcriptChange{TranscriptChange: domain.TranscriptChange{Entries: slices.Clone(entries)}, key: s.key(key.Owner, key.ContextID), earlier: true}
	bounded, cancel := context.WithTimeout(ctx, longTimeout)
	defer cancel()
	return explain(ctx, pgx.BeginFunc(bounded, s.db.pool, func(open pgx.Tx) error {
		if _, err := open.Exec(bounded, lockTranscript, change.key, time.Now().UnixMicro()); err != nil {
			return err
		}
		var first int64
		err := open.QueryRow(bounded, `UPDATE tasks SET untranscribed = false WHERE id = $2 AND untranscribed
			RETURNING (SELECT least(0, min(seq)) FROM entries WHERE conversation = $1)`, change.key, string(id)).Scan(&first)
		if errors.Is(err, pgx.ErrNoRows) {
			return nil
		} else if err != nil {
			return err
		}
		for i := range change.Entries {
			change.Entries[i].Seq = first - int64(len(entries)-i)
		}
		var t tx
		if err := change.queue(&t); err != nil {
			return err
		}
		if err := open.SendBatch(bounded, &t.Batch).Close(); err != nil {
			return err
		}
		return change.trim(bounded, open)
	}))
}
