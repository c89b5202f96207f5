package relay

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/mcpbridge/internal/result"
	"github.com/ambassy/ambassy/mcpbridge/internal/upstream"
	"github.com/ambassy/ambassy/shared/options"
	"github.com/ambassy/ambassy/shared/parts"
	"github.com/ambassy/ambassy/shared/safetext"
)

// maxOfferBytes bounds each list of what an agent offers.
const maxOfferBytes = 1000

// Card returns an agent's card. With several agents and no alias it returns a
// line for each, also for those that are down.
func (r *Relay) Card(ctx context.Context, alias string) *result.Cards {
	started, cards := time.Now(), &result.Cards{}
	switch found, err := forAgents(ctx, r, alias, 0, cardOf); {
	case err != nil:
		cards.Agent, cards.Error = alias, err.Error()
	case len(found) == 1:
		cards = found[0]
	default:
		for _, one := range found {
			cards.Agents = append(cards.Agents, one.AgentInfo)
		}
	}
	if encoded, _ := json.Marshal(cards); cards.Card != nil && len(encoded) > r.MaxResultBytes {
		pages := (&result.Report{
			IDs: result.IDs{Agent: cards.Agent}, Outcome: result.Message,
			Artifacts: []*a2a.Artifact{{ID: "card", Parts: a2a.ContentParts{parts.Text(string(cards.Card))}}},
		}).Paginate()
		r.cache.Put(pages)
		cards.Card, cards.Note, cards.Next = nil, "The whole card is too large for one result; the next call pages through it.", pages.FirstCall()
	}
	logCall(ctx, withIDs(r.Log.Info(), result.IDs{Agent: cards.Agent}), "mcp.card", started, cards.Error)
	return cards
}

func cardOf(ctx context.Context, agent *upstream.Agent) *result.Cards {
	endpoint, err := agent.FreshEndpoint(ctx)
	if err != nil {
		return &result.Cards{AgentInfo: result.AgentInfo{Agent: agent.Alias, Error: err.Error()}}
	}
	return &result.Cards{Card: endpoint.Card.JSON, AgentInfo: result.AgentInfo{
		Agent:           agent.Alias,
		Name:            safetext.Shorten(endpoint.Card.Name, 100),
		Description:     safetext.Shorten(endpoint.Card.Description, 300),
		Version:         safetext.Shorten(endpoint.Card.Version, 40),
		ProtocolVersion: string(endpoint.Interface.ProtocolVersion),
		Binding:         string(endpoint.Interface.ProtocolBinding),
		Options:         offerOf(endpoint.Card),
	}}
}

// offerOf cuts each list to a size that suits a line. The whole card has the rest.
func offerOf(card *upstream.Card) *options.Offer {
	offer, takesOptions := card.Offer()
	if !takesOptions {
		return nil
	}
	offer.Machine, offer.Folders, offer.MaxCheckoutBytes = "", nil, 0 // those are for the bridge
	for _, list := range []*[]string{&offer.Models, &offer.Efforts, &offer.Repos, &offer.URLs} {
		names, room := []string{}, maxOfferBytes
		for _, name := range *list {
			if room -= len(name) + len(`"",`); room < 0 {
				names = append(names, fmt.Sprintf("(%d more on the card)", len(*list)-len(names)))
				break
			}
			names = append(names, name)
		}
		*list = names
	}
	return &offer
}
