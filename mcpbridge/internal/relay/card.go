package relay

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/mcpbridge/internal/result"
	"github.com/ambassy/ambassy/mcpbridge/internal/upstream"
	"github.com/ambassy/ambassy/shared/parts"
	"github.com/ambassy/ambassy/shared/safetext"
)

// Card returns an agent's card. With several agents and no alias it returns a
// line for each, also for those that are down.
func (r *Relay) Card(ctx context.Context, alias string) *result.Cards {
	started := time.Now()
	cards := r.card(ctx, alias)
	logCall(withIDs(r.Log.Info(), result.IDs{Agent: cards.Agent}), "mcp.card", started, cards.Error)
	return cards
}

func (r *Relay) card(ctx context.Context, alias string) *result.Cards {
	agents, err := r.choose(alias)
	if err != nil {
		return &result.Cards{Profile: result.Profile{Agent: alias, Error: err.Error()}}
	}
	c, err := r.begin(ctx, 0)
	if err != nil {
		return &result.Cards{Profile: result.Profile{Agent: alias, Error: err.Error()}}
	}
	defer c.end()
	if len(agents) == 1 {
		return &result.Cards{Profile: r.profile(c.contact, agents[0])}
	}

	cards := &result.Cards{Agents: make([]result.Profile, len(agents))}
	var asking sync.WaitGroup
	for i, agent := range agents {
		asking.Go(func() {
			cards.Agents[i] = r.profile(c.contact, agent)
			cards.Agents[i].Card = nil
		})
	}
	asking.Wait()
	return cards
}

func (r *Relay) profile(ctx context.Context, agent *upstream.Agent) result.Profile {
	link, err := agent.FreshLink(ctx)
	if err != nil {
		r.count(ctx, agent, err)
		return result.Profile{Agent: agent.Alias(), Error: err.Error()}
	}
	return result.Profile{
		Agent:           agent.Alias(),
		Name:            safetext.Shorten(link.Card.Name, 100),
		Description:     safetext.Shorten(link.Card.Description, 300),
		Version:         safetext.Shorten(link.Card.Version, 40),
		ProtocolVersion: string(link.Interface.ProtocolVersion),
		Binding:         string(link.Interface.ProtocolBinding),
		Card:            link.Card.JSON,
	}
}

// FitCard moves a card that is larger than a result to the shelf, from where it
// is paged like any long answer.
func (r *Relay) FitCard(cards *result.Cards) {
	if encoded, _ := json.Marshal(cards); cards.Card == nil || len(encoded) <= r.MaxResultBytes {
		return
	}
	book := result.NewBook(&result.Report{
		IDs: result.IDs{Agent: cards.Agent}, Outcome: result.Message,
		Artifacts: []*a2a.Artifact{{ID: "card", Parts: a2a.ContentParts{parts.Text(string(cards.Card))}}},
	})
	r.shelf.Put(book)
	cards.Card, cards.Note, cards.Next = nil, "The whole card is too large for one result; the next call pages through it.", book.Open()
}
