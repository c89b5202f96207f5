package app

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	acp "github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/acpclient"
	"github.com/ambassy/ambassy/acpbridge/internal/core/translate"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/shared/giturl"
	"github.com/ambassy/ambassy/shared/options"
	"github.com/ambassy/ambassy/shared/service"
)

// abilities are what only an adapter that has started can tell.
type abilities struct {
	name   string
	takes  acp.PromptCapabilities
	offer  options.Offer
	steers bool
}

func abilitiesOf(started *acpclient.Adapter) *abilities {
	models, efforts := started.Offered()
	return &abilities{started.Name, started.Capabilities.PromptCapabilities, options.Offer{Models: models, Efforts: efforts}, started.Steers}
}

// can returns the abilities on the card, which are none until an adapter has started.
func (a *agent) can() abilities {
	a.showing.Lock()
	defer a.showing.Unlock()
	return *cmp.Or(a.abilities, &abilities{})
}

// showCard serves a new card: with the abilities or, for nil, with those shown before.
func (a *agent) showCard(started *abilities) {
	a.showing.Lock()
	defer a.showing.Unlock()
	if a.abilities = cmp.Or(started, a.abilities); a.abilities == nil {
		return
	}
	if err := a.member.SetCard(a.card(a.abilities)); err != nil {
		a.report(err)
	}
}

// keepReposListed has the card follow the folders of ACP_REPOS, as often as a client may fetch it anew.
func (a *agent) keepReposListed(ctx context.Context) {
	for tick := time.Tick(a.bridge.heartbeat); len(a.cfg.Repos) > 0; {
		select {
		case <-tick:
			a.showCard(nil)
		case <-ctx.Done():
			return
		}
	}
}

// card describes the agent. Until an adapter has started, and started is nil, it
// claims only what every adapter can do.
func (a *agent) card(started *abilities) *a2a.AgentCard {
	cfg, p := a.cfg, a.cfg.Profile()
	can := *cmp.Or(started, &abilities{})
	name := p.Package
	if name == "" {
		name = filepath.Base(cfg.Command[0]) // the card is public, and the rest of the command is not
	}
	if a.workspaces != nil {
		can.offer.Repos, can.offer.MaxCheckoutBytes = a.workspaces.Names(), cfg.MaxCheckoutBytes()
		for _, prefix := range giturl.Prefixes(cfg.Repos) {
			can.offer.URLs = append(can.offer.URLs, prefix.String())
		}
		for _, folder := range a.workspaces.Folders() {
			can.offer.Machine, can.offer.Folders = options.MachineDigest(), append(can.offer.Folders, options.FolderDigest(folder))
		}
	}
	where := "Each context has a workspace of its own, empty at first; files that the agent makes or changes come back as the artifact \"files\"."
	switch a.spec.Source.Kind {
	case domain.Clone:
		where = "Each context works in its own clone of the operator's repository; the changes come back as the artifact \"changes.patch\"."
	case domain.Shared:
		where = "All contexts work in one folder of the operator's, where the changes stay."
	}
	input, output := translate.InputModes(can.takes), translate.OutputModes(a.spec.Source)
	if len(cfg.Repos) > 0 {
		where = "A context whose first message names a repository, in the option repo, works in its own copy of that, uncommitted work included; " +
			"the changes come back as the artifact \"changes.patch\". If it names none: " + strings.ToLower(where[:1]) + where[1:]
		for _, mode := range translate.OutputModes(domain.Source{Kind: domain.Clone}) {
			if !slices.Contains(output, mode) {
				output = append(output, mode)
			}
		}
	}
	return &a2a.AgentCard{
		Name: cmp.Or(cfg.AgentName, p.Title),
		Description: fmt.Sprintf("A coding agent served by acpbridge: %s, through the ACP adapter %s. %s A context remembers its earlier turns until it has gone unused for %v, or the storage is full and it is the oldest.",
			p.Title, cmp.Or(can.name, name), where, cfg.Retention),
		Version:            service.Version(),
		Capabilities:       a2a.AgentCapabilities{Extensions: []a2a.AgentExtension{can.offer.Extension()}},
		DefaultInputModes:  input,
		DefaultOutputModes: output,
		Skills: []a2a.AgentSkill{{
			ID:          "coding",
			Name:        "Coding",
			Description: "Reads, writes and runs code to carry out a task that is given in words.",
			Tags:        []string{"code", "files", "shell"},
			Examples:    []string{"Write a Go function that reverses a string, with a test, and run the test."},
			InputModes:  input,
			OutputModes: output,
		}},
	}
}
