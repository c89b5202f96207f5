package admin

import (
	"context"
	"fmt"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

// Transcripts are those of one agent.
type Transcripts interface {
	// Transcript reports false for a conversation that has none.
	Transcript(context.Context, domain.Key, domain.TranscriptQuery) (domain.Transcript, bool, error)
}

// Transcript returns the entries of a conversation that a query chooses.
func (api *API) Transcript(ctx context.Context, ref domain.Ref, query domain.TranscriptQuery) (domain.Transcript, error) {
	services, err := api.serving(ref.Agent)
	if err != nil {
		return domain.Transcript{}, err
	}
	transcript, found, err := services.Transcripts.Transcript(ctx, ref.Key, query)
	if err == nil && !found {
		err = fmt.Errorf("the conversation %.100q was %w; it may have been pruned", ref.ContextID, ErrNotFound)
	}
	return transcript, err
}
