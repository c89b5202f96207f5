package options

import "github.com/a2aproject/a2a-go/v2/a2a"

// Offer is what an agent's card lists for a caller to choose from.
type Offer struct {
	Models  []string `json:"models"`
	Efforts []string `json:"efforts"`
	// Repos are names, never paths. A repository may be allowed without being listed.
	Repos []string `json:"repos"`
}

// Extension declares the extension, for a card's capabilities.
func (o Offer) Extension() a2a.AgentExtension {
	list := func(names []string) []string { return append([]string{}, names...) } // nil would go out as null
	return a2a.AgentExtension{
		URI: URI,
		Description: "Under this URI, a message's metadata may hold the options repo, ref, readOnly, model, effort, maxCostUsd and update. " +
			"They stay with the context. One that cannot be kept is refused, never ignored.",
		Params: map[string]any{"models": list(o.Models), "efforts": list(o.Efforts), "repos": list(o.Repos)},
	}
}

// Offered returns a card's offer, and reports whether the card declares the extension.
func Offered(card *a2a.AgentCard) (offer Offer, declared bool) {
	for _, extension := range card.Capabilities.Extensions {
		if extension.URI == URI {
			_ = recode(extension.Params, &offer) // the lists only advise, so a malformed one is left empty
			return offer, true
		}
	}
	return Offer{}, false
}
