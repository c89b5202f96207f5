package turn

import (
	acp "github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

// bill returns what the agent has used since the last call: as the gateway counted it
// if its requests pass there, and otherwise as the agent reports it.
func (t *turn) bill(reported *acp.Usage) domain.Budget {
	counted, own := t.Instance.Traffic.Bill(), t.Instance.Adapter.Bill()
	if !t.Instance.Credential().Metered {
		return tokensOf(reported).Plus(own)
	}
	if counted.Unpriced {
		counted.Usage.CostUSD, counted.Usage.Unpriced = max(counted.Usage.CostUSD, own.CostUSD), own.CostUSD == 0 || own.Unpriced
		counted.Usage.OtherCost = own.OtherCost
	}
	return counted.Usage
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
