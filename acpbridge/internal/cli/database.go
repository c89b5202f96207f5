package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/ambassy/ambassy/acpbridge/internal/core/transcript"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/settings"
	"github.com/ambassy/ambassy/acpbridge/internal/store/postgres"
	"github.com/ambassy/ambassy/acpbridge/internal/store/sqlite"
)

// stored reads what the agents keep: in PostgreSQL if ACP_DATABASE_URL is set, and otherwise in their folders.
type stored struct {
	db *postgres.DB // nil for the folders
}

func openStored(ctx context.Context, cfg *settings.Config) (stored, error) {
	if !cfg.Replica() {
		return stored{}, nil
	}
	db, err := postgres.OpenToRead(ctx, string(cfg.DatabaseURL))
	return stored{db}, databaseFault(err)
}

func databaseFault(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("check ACP_DATABASE_URL: %w", postgres.Detailed(err))
}

func (s stored) close() {
	if s.db != nil {
		s.db.Close()
	}
}

// storedIn says where a command has looked.
func storedIn(agents []*settings.Config) string {
	if agents[0].Replica() {
		return "the database of ACP_DATABASE_URL"
	}
	var dirs []string
	for _, cfg := range agents {
		dirs = append(dirs, cfg.Dir())
	}
	return strings.Join(dirs, " or ")
}

func (s stored) conversations(ctx context.Context, agent *settings.Config) ([]domain.Conversation, error) {
	if s.db != nil {
		return s.db.Store(agent.Agent).Conversations(ctx)
	}
	return sqlite.ReadConversations(ctx, agent.Dir())
}

type transcriptReader interface {
	transcript.Source
	// Find returns the conversations that have id as their own or as a task's. With start, it need only be the start of their own.
	Find(ctx context.Context, id string, start bool) ([]domain.Key, error)
}

// readTranscripts does not call read for a folder that has no database yet.
func (s stored) readTranscripts(ctx context.Context, agent *settings.Config, read func(transcriptReader) error) error {
	if s.db != nil {
		return read(s.db.Store(agent.Agent))
	}
	reader, err := sqlite.OpenTranscripts(ctx, agent.Dir())
	if reader == nil {
		return err
	}
	defer reader.Close()
	return read(reader)
}
