//go:build cluster

package postgres

import (
	"errors"
	"testing"
	"time"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

func TestOnlyItsHolderPrunesAConversation(t *testing.T) {
	url, key, later := newDatabase(t), domain.Key{Owner: "alice", ContextID: "c"}, time.Now().Add(time.Hour)
	holder, other := newReplica(t, url), newReplica(t, url)
	must(t, holder.SaveConversation(t.Context(), domain.Conversation{Key: key}))
	if deleted, err := other.DeleteExpiredConversation(t.Context(), key, later); deleted || !errors.Is(err, domain.ErrNotHolder) {
		t.Errorf("another replica: %v, %v", deleted, err)
	}
	if deleted, err := holder.DeleteExpiredConversation(t.Context(), key, later); !deleted {
		t.Errorf("its holder could not: %v", err)
	}
}
