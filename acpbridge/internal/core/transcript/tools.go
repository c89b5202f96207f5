package transcript

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
)

// maxCalls of a task's stay in memory, for updates. Some follow the call's end, as Claude's final diff does.
const maxCalls = 128

// call is a tool call with its updates folded in.
type call struct {
	domain.ToolCall
	id, terminal string // as they came. A command that no call of the agent's has shown yet has no id.

	printed, shown output
	result         string
}

func (c *call) size() int {
	size := len(c.Title) + len(c.Input) + len(c.Paths)*200 + len(c.printed.kept) + len(c.shown.kept) + len(c.result)
	for _, diff := range c.Diffs {
		size += len(diff.Path) + len(diff.Old) + len(diff.New)
	}
	return size
}

func (c *call) render(e editor, growing bool) *domain.ToolCall {
	tool := c.ToolCall
	if tool.Output = c.printed.text(e, growing); len(c.printed.kept) == 0 {
		tool.Output = cmp.Or(c.shown.text(e, growing), c.result)
	}
	return &tool
}

func (d *draft) lastCall(is func(*item) bool) *item {
	for _, it := range slices.Backward(d.calls) {
		if is(it) {
			return it
		}
	}
	return nil
}

func (d *draft) callWithID(id string) *item {
	return d.lastCall(func(it *item) bool { return id != "" && it.call.id == id })
}

func (d *draft) callShowing(terminal string) *item {
	return d.lastCall(func(it *item) bool { return terminal != "" && it.call.terminal == terminal })
}

// newCall makes room by forgetting the oldest call that has ended, or else the oldest. It returns nil if the draft is full.
func (d *draft) newCall(id string) *item {
	if d.full() {
		return nil
	}
	if len(d.calls) == maxCalls {
		oldest := max(0, slices.IndexFunc(d.calls, func(it *item) bool { return !it.Open }))
		d.interrupt(d.calls[oldest])
		d.calls = slices.Delete(d.calls, oldest, oldest+1)
	}
	it, _ := d.begin(domain.EntryTool)
	it.Open, it.call, d.calls = true, &call{id: id, ToolCall: domain.ToolCall{Kind: "other", Status: "pending"}}, append(d.calls, it)
	return it
}

func (d *draft) toolChanged(e telemetry.ToolChanged) {
	it := d.callWithID(e.ID)
	if it == nil || e.Begins && !it.Open {
		if it = d.callShowing(e.Terminal); it == nil || it.call.id != "" {
			it = d.newCall(e.ID)
		}
	}
	if it == nil {
		return
	}
	c, edit := it.call, d.editorOf(it)
	c.id, c.ID, c.terminal = e.ID, edit.line(e.ID), cmp.Or(c.terminal, e.Terminal)
	c.Title, c.Kind, c.Status = cmp.Or(edit.line(e.Title), c.Title), cmp.Or(edit.line(e.Kind), c.Kind), cmp.Or(edit.line(e.Status), c.Status)
	c.Input, c.result, c.ExitCode = cmp.Or(edit.value(e.Input, maxInputBytes), c.Input), cmp.Or(edit.value(e.Result, maxOutputBytes), c.result), cmp.Or(e.ExitCode, c.ExitCode)
	if c.Input == "" && len(e.Title) > maxLineBytes { // Gemini has a command nowhere else
		c.Input = edit.plain(e.Title, maxInputBytes)
	}
	if len(e.Paths) > 0 {
		c.Paths = edit.lines(e.Paths)
	}
	if len(e.Diffs) > 0 {
		c.Diffs = edit.diffs(e.Diffs)
	}
	if c.printed.add(e.Printed); e.Shown != "" {
		c.shown.set(e.Shown)
	}
	it.settle(e.Took)
	d.touch(it)
}

// settle has a call open until its status is final.
func (it *item) settle(took time.Duration) {
	ended := it.call.Status == "completed" || it.call.Status == "failed"
	if ended && it.Open {
		it.call.Seconds = math.Round(took.Seconds()*10) / 10
	}
	it.Open, it.Interrupted = !ended, false
}

// terminal shows a command that the bridge runs. It belongs to the call that is open for one, or else is a call by itself.
func (d *draft) terminal(event telemetry.Event) {
	var it *item
	switch e := event.(type) {
	case telemetry.TerminalCreated:
		it = d.lastCall(func(it *item) bool { return it.Open && it.call.Kind == "execute" && it.call.terminal == "" })
		if it == nil {
			if it = d.newCall(""); it == nil {
				return
			}
			it.call.ID, it.call.Title, it.call.Kind, it.call.Status = e.ID, d.editorOf(it).line(e.Command), "execute", "in_progress"
		}
		it.call.terminal = e.ID
	case telemetry.TerminalPrinted:
		if it = d.callShowing(e.ID); it != nil {
			it.call.printed.add(e.Text)
		}
	case telemetry.TerminalExited:
		if it = d.callShowing(e.ID); it != nil {
			it.exited(e)
		}
	}
	if it != nil {
		d.touch(it)
	}
}

func (it *item) exited(e telemetry.TerminalExited) {
	c, status := it.call, "failed"
	if e.Signal != "" {
		c.printed.add("\n[ended by " + e.Signal + "]")
	} else if c.ExitCode = &e.Code; e.Code == 0 {
		status = "completed"
	}
	if c.id == "" {
		c.Status = status
		it.settle(time.Since(it.Time))
	}
}
