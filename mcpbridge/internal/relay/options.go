package relay

import (
	"context"
	"fmt"

	"github.com/dustin/go-humanize/english"

	"github.com/ambassy/ambassy/mcpbridge/internal/result"
	"github.com/ambassy/ambassy/mcpbridge/internal/upstream"
	"github.com/ambassy/ambassy/shared/options"
)

// checkOptions refuses options that the agent would ignore. Their values are for
// the agent to judge, whose card may not list its models yet.
//
// It reads the card anew: an agent that has since been replaced by one without
// the extension would take a read-only message and write.
func (r *Relay) checkOptions(ctx context.Context, agent *upstream.Agent, call Call) (refusal *result.Report) {
	if call.Options == (options.Options{}) {
		return nil
	}
	endpoint, err := r.reach(ctx, agent, false, func() (*upstream.Endpoint, error) { return agent.Rediscover(ctx) })
	if err != nil {
		return notSent(call.IDs, err)
	}
	if _, takesOptions := endpoint.Card.Offer(); takesOptions {
		return nil
	}
	keys := call.Options.Keys()
	return &result.Report{
		IDs:   call.IDs,
		Error: fmt.Sprintf("the %s %s cannot be kept: the card of agent %s lacks the extension %s", english.PluralWord(len(keys), "option", ""), english.WordSeries(keys, "and"), agent.Alias, options.URI),
		Note:  "The message was not sent. Ask without options, or ask another agent.",
	}
}
