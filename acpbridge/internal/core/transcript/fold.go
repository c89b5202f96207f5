package transcript

import (
	"cmp"
	"slices"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
)

// folding holds the items that later events may change.
type folding struct {
	answer, thought *item
	plan            *item // while nothing else has followed it
	calls           []*item
	asks            []*item // that wait for the operator
	ending          *item
	steering        bool // a message is on its way to the agent

	accrued domain.Budget   // by the gateway's count, in this turn
	refused map[string]bool // between tasks
}

// fold is the table of what each event does to the transcript.
func (d *draft) fold(event telemetry.Event) {
	switch e := event.(type) {
	case telemetry.MessageTaken:
		it, edit := d.begin(e.Kind)
		it.Text, it.Attachments, it.Actor = edit.prose(e.Text, maxTextBytes), edit.lines(e.Attachments), edit.line(e.Actor)
		d.steering = e.Kind == domain.EntrySteer
		d.touch(it)
	case telemetry.Steered:
		if d.steering && e.Err != nil {
			d.notice("The agent did not take that message: " + e.Err.Error() + ".")
		}
		d.steering = false
	case telemetry.OutcomeChosen:
		d.outcome(e)
	case telemetry.Said:
		d.say(e)
	case telemetry.PlanChanged:
		d.planned(e)
	case telemetry.ToolChanged:
		d.toolChanged(e)
	case telemetry.TerminalCreated, telemetry.TerminalPrinted, telemetry.TerminalExited:
		d.terminal(e)
	case telemetry.ApprovalAsked:
		if it := d.permission(e.Permission); it != nil {
			it.Open, d.asks = true, append(d.asks, it)
		}
	case telemetry.Permission:
		d.verdict(e)
	case telemetry.Refused:
		d.permission(telemetry.Permission{Source: "host", Kind: e.Kind, Title: e.Title, By: "bridge", Reason: e.Reason})
	case telemetry.Noticed:
		d.notice(string(e))
	case telemetry.QuestionDeclined:
		d.notice("A question of the agent's was not passed on: " + e.Reason + ".")
	case telemetry.Acted:
		if it := d.ending; e.Action == telemetry.ActionCancel && e.Err == nil && it != nil && it.Actor == "" {
			it.Actor = d.editorOf(it).line(e.Actor)
			d.touch(it)
		}
	case telemetry.ModelRequested:
		d.accrued, d.spent = d.accrued.Plus(e.Usage), d.spent.Plus(e.Usage)
	case telemetry.TurnEnded:
		d.turnEnded(e.Usage)
	}
}

// begin returns a new item that ends the answer, the thought and the plan before it. A notice or a verdict
// does not: those may come in the middle of a sentence.
func (d *draft) begin(kind domain.EntryKind) (*item, editor) {
	d.pause(d.answer)
	d.pause(d.thought)
	d.plan = nil
	return d.newItem(kind)
}

func (d *draft) outcome(e telemetry.OutcomeChosen) {
	it, edit := d.begin(domain.EntryQuestion)
	d.endSpeech()
	if e.State != domain.NeedsAnswer {
		d.endWork()
		it = cmp.Or(d.ending, it) // the store has refused that one
		it.Kind, it.Ending, d.ending = domain.EntryEnding, e.State, it
	}
	it.Text = edit.prose(e.Text, maxTextBytes)
	d.touch(it)
}

func (d *draft) planned(e telemetry.PlanChanged) {
	if d.full() {
		return
	}
	if d.plan == nil {
		d.plan, _ = d.begin(domain.EntryPlan)
	}
	d.plan.Plan = d.editorOf(d.plan).plan(e.Steps)
	d.touch(d.plan)
}

func (d *draft) notice(text string) {
	if !d.full() {
		it, edit := d.newItem(domain.EntryNotice)
		it.Text = edit.plain(text, maxInputBytes)
		d.touch(it)
	}
}

// verdict goes to the request that waited for it, or to the tool call that policy allows, or else in an entry of its own.
func (d *draft) verdict(e telemetry.Permission) {
	if at := slices.IndexFunc(d.asks, func(it *item) bool { return it.Permission.ApprovalID == e.ApprovalID }); at >= 0 {
		it := d.asks[at]
		it.Open, it.Interrupted, d.asks = false, false, slices.Delete(d.asks, at, at+1)
		d.describe(it, e)
	} else if it := d.callWithID(e.ToolCallID); it != nil && e.Allow && e.By == "policy" {
		it.call.Allowed = d.editorOf(it).line(cmp.Or(e.Reason, "allowed"))
		d.touch(it)
	} else if d.task != "" || d.firstRefusal(e.Title) {
		d.permission(e)
	}
}

// firstRefusal keeps a process that the agent has left behind from filling the transcript with its retries.
func (d *draft) firstRefusal(what string) bool {
	if d.refused == nil {
		d.refused = map[string]bool{}
	}
	if what = what[:min(len(what), maxLineBytes)]; d.refused[what] || len(d.refused) > maxListed {
		return false
	}
	if d.refused[what] = true; len(d.refused) > maxListed {
		d.notice("Further refusals between tasks are only in the log.")
	}
	return len(d.refused) <= maxListed
}

func (d *draft) permission(e telemetry.Permission) *item {
	if d.full() {
		return nil
	}
	it, _ := d.newItem(domain.EntryPermission)
	d.describe(it, e)
	return it
}

func (d *draft) describe(it *item, e telemetry.Permission) {
	edit := d.editorOf(it)
	it.Actor, it.Permission = edit.line(e.Actor), &domain.Permission{
		Source: e.Source, ToolCallID: edit.line(e.ToolCallID), Kind: edit.line(e.Kind), Title: edit.line(e.Title),
		Command: edit.plain(e.Command, maxInputBytes), Paths: edit.lines(e.Paths),
		Allowed: e.Allow, By: e.By, Reason: edit.line(e.Reason), ApprovalID: e.ApprovalID, Outcome: e.Outcome,
	}
	d.touch(it)
}

// turnEnded adds to the cost what the gateway has not counted already.
func (d *draft) turnEnded(usage domain.Budget) {
	it, _ := d.begin(domain.EntryCost)
	d.endSpeech()
	d.endWork()
	it.Cost = &usage
	d.touch(it)

	rest := usage
	if d.accrued != (domain.Budget{}) {
		rest = domain.Budget{Turns: usage.Turns, CostUSD: max(0, usage.CostUSD-d.accrued.CostUSD), Unpriced: usage.Unpriced, OtherCost: usage.OtherCost}
	}
	d.spent, d.accrued = d.spent.Plus(rest), domain.Budget{}
}

// endWork marks what is still open. A verdict may yet come, to say that its request was withdrawn.
func (d *draft) endWork() {
	for _, it := range slices.Concat(d.calls, d.asks) {
		d.interrupt(it)
	}
}
