package app

import (
	"context"
	"fmt"
	"strings"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/store/postgres"
)

// tryDatabase is the doctor's. It changes nothing, not even the schema.
func (b *bridge) tryDatabase(ctx context.Context, say func(string, finding)) {
	if !b.cfg.Replica() {
		return
	}
	db, err := postgres.New(string(b.cfg.DatabaseURL))
	var replicas []domain.Replica
	if err == nil {
		defer db.Close()
		replicas, err = db.Inspect(ctx)
	}
	if err != nil {
		say("database", bad.because("%v", databaseFault(err)))
		return
	}
	say("database", good.because("PostgreSQL answers"))
	say("replicas", describeReplicas(replicas))
	if b.cfg.PublicURL.Parsed() == nil {
		say("balancer", warning.because("the card names this replica alone\nfix: set PUBLIC_URL to the balancer's address"))
	}
}

func describeReplicas(replicas []domain.Replica) finding {
	found, lines := good, []string{fmt.Sprintf("%d running", len(replicas))}
	for _, r := range replicas {
		line := fmt.Sprintf("%s, version %s: %d conversations, %d at work, %d slots", r.Name, r.Version, r.Held, r.Busy, r.Slots)
		switch {
		case r.Draining:
			line += "; it is shutting down"
		case len(r.Agents) == 0:
			found, line = warning, line+"; no adapter starts there"
		}
		lines = append(lines, line)
	}
	return found.because("%s", strings.Join(lines, "\n"))
}
