package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

// SaveConversation adds or replaces a conversation, durably.
func (s *Store) SaveConversation(_ context.Context, c domain.Conversation) error {
	write, err := s.queueConversation(c)
	if err != nil {
		return err
	}
	return write.lease.writer.wait(write)
}

// SaveConversationSoon is SaveConversation without the wait. A fault is not reported, and the next save makes it good.
func (s *Store) SaveConversationSoon(_ context.Context, c domain.Conversation) {
	_, _ = s.queueConversation(c)
}

func (s *Store) queueConversation(c domain.Conversation) (*op, error) {
	held, err := s.db.leaseOf(s.key(c.Key.Owner, c.Key.ContextID))
	if err != nil {
		return nil, err
	}
	now := time.Now().UnixMilli()
	write := &op{lease: held, queue: func(t *tx) error {
		t.Queue(`INSERT INTO conversations (conversation, agent, owner, context_id, spec, workspace, session_id, budget, created, last_used)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $9)
			ON CONFLICT (conversation) DO UPDATE SET spec = $5, workspace = $6, session_id = $7, budget = $8, last_used = $9`,
			held.key, s.agent, []byte(c.Key.Owner), []byte(c.Key.ContextID), asJSON{c.Spec}, c.Workspace, []byte(c.SessionID), asJSON{c.Budget}, now)
		return nil
	}}
	return write, held.writer.add(write)
}

// Conversation returns the conversation with this key, and whether there is one.
func (s *Store) Conversation(ctx context.Context, key domain.Key) (domain.Conversation, bool, error) {
	var found []domain.Conversation
	err := s.db.whileHeld(ctx, func() (err error) {
		found, err = s.conversations(ctx, "c.conversation = $1", s.key(key.Owner, key.ContextID))
		return err
	})
	if len(found) == 0 {
		return domain.Conversation{}, false, err
	}
	return found[0], true, err
}

// Conversations returns them all, the last used first.
func (s *Store) Conversations(ctx context.Context) ([]domain.Conversation, error) {
	if err := s.db.flush(ctx); err != nil {
		return nil, err
	}
	return s.conversations(ctx, "c.agent = $1", s.agent)
}

// WorkspaceNames returns those of all conversations.
func (s *Store) WorkspaceNames(ctx context.Context) ([]string, error) {
	if err := s.db.flush(ctx); err != nil {
		return nil, err
	}
	return collect(ctx, s.db, "SELECT workspace FROM conversations WHERE agent = $1", []any{s.agent}, func(row pgx.CollectableRow, name *string) error {
		return row.Scan(name)
	})
}

func (s *Store) conversations(ctx context.Context, where string, args ...any) ([]domain.Conversation, error) {
	return collect(ctx, s.db, `SELECT owner, context_id, spec, workspace, session_id, budget, created, last_used,
			(SELECT coalesce(max(CASE WHEN t.parked THEN 1 ELSE 2 END), 0) FROM tasks t WHERE t.conversation = c.conversation AND NOT t.finished)
		FROM conversations c WHERE `+where+` ORDER BY last_used DESC, owner, context_id`, args, func(row pgx.CollectableRow, c *domain.Conversation) error {
		var created, lastUsed, busy int64
		err := row.Scan(asText{&c.Key.Owner}, asText{&c.Key.ContextID}, asJSON{&c.Spec}, &c.Workspace, asText{&c.SessionID}, asJSON{&c.Budget}, &created, &lastUsed, &busy)
		c.Created, c.LastUsed = time.UnixMilli(created).UTC(), time.UnixMilli(lastUsed).UTC()
		c.State = [...]domain.State{domain.Idle, domain.Parked, domain.Working}[busy]
		return err
	})
}
