package egress

import (
	_ "embed" // for the price table
	"slices"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

// priceFile is made by prices.jq, and names its source and date.
//
//go:embed prices.json
var priceFile []byte

// rates are in US dollars for a million tokens.
type rates struct {
	Input      float64 `json:"input"`
	Output     float64 `json:"output"`
	CacheRead  float64 `json:"cacheRead"`
	CacheWrite float64 `json:"cacheWrite"`
	// Above is the size of prompt past which a model's long rates hold.
	Above int64 `json:"above"`
}

type price struct {
	Rates rates   `json:"rates"`
	Long  []rates `json:"long"`
	// Modes are the rates for each value of speed or service_tier.
	Modes map[string]rates `json:"modes"`
}

var prices = sync.OnceValue(func() map[string]price {
	var file struct {
		Models map[string]price `json:"models"`
	}
	if err := json.Unmarshal(priceFile, &file); err != nil {
		panic(err)
	}
	return file.Models
})

func isPriced(model, mode string) bool {
	p, known := prices()[model]
	_, hasMode := p.Modes[mode]
	return known && (hasMode || slices.Contains([]string{"", "auto", "default", "standard"}, mode))
}

// cost returns what the tokens cost on a priced model. hourWrites of the cached ones are kept for an hour.
func cost(model, mode string, tokens domain.Budget, hourWrites int64) float64 {
	hourWrites = min(hourWrites, tokens.CachedWriteTokens)
	at := func(r rates) float64 {
		return (r.Input*float64(tokens.InputTokens) + r.Output*float64(tokens.OutputTokens+tokens.ThoughtTokens) +
			r.CacheRead*float64(tokens.CachedReadTokens) + r.CacheWrite*float64(tokens.CachedWriteTokens-hourWrites) +
			2*r.Input*float64(hourWrites)) / 1e6 // Anthropic's rule, which the table has no column for
	}
	p := prices()[model]
	amount := at(p.Rates)
	for _, long := range p.Long {
		if promptTokens(tokens) > long.Above {
			amount = at(long)
		}
	}
	// The table has a mode's rates only for short prompts, so a long one gets the same factor.
	if r, ok := p.Modes[mode]; ok && at(p.Rates) > 0 {
		amount *= at(r) / at(p.Rates)
	}
	return amount
}
