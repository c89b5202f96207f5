package postgres

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"hash"

	"github.com/jackc/pgx/v5"

	"github.com/ambassy/ambassy/acpbridge/internal/store/staged"
	"github.com/ambassy/ambassy/acpbridge/internal/store/transfer"
	"github.com/ambassy/ambassy/shared/parts"
	"github.com/ambassy/ambassy/shared/taskstore"
)

// sendBytes of rows wait in memory.
const sendBytes = 1 << 20

// An importedTable says how to add a row, and how to read the same values back in the same order.
type importedTable struct {
	name, insert string
	// read has as its parameter the ids of the tasks or, for the other tables, the keys of the conversations that have rows.
	read   string
	ofTask bool
}

const inKeyOrder = " WHERE conversation = ANY ($1) ORDER BY array_position($1, conversation)"

var (
	importedTasks = &importedTable{
		name: "tasks", ofTask: true,
		insert: `INSERT INTO tasks (id, conversation, caller, agent, owner, context_id, state, created, updated, status, checkpoint, untranscribed)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)`,
		read: "SELECT id, conversation, caller, agent, owner, context_id, state, created, updated, status, checkpoint, untranscribed FROM tasks WHERE id = ANY ($1) ORDER BY arrival",
	}
	importedPieces = &importedTable{
		name: "messages and artifacts", ofTask: true,
		insert: "INSERT INTO pieces (task, kind, artifact, body) VALUES ($1, $2, $3, $4)",
		read:   "SELECT task, kind, artifact, sha256(convert_to(body, 'UTF8')) FROM pieces WHERE task = ANY ($1) ORDER BY seq",
	}
	// Two installations may have used one message id. The later receipt then has no digest, like those from before receipts.
	importedReceipts = &importedTable{
		name: "receipts", ofTask: true,
		insert: `INSERT INTO receipts (message, task, digest)
			SELECT $1, $2, CASE WHEN EXISTS (SELECT 1 FROM receipts WHERE message = $1 AND digest <> '') THEN '' ELSE $3 END`,
		read: "SELECT message, task FROM receipts WHERE task = ANY ($1) ORDER BY seq",
	}
	importedPushConfigs = &importedTable{
		name: "push configs", ofTask: true,
		insert: "INSERT INTO push_configs (task, id, body, behind, host) VALUES ($1, $2, $3, $4, $5)",
		read:   "SELECT task, id, body, behind, host FROM push_configs WHERE task = ANY ($1) ORDER BY seq",
	}
	importedNotifications = &importedTable{
		name: "notifications", ofTask: true,
		insert: "INSERT INTO notifications (config, id, kind, created, body) VALUES (" + configRow + ", $3, $4, $5, $6)",
		read: `SELECT c.task, c.id, n.id, n.kind, n.created, sha256(n.body) FROM push_configs c JOIN notifications n ON n.config = c.seq
			WHERE c.task = ANY ($1) ORDER BY n.seq`,
	}
	importedTranscripts = &importedTable{
		name:   "transcript",
		insert: "INSERT INTO transcripts (conversation, last_seq, version, bytes, dropped, cost) VALUES ($1, $2, $3, $4, $5, $6)",
		read:   "SELECT conversation, last_seq, version, bytes, dropped, cost FROM transcripts" + inKeyOrder,
	}
	importedEntries = &importedTable{
		name:   "transcript's entries",
		insert: "INSERT INTO entries (conversation, seq, version, open, kind, task_id, body) VALUES ($1, $2, $3, $4, $5, $6, $7)",
		read:   "SELECT conversation, seq, version, open, kind, task_id, body FROM entries" + inKeyOrder + ", seq",
	}
	importedConversations = &importedTable{
		name: "record",
		insert: `INSERT INTO conversations (conversation, agent, owner, context_id, spec, workspace, session_id, budget, created, last_used)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)
			ON CONFLICT (conversation) DO UPDATE SET spec = $5, workspace = $6, session_id = $7, budget = $8, created = $9, last_used = $10`,
		read: "SELECT conversation, agent, owner, context_id, spec, workspace, session_id, budget, created, last_used FROM conversations" + inKeyOrder,
	}
	importedSaves = &importedTable{
		name: "save", insert: upsertSave,
		read: "SELECT conversation, workspace, root, bytes, session_id, dir, behind FROM saves" + inKeyOrder,
	}
)

// importedRows writes rows, and keeps a checksum of those of each table.
type importedRows struct {
	store *Store
	tx    *importTx
	tasks []string
	sums  map[*importedTable]hash.Hash
	keys  map[*importedTable][][]byte
}

