package conversation

import (
	"math"
	"sync"

	acp "github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/acpbridge/internal/core/translate"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
)

// Session says what the agent remembered when a task reached it.
type Session string

const (
	sessionNew       Session = "new"       // the conversation began with this task
	sessionLive      Session = "live"      // the same process as before
	sessionResumed   Session = "resumed"   // a new process, with the memory kept
	sessionRestarted Session = "restarted" // a new process, with the memory lost
)

// summary is the data part that ends an answer.
type summary struct {
	StopReason      acp.StopReason      `json:"stopReason"`
	Usage           domain.Budget       `json:"usage"`
	Budget          domain.Budget       `json:"budget"`
	ToolCalls       int                 `json:"toolCalls"`
	FailedToolCalls int                 `json:"failedToolCalls"`
	Refusals        []translate.Refusal `json:"refusals"`
	Session         Session             `json:"session"`
}

// usageOf is what one turn used. The agent is not trusted to count upward.
func usageOf(reported *acp.Usage, costUSD float64) domain.Budget {
	usage := domain.Budget{Turns: 1, CostUSD: costUSD}
	if reported == nil {
		return usage
	}
	count := func(n *int64) int64 {
		if n == nil {
			return 0
		}
		return min(max(0, *n), 1<<40)
	}
	usage.InputTokens, usage.OutputTokens = count(&reported.InputTokens), count(&reported.OutputTokens)
	usage.CachedReadTokens, usage.CachedWriteTokens = count(reported.CachedReadTokens), count(reported.CachedWriteTokens)
	usage.ThoughtTokens, usage.TotalTokens = count(reported.ThoughtTokens), count(&reported.TotalTokens)
	return usage
}

func sum(a, b domain.Budget) domain.Budget {
	return domain.Budget{
		Turns:       a.Turns + b.Turns,
		InputTokens: a.InputTokens + b.InputTokens, OutputTokens: a.OutputTokens + b.OutputTokens,
		CachedReadTokens: a.CachedReadTokens + b.CachedReadTokens, CachedWriteTokens: a.CachedWriteTokens + b.CachedWriteTokens,
		ThoughtTokens: a.ThoughtTokens + b.ThoughtTokens, TotalTokens: a.TotalTokens + b.TotalTokens,
		CostUSD: dollars(a.CostUSD + b.CostUSD),
	}
}

func countTokens(m *telemetry.Metrics, usage domain.Budget) {
	m.Tokens("input", usage.InputTokens)
	m.Tokens("output", usage.OutputTokens)
	m.Tokens("cached_read", usage.CachedReadTokens)
	m.Tokens("cached_write", usage.CachedWriteTokens)
	m.Tokens("thought", usage.ThoughtTokens)
}

// meter turns an adapter's cost, which is a running total for its session, into amounts.
type meter struct {
	mu            sync.Mutex
	total, billed float64
	earlier       float64 // what a restored session had cost, until its first report
}

// restore notes what the session cost in earlier processes. ACP has the total carry
// on from there, as Claude's does after a clean exit. One that is lower has begun again.
func (m *meter) restore(spent float64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.earlier = spent
	m.settle()
}

func (m *meter) settle() {
	if m.total > 0 {
		if dollars(m.total) >= m.earlier {
			m.billed = max(m.billed, m.earlier)
		}
		m.earlier = 0
	}
}

func (m *meter) observe(update acp.SessionUpdate) {
	if u := update.UsageUpdate; u != nil && u.Cost != nil && u.Cost.Currency == "USD" {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.total = max(m.total, min(u.Cost.Amount, 1e9))
		m.settle()
	}
}

// bill returns the cost since the last call.
func (m *meter) bill() float64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	amount := dollars(m.total - m.billed)
	m.billed = m.total
	return max(0, amount)
}

// dollars rounds away the noise of adding binary fractions.
func dollars(amount float64) float64 { return math.Round(amount*1e9) / 1e9 }
