package turn

import (
	acp "github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/acpclient"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

// bill returns what the agent has used since the last call: as the gateway counted it if its requests pass
// there, and otherwise as the agent reports it. What the gateway did not count goes on the account's
// record. ending is that of the turn which the bill closes, or nil before a turn.
func (t *turn) bill(ending *acpclient.Ending) domain.Budget {
	counted, own := t.Instance.Traffic.Bill(), t.Instance.Adapter.Bill()
	var uncounted domain.Budget
	if ending != nil {
		uncounted.Turns = 1
	}
	if t.Instance.Credential().Metered {
		if counted.Unpriced {
			uncounted.CostUSD, uncounted.OtherCost = max(0, own.CostUSD-counted.Usage.CostUSD), own.OtherCost
			uncounted.Unpriced = own.CostUSD == 0 || own.Unpriced
		}
		t.Account.Report(uncounted)
		return counted.Usage.Plus(uncounted)
	}
	if uncounted = uncounted.Plus(own); ending != nil {
		uncounted = uncounted.Plus(tokensOf(ending.Usage))
	}
	// Work for which the agent names no cost was not free.
	worked := ending != nil && (uncounted.TotalTokens > 0 || ending.StopReason == acp.StopReasonEndTurn)
	t.Account.Report(uncounted.Plus(domain.Budget{Unpriced: worked && own.CostUSD == 0}))
	return uncounted
}

// tokensOf does not trust the agent to count upward.
func tokensOf(reported *acp.Usage) domain.Budget {
	if reported == nil {
		return domain.Budget{}
	}
	count := func(n *int64) int64 {
		if n == nil {
			return 0
		}
		return min(max(0, *n), 1<<40)
	}
	return domain.Budget{
		InputTokens: count(&reported.InputTokens), OutputTokens: count(&reported.OutputTokens),
		CachedReadTokens: count(reported.CachedReadTokens), CachedWriteTokens: count(reported.CachedWriteTokens),
		ThoughtTokens: count(reported.ThoughtTokens), TotalTokens: count(&reported.TotalTokens),
	}
}
