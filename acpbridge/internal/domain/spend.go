package domain

// Spend is what one caller has used with one agent on one day, or a part of that.
type Spend struct {
	Day   string // in UTC, as 2026-01-31
	Owner string
	// Reported says that the figures are the agent's own, which no cap counts. Otherwise they are the gateway's.
	Reported bool
	Budget   Budget
}
