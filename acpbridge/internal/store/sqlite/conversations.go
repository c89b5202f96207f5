package sqlite

import (
	"context"
	"database/sql"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

// SaveConversation adds or replaces a conversation, durably.
func (s *Store) SaveConversation(_ context.Context, c domain.Conversation) error {
	return s.writer.do(saveOp(c))
}

// SaveConversationSoon is SaveConversation without the wait: the record goes with the next commit, so it is
// durable no later than a task's ending that follows it. It suits the budget at the end of a turn, since a
// fault is not reported and the next save makes it good.
func (s *Store) SaveConversationSoon(_ context.Context, c domain.Conversation) {
	_ = s.writer.add(saveOp(c))
}

func saveOp(c domain.Conversation) *op {
	now := time.Now().UnixMilli()
	return &op{about: &c.Key, run: func(tx *pool) error {
		_, err := tx.exec(`INSERT INTO conversations (owner, context_id, spec, workspace, session_id, budget, created, last_used)
			VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?7)
			ON CONFLICT DO UPDATE SET spec = ?3, workspace = ?4, session_id = ?5, budget = ?6, last_used = ?7`,
			c.Key.Owner, c.Key.ContextID, asJSON{c.Spec}, c.Workspace, c.SessionID, asJSON{c.Budget}, now)
		return err
	}}
}

// Conversation returns the conversation with this key, and whether there is one.
func (s *Store) Conversation(ctx context.Context, key domain.Key) (domain.Conversation, bool, error) {
	s.writer.flush()
	found, err := conversations(ctx, s.reader, "c.owner = ? AND c.context_id = ?", key.Owner, key.ContextID)
	if len(found) == 0 {
		return domain.Conversation{}, false, err
	}
	return found[0], true, err
}

// Conversations returns them all, the last used first.
func (s *Store) Conversations(ctx context.Context) ([]domain.Conversation, error) {
	s.writer.flush()
	return conversations(ctx, s.reader, "true")
}

// WorkspaceNames returns those of all conversations.
func (s *Store) WorkspaceNames(ctx context.Context) (names []string, err error) {
	if err := s.Checked(ctx); err != nil {
		return nil, err
	}
	s.writer.flush()
	var name string
	var count int // a long list that grows leaves several times its size as garbage
	err = s.reader.each(ctx, "SELECT workspace, (SELECT count(*) FROM conversations) FROM conversations", nil, func(rows *sql.Rows) error {
		err := rows.Scan(&name, &count)
		names = append(slices.Grow(names, max(0, count-len(names))), name)
		return err
	})
	return names, err
}

// ReadConversations is [Store.Conversations] for another process than the bridge. It takes no lock and changes nothing.
func ReadConversations(ctx context.Context, dir string) ([]domain.Conversation, error) {
	if !Exists(dir) {
		return nil, nil
	}
	path := filepath.Join(dir, databaseName)
	reader, err := openReader(path)
	if err != nil {
		return nil, err
	}
	defer reader.close()
	switch version, err := readVersion(ctx, reader, path); {
	case err != nil || version == 0:
		return nil, err
	case version < schemaVersion:
		return nil, fmt.Errorf("%s has an older schema: start this version of acpbridge once, to migrate it", path)
	}
	return conversations(ctx, reader, "true")
}

func conversations(ctx context.Context, p *pool, where string, args ...any) ([]domain.Conversation, error) {
	var all []domain.Conversation
	err := p.each(ctx, `SELECT owner, context_id, spec, workspace, session_id, budget, created, last_used,
			(SELECT coalesce(max(iif(t.state IN ('TASK_STATE_INPUT_REQUIRED', 'TASK_STATE_AUTH_REQUIRED'), 1, 2)), 0) `+fromOpenTasks+`)
		FROM conversations c WHERE `+where+` ORDER BY last_used DESC, owner, context_id`, args, func(rows *sql.Rows) error {
		var c domain.Conversation
		var created, lastUsed, busy int64
		if err := rows.Scan(&c.Key.Owner, &c.Key.ContextID, asJSON{&c.Spec}, &c.Workspace, &c.SessionID, asJSON{&c.Budget}, &created, &lastUsed, &busy); err != nil {
			return fmt.Errorf("decode context %q: %w", c.Key.ContextID, err)
		}
		c.Created, c.LastUsed = time.UnixMilli(created).UTC(), time.UnixMilli(lastUsed).UTC()
		c.State = [...]domain.State{domain.Idle, domain.Parked, domain.Working}[busy]
		all = append(all, c)
		return nil
	})
	return all, err
}

// fromOpenTasks finds the states in which conversation c has unfinished tasks.
const fromOpenTasks = `FROM task_counts t
	WHERE t.context_id = c.context_id AND t.owner = c.owner AND t.n > 0 AND t.state NOT IN ` + finalStates
