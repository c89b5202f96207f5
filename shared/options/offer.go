package options

import (
	"crypto/sha256"
	"fmt"
	"os"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// Offer is what an agent's card lists for a caller to choose from.
type Offer struct {
	Models  []string `json:"models"`
	Efforts []string `json:"efforts"`
	// Repos are names, never paths. A repository may be allowed without being listed.
	Repos []string `json:"repos"`
	// URLs are the prefixes under which the agent fetches repositories, and takes an [Options.Checkout] of them.
	URLs []string `json:"urls,omitempty"`
	// MaxCheckoutBytes is the size of the largest pack that the agent takes in a checkout.
	MaxCheckoutBytes int64 `json:"maxCheckoutBytes,omitempty"`
	// Machine is the agent's [MachineDigest]. A path names the caller's folder only on that machine.
	Machine string `json:"machine,omitempty"`
	// Folders come with URLs. They hold the [FolderDigest] of each folder in which a path will do instead.
	Folders []string `json:"folders,omitempty"`
}

// MachineDigest stands for this machine, and does not show its name.
func MachineDigest() string { return FolderDigest("") }

// FolderDigest stands for a folder of this machine, and does not show its path. The path must be free of symlinks.
func FolderDigest(path string) string {
	// Either is enough to tell machines apart.
	host, _ := os.Hostname()
	machine, _ := os.ReadFile("/etc/machine-id")
	return fmt.Sprintf("%.12x", sha256.Sum256(fmt.Appendf(nil, "%s %q %q %q", URI, host, machine, path)))
}

// Extension declares the extension, for a card's capabilities.
func (o Offer) Extension() a2a.AgentExtension {
	list := func(names []string) []string { return append([]string{}, names...) } // nil would go out as null
	params := map[string]any{"models": list(o.Models), "efforts": list(o.Efforts), "repos": list(o.Repos)}
	if o.Machine != "" {
		params["machine"] = o.Machine
	}
	if len(o.URLs) > 0 {
		params["urls"], params["maxCheckoutBytes"], params["folders"] = o.URLs, o.MaxCheckoutBytes, list(o.Folders)
	}
	return a2a.AgentExtension{
		URI: URI,
		Description: "Under this URI, a message's metadata may hold the options repo, ref, readOnly, model, effort, maxCostUsd and update. " +
			"They stay with the context. One that cannot be kept is refused, never ignored.",
		Params: params,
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
