package result

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/ambassy/ambassy/shared/parts"
)

const (
	// answerName is the artifact that an Ambassy agent ends with a summary of its turn.
	answerName = "acp-answer"
	maxSteps   = 10
)

// Activity is what an agent says that it did. Its texts are single lines, safe to show.
type Activity struct {
	Steps               []Step        `json:"steps,omitempty" jsonschema:"Its last tool calls, oldest first."`
	StepCount           int           `json:"stepCount" jsonschema:"How many tool calls it made in all."`
	Context             *ContextUsage `json:"context,omitempty" jsonschema:"How full its context window is. When nearly full, start a new conversation."`
	Model               string        `json:"model,omitempty"`
	Effort              string        `json:"effort,omitempty"`
	CostUSD             float64       `json:"costUsd,omitempty" jsonschema:"Of this task, if known."`
	ConversationCostUSD float64       `json:"conversationCostUsd,omitempty"`
	Cost                *Money        `json:"cost,omitempty" jsonschema:"Of this task, where the agent counts in another currency."`
	ConversationCost    *Money        `json:"conversationCost,omitempty"`
}

// Money is an amount in a currency other than US dollars.
type Money struct {
	Amount   float64 `json:"amount"`
	Currency string  `json:"currency"`
}

func (m *Money) String() string {
	return strings.Replace(Dollars(m.Amount), "$", "", 1) + " " + m.Currency
}

// Step is one tool call of the agent's.
type Step struct {
	Title    string  `json:"title"`
	Kind     string  `json:"kind,omitempty"`
	Status   string  `json:"status,omitempty" jsonschema:"completed, failed, unfinished or unknown. Only completed is a success."`
	ExitCode *int    `json:"exitCode,omitempty"`
	Seconds  float64 `json:"seconds,omitempty"`
	Error    string  `json:"error,omitempty"`
}

// ContextUsage is how much of a model's context window is taken.
type ContextUsage struct {
	UsedTokens int64 `json:"usedTokens"`
	SizeTokens int64 `json:"sizeTokens"`
}

type spending struct {
	CostUSD   float64
	Unpriced  bool
	OtherCost *Money
}

// known is 0 if only a part of the cost is known, which would pass for a cheap task.
func (s spending) known() float64 {
	if s.Unpriced {
		return 0
	}
	return s.CostUSD
}

func (s spending) other() *Money {
	if s.OtherCost == nil || s.OtherCost.Amount <= 0 {
		return nil
	}
	return &Money{s.OtherCost.Amount, oneLine(s.OtherCost.Currency)}
}

// Activity returns nil unless the task's answer ends with a summary.
func (r *Report) Activity() *Activity {
	var summary struct {
		Activity
		ToolCalls     *int
		Usage, Budget spending
	}
	if answer := r.named(answerName); answer == nil || parts.DecodeData(answer.Parts, &summary) != nil || summary.ToolCalls == nil {
		return nil
	}
	a := &summary.Activity
	a.StepCount, a.CostUSD, a.ConversationCostUSD = max(*summary.ToolCalls, len(a.Steps)), summary.Usage.known(), summary.Budget.known()
	a.Cost, a.ConversationCost = summary.Usage.other(), summary.Budget.other()
	a.Model, a.Effort, a.Steps = oneLine(a.Model), oneLine(a.Effort), a.Steps[max(0, len(a.Steps)-maxSteps):]
	for i := range a.Steps {
		step := &a.Steps[i]
		step.Title, step.Kind, step.Status, step.Error = oneLine(step.Title), oneLine(step.Kind), oneLine(step.Status), oneLine(step.Error)
	}
	return a
}

// Lines says the same in words.
func (a *Activity) Lines() []string {
	lines := []string{fmt.Sprintf("steps: %d", a.StepCount)}
	if n := len(a.Steps); n > 0 && n < a.StepCount {
		lines[0] += fmt.Sprintf(", of which these %d were among the last", n)
	}
	for _, step := range a.Steps {
		lines = append(lines, "  "+step.describe())
		if step.Error != "" {
			lines = append(lines, "    error: "+step.Error)
		}
	}
	if c := a.Context; c != nil && c.SizeTokens > 0 {
		lines = append(lines, fmt.Sprintf("context: %.0f%% full (%s of %s tokens)",
			100*float64(c.UsedTokens)/float64(c.SizeTokens), humanize.Comma(c.UsedTokens), humanize.Comma(c.SizeTokens)))
	}
	if model := a.Model; model != "" {
		if model == "default" {
			model = "the agent's default"
		}
		lines = append(lines, "model: "+model)
	}
	if a.Effort != "" && a.Effort != "default" {
		lines = append(lines, "effort: "+a.Effort)
	}
	switch {
	case a.Cost != nil && a.ConversationCost != nil && *a.ConversationCost != *a.Cost:
		lines = append(lines, fmt.Sprintf("cost: %s (the whole conversation: %s)", a.Cost, a.ConversationCost))
	case a.Cost != nil:
		lines = append(lines, "cost: "+a.Cost.String())
	case a.CostUSD > 0 && a.ConversationCostUSD > a.CostUSD:
		lines = append(lines, fmt.Sprintf("cost: %s (the whole conversation: %s)", Dollars(a.CostUSD), Dollars(a.ConversationCostUSD)))
	case a.CostUSD > 0:
		lines = append(lines, "cost: "+Dollars(a.CostUSD))
	}
	return lines
}

// describe puts the title last, where it cannot pass for the outcome.
func (s Step) describe() string {
	outcome := []string{s.Status}
	if s.ExitCode != nil {
		outcome = append(outcome, "exit "+strconv.Itoa(*s.ExitCode))
	}
	if s.Seconds >= 1 {
		outcome = append(outcome, fmt.Sprintf("%.0fs", s.Seconds))
	}
	return fmt.Sprintf("[%s] %s: %s", strings.Join(outcome, ", "), s.Kind, s.Title)
}

// Dollars writes an amount so that a small one does not read as nothing.
func Dollars(amount float64) string {
	switch {
	case amount < 0.0001:
		return "<$0.0001"
	case amount < 0.01:
		return fmt.Sprintf("$%.4f", amount)
	default:
		return fmt.Sprintf("$%.2f", amount)
	}
}

// DataBesideSummary returns an artifact's data, less the part that the result's Activity stands for.
func (r *Result) DataBesideSummary(artifact *Artifact) []json.RawMessage {
	if r.Activity == nil || artifact.Name != answerName {
		return artifact.Data
	}
	return artifact.Data[:max(0, len(artifact.Data)-1)]
}
