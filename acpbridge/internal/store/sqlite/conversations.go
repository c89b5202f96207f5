package sqlite

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"path/filepath"
	"time"

	"github.com/ambassy/ambassy/acpbridge/internal/workspace"
)

// Key names a conversation. Two callers who pick the same context id have two conversations.
type Key struct {
	Owner     string
	ContextID string
}

// Budget is what a conversation has used so far.
type Budget struct {
	Turns             int64   `json:"turns"`
	InputTokens       int64   `json:"inputTokens"`
	OutputTokens      int64   `json:"outputTokens"`
	CachedReadTokens  int64   `json:"cachedReadTokens"`
	CachedWriteTokens int64   `json:"cachedWriteTokens"`
	ThoughtTokens     int64   `json:"thoughtTokens"`
	TotalTokens       int64   `json:"totalTokens"`
	CostUSD           float64 `json:"costUsd"`
}

// Conversation is what must outlive an adapter for a context to carry on.
type Conversation struct {
	Key       Key
	Workspace workspace.Record
	SessionID string
	Budget    Budget

	// The store sets these: a save ignores them.
	Created  time.Time
	LastUsed time.Time
	State    State
}

// State sums up a conversation's tasks.
type State string

// The states of a conversation.
const (
	Idle    State = "idle"    // every task has finished
	Parked  State = "parked"  // a task waits for its caller
	Working State = "working" // a task is queued or running
)

// SaveConversation adds or replaces a conversation, durably.
func (s *Store) SaveConversation(_ context.Context, c Conversation) error {
	return s.writer.do(saveJob(c))
}

// SaveConversationSoon is SaveConversation without the wait: the record goes with the next commit, so it is
// durable no later than a task's ending that follows it. It suits the budget at the end of a turn, since a
// fault is not reported and the next save makes it good.
func (s *Store) SaveConversationSoon(c Conversation) {
	_ = s.writer.add(saveJob(c))
}

func saveJob(c Conversation) *job {
	now := time.Now().UnixMilli()
	return &job{run: func(tx *pool) error {
		budget, err := encode(c.Budget)
		if err != nil {
			return err
		}
		w := c.Workspace
		_, err = tx.exec(`INSERT INTO conversations VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?9) ON CONFLICT DO UPDATE SET
			workspace = ?3, workspace_kind = ?4, workspace_source = ?5, workspace_base = ?6, session_id = ?7, budget = ?8, last_used = ?9`,
			c.Key.Owner, c.Key.ContextID, w.Name, string(w.Kind), w.Source, w.Base, c.SessionID, budget, now)
		return err
	}}
}

// Conversation returns the conversation with this key, and whether there is one.
func (s *Store) Conversation(ctx context.Context, key Key) (Conversation, bool, error) {
	s.writer.flush()
	found, err := conversations(ctx, s.reader, "c.owner = ? AND c.context_id = ?", key.Owner, key.ContextID)
	if len(found) == 0 {
		return Conversation{}, false, err
	}
	return found[0], true, err
}

// Conversations returns them all, the last used first.
func (s *Store) Conversations(ctx context.Context) ([]Conversation, error) {
	s.writer.flush()
	return conversations(ctx, s.reader, "true")
}

// ReadConversations is [Store.Conversations] for another process than the bridge. It takes no lock and changes nothing.
func ReadConversations(ctx context.Context, dir string) ([]Conversation, error) {
	if !Exists(dir) {
		return nil, nil
	}
	path := filepath.Join(dir, databaseName)
	reader, err := openReader(path)
	if err != nil {
		return nil, err
	}
	defer reader.close()
	switch version, err := schemaVersion(reader, path); {
	case err != nil || version == 0:
		return nil, err
	case version < len(migrations()):
		return nil, fmt.Errorf("%s has an older schema: start this version of acpbridge once, to migrate it", path)
	}
	return conversations(ctx, reader, "true")
}

func conversations(ctx context.Context, p *pool, where string, args ...any) ([]Conversation, error) {
	var all []Conversation
	err := p.each(ctx, `SELECT owner, context_id, workspace, workspace_kind, workspace_source, workspace_base,
			session_id, budget, created, last_used,
			(SELECT coalesce(max(iif(t.state IN ('TASK_STATE_INPUT_REQUIRED', 'TASK_STATE_AUTH_REQUIRED'), 1, 2)), 0) `+fromOpenTasks+`)
		FROM conversations c WHERE `+where+` ORDER BY last_used DESC, owner, context_id`, args, func(rows *sql.Rows) error {
		var c Conversation
		var budget []byte
		var created, lastUsed, busy int64
		w := &c.Workspace
		if err := rows.Scan(&c.Key.Owner, &c.Key.ContextID, &w.Name, &w.Kind, &w.Source, &w.Base,
			&c.SessionID, &budget, &created, &lastUsed, &busy); err != nil {
			return err
		}
		if err := json.Unmarshal(budget, &c.Budget); err != nil {
			return fmt.Errorf("decode the budget of context %q: %w", c.Key.ContextID, err)
		}
		c.Created, c.LastUsed = time.UnixMilli(created).UTC(), time.UnixMilli(lastUsed).UTC()
		c.State = [...]State{Idle, Parked, Working}[busy]
		all = append(all, c)
		return nil
	})
	return all, err
}

// fromOpenTasks finds the states in which conversation c has unfinished tasks.
const fromOpenTasks = `FROM task_counts t
	WHERE t.context_id = c.context_id AND t.owner = c.owner AND t.n > 0 AND t.state NOT IN ` + finalStates