func newImportedRows(s *Store, t *importTx) *importedRows {
	return &importedRows{store: s, tx: t, sums: map[*importedTable]hash.Hash{}, keys: map[*importedTable][][]byte{}}
}

func (r *importedRows) write(ctx context.Context, key []byte, c *transfer.Context) error {
	s, owner, contextID := r.store, []byte(c.Key.Owner), []byte(c.Key.ContextID)
	r.tasks = append(r.tasks, c.TaskIDs...)
	if record := c.Record; record != nil {
		spec, _ := parts.Marshal(record.Spec) // both have just been decoded
		budget, _ := parts.Marshal(record.Budget)
		r.add(importedConversations, key, s.agent, owner, contextID, string(spec), record.Workspace, []byte(record.SessionID), string(budget),
			record.Created.UnixMilli(), record.LastUsed.UnixMilli())
	}
	if c.Save.Root != "" {
		r.add(importedSaves, saveArgs(key, c.Save)...)
	}
	return c.Rows(ctx, func(row any) error {
		switch row := row.(type) {
		case *transfer.Task:
			r.add(importedTasks, row.ID, key, s.caller(c.Key.Owner), s.agent, owner, contextID, row.State, row.Created, row.Updated, row.Status, row.Checkpoint, row.Untranscribed)
		case *transfer.Piece:
			var of struct{ ArtifactID string }
			if row.Kind&(staged.Artifact|staged.Chunk) != 0 {
				_ = json.Unmarshal(row.JSON, &of) // a damaged piece is copied as it is
			}
			r.add(importedPieces, row.Task, int(row.Kind), []byte(of.ArtifactID), large(row.JSON))
		case *transfer.Receipt:
			r.add(importedReceipts, digest(s.agent, c.Key.Owner, row.MessageID), row.Task, unchecked(row.Digest))
		case *transfer.PushConfig:
			var config taskstore.PushConfig
			_ = parts.Unmarshal([]byte(row.JSON), &config)
			r.add(importedPushConfigs, row.Task, digest(row.ID), row.JSON, row.Behind, []byte(config.Host()))
		case *transfer.Notification:
			r.add(importedNotifications, row.Task, digest(row.Config), row.ID, int(row.Kind), row.Created, large(row.Body))
		case *transfer.Transcript:
			r.add(importedTranscripts, key, row.LastSeq, row.Version, row.Bytes, row.Dropped, row.Cost)
		case *transfer.Entry:
			r.add(importedEntries, key, row.Seq, row.Version, row.Open, row.Kind, row.Task, row.JSON)
		default:
			return fmt.Errorf("there is no table for a %T", row)
		}
		if r.tx.bytes < sendBytes {
			return nil
		}
		return r.tx.send(ctx)
	})
}

type (
	// large is a value that is read back as its SHA-256.
	large []byte
	// unchecked is one that the statement may replace.
	unchecked string
)

func (r *importedRows) add(table *importedTable, values ...any) {
	if r.sums[table] == nil {
		r.sums[table] = sha256.New()
	}
	if keys := r.keys[table]; !table.ofTask && (keys == nil || !bytes.Equal(keys[len(keys)-1], values[0].([]byte))) {
		r.keys[table] = append(keys, values[0].([]byte))
	}
	for i, value := range values {
		switch value := value.(type) {
		case large:
			sum := sha256.Sum256(value)
			values[i], r.tx.bytes = []byte(value), r.tx.bytes+len(value)+checksum(r.sums[table], sum[:])
		case unchecked:
			values[i] = string(value)
		default:
			r.tx.bytes += checksum(r.sums[table], value)
		}
	}
	r.tx.batch.Queue(table.insert, values...)
}

// checksum adds a value to a sum, and returns its size.
func checksum(sum hash.Hash, value any) int {
	if raw, ok := value.([]byte); ok {
		value = string(raw)
	}
	size, _ := fmt.Fprintln(sum, value) // a hash takes everything
	return size
}

// readBack compares what the database holds with what was written.
func (r *importedRows) readBack(ctx context.Context) error {
	for table, written := range r.sums {
		var which any = r.keys[table]
		if table.ofTask {
			which = r.tasks
		}
		r.tx.batch.Queue(table.read, which).Query(func(rows pgx.Rows) error {
			read := sha256.New()
			for rows.Next() {
				values, err := rows.Values()
				if err != nil {
					return err
				}
				for _, value := range values {
					checksum(read, value)
				}
			}
			if rows.Err() == nil && !bytes.Equal(read.Sum(nil), written.Sum(nil)) {
				return readsOtherwise(table.name)
			}
			return rows.Err()
		})
	}
	return r.tx.send(ctx)
}

func readsOtherwise(what string) error {
	return fmt.Errorf("the database gave back other data than it was given, for the %s", what)
}
