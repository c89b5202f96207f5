package options_test

import (
	"fmt"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/shared/options"
)

func Example() {
	// The agent declares what it offers.
	card := &a2a.AgentCard{}
	card.Capabilities.Extensions = []a2a.AgentExtension{options.Offer{Models: []string{"small", "large"}}.Extension()}

	// The caller chooses.
	message := a2a.NewMessage(a2a.MessageRoleUser, a2a.NewTextPart("Review my changes"))
	if offer, declared := options.Offered(card); declared {
		options.Options{Repo: "app", ReadOnly: new(true), Model: offer.Models[1]}.Attach(message)
	}

	// The agent reads the choice.
	chosen, err := options.Read(message.Metadata)
	fmt.Println(chosen.Keys(), chosen.Model, err)
	// Output: [model readOnly repo] large <nil>
}
