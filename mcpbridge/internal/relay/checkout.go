package relay

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/mcpbridge/internal/checkout"
	"github.com/ambassy/ambassy/mcpbridge/internal/result"
	"github.com/ambassy/ambassy/mcpbridge/internal/state"
	"github.com/ambassy/ambassy/mcpbridge/internal/upstream"
	"github.com/ambassy/ambassy/shared/giturl"
	"github.com/ambassy/ambassy/shared/options"
	"github.com/ambassy/ambassy/shared/parts"
)

// addressed is a call's options, with the repository named in the way that its agent can reach it.
type addressed struct {
	options.Options
	sent state.Checkout // if a clone of this machine's goes by URL
	// whyPath is to be said if the agent refuses a path.
	whyPath string
}

func (r *Relay) address(ctx context.Context, agent *upstream.Agent, call Call) (a addressed, err error) {
	if a.Options, err = call.Options.WithoutCredential(); err != nil || giturl.Is(a.Repo) {
		return a, err
	}
	if a.Repo == "" && !a.Update {
		return a, nil
	}
	if r.Checkouts == "" {
		a.whyPath = "This mcpbridge serves other machines, so it sends no checkout from its own. Name the repository by its URL."
		return a, nil
	}
	endpoint, err := r.endpoint(ctx, agent)
	if err != nil {
		return a, err
	}
	offer, _ := endpoint.Card.Offer()
	if len(offer.URLs) == 0 && offer.Machine == "" {
		a.whyPath = fmt.Sprintf("Only the path was sent, since the card of agent %s offers to fetch no repository. "+
			"An acpbridge on another machine needs a URL prefix in ACP_REPOS, and a version that takes one.", agent.Alias)
		return a, nil
	}
	earlier := r.Checkouts.Get(agent.Alias, call.ContextID)
	if a.Update {
		a.Repo, a.Ref = cmp.Or(a.Repo, earlier.Path), cmp.Or(a.Ref, earlier.Ref)
	}
	path := a.Repo
	a.Options, err = checkout.Sender{Offer: offer, URL: earlier.URL, Private: r.Private}.Address(ctx, a.Options)
	if a.Checkout != nil && (earlier.URL == "" || earlier.URL == a.Repo) {
		a.sent = state.Checkout{Path: path, URL: a.Repo, Ref: cmp.Or(a.Ref, earlier.Ref)}
	}
	return a, err
}

// settle remembers the checkout that a conversation has taken, or adds to the refusal of a path.
func (r *Relay) settle(a addressed, report *result.Report) {
	switch rejected := report.State == a2a.TaskStateRejected; {
	case rejected && filepath.IsAbs(a.Repo) && strings.Contains(parts.MessageText(report.Status), "ACP_REPOS"):
		report.AddNote(a.whyPath)
	case !rejected && a.sent.URL != "" && report.ContextID != "":
		_ = r.Checkouts.Put(report.Agent, report.ContextID, a.sent) // without it, the agent asks an update to name the clone
	}
}
