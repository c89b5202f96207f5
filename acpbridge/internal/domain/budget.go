package domain

import "math"

// Budget is what a turn, a task or a conversation has used.
type Budget struct {
	Turns             int64   `json:"turns"`
	InputTokens       int64   `json:"inputTokens"`
	OutputTokens      int64   `json:"outputTokens"`
	CachedReadTokens  int64   `json:"cachedReadTokens"`
	CachedWriteTokens int64   `json:"cachedWriteTokens"`
	ThoughtTokens     int64   `json:"thoughtTokens"`
	TotalTokens       int64   `json:"totalTokens"`
	CostUSD           float64 `json:"costUsd"`
	// Unpriced says that CostUSD leaves out a model whose price in dollars is not known.
	Unpriced bool `json:"unpriced,omitempty"`
	// OtherCost is what the agent reported in another currency.
	OtherCost Money `json:"otherCost,omitzero"`
}

// Money is an amount with its currency, such as "EUR".
type Money struct {
	Amount   float64 `json:"amount"`
	Currency string  `json:"currency"`
}

// Plus returns the sum of the two. Of two other currencies, it keeps the first.
func (b Budget) Plus(other Budget) Budget {
	b.Turns += other.Turns
	b.InputTokens += other.InputTokens
	b.OutputTokens += other.OutputTokens
	b.CachedReadTokens += other.CachedReadTokens
	b.CachedWriteTokens += other.CachedWriteTokens
	b.ThoughtTokens += other.ThoughtTokens
	b.TotalTokens += other.TotalTokens
	b.CostUSD = RoundUSD(b.CostUSD + other.CostUSD)
	b.Unpriced = b.Unpriced || other.Unpriced
	if b.OtherCost.Currency == "" || b.OtherCost.Currency == other.OtherCost.Currency {
		b.OtherCost = Money{RoundUSD(b.OtherCost.Amount + other.OtherCost.Amount), other.OtherCost.Currency}
	}
	return b
}

// RoundUSD rounds away the noise of adding binary fractions.
func RoundUSD(amount float64) float64 { return math.Round(amount*1e9) / 1e9 }
