package translate

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	acp "github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/shared/safetext"
)

const (
	maxLineBytes = 500
	maxListed    = 100 // paths of a tool call, entries of a plan
)

// Tool is the data part of a tool update.
type Tool struct {
	ID     acp.ToolCallId     `json:"toolCallId"`
	Title  string             `json:"title"`
	Kind   acp.ToolKind       `json:"kind"`
	Status acp.ToolCallStatus `json:"status"`
	Paths  []string           `json:"paths,omitempty"`
	// Seconds is the call's time so far.
	Seconds  float64 `json:"seconds"`
	ExitCode *int    `json:"exitCode,omitempty"`
	// Error is the start of what a failed call printed.
	Error string `json:"error,omitempty"`

	started  time.Time
	unnamed  bool           // it is a command that the model is still writing
	mcp      bool           // Codex gives such a call the kind execute
	terminal acp.TerminalId // that it shows
	output   string         // its start
	shown    string         // the last text that it showed while it ran
}

func (t *Tool) ended() bool {
	return t.Status == acp.ToolCallStatusCompleted || t.Status == acp.ToolCallStatusFailed
}

func (t *Tool) isCommand() bool { return t.Kind == acp.ToolKindExecute }

func (t *Tool) name() string { return cmp.Or(t.Title, string(t.ID)) }

func (t *Tool) timeTo(now time.Time) { t.Seconds = math.Round(now.Sub(t.started).Seconds()*10) / 10 }

func (t *Tool) took() time.Duration { return time.Duration(math.Round(t.Seconds)) * time.Second }

func (t *Task) toolCall(call *acp.SessionUpdateToolCall) []a2a.Event {
	if known := t.tools[clip(call.ToolCallId)]; known != nil && known.ended() {
		delete(t.tools, known.ID) // some models number their calls afresh in each response
	}
	change := &acp.SessionToolCallUpdate{
		ToolCallId: call.ToolCallId, Title: acp.PatchSet(call.Title), Kind: acp.PatchSet(call.Kind),
		Status: acp.PatchSet(call.Status), Locations: acp.PatchSet(call.Locations), Content: acp.PatchSet(call.Content),
		Meta: acp.PatchSet(call.Meta), RawInput: acp.PatchSet(call.RawInput), RawOutput: acp.PatchSet(call.RawOutput),
	}
	tool, _ := t.track(change)
	t.emitTool(tool, change, true)
	// Claude calls it "Terminal" until then, and opencode "bash".
	if tool.unnamed = tool.isCommand() && tool.Status == acp.ToolCallStatusPending && lacksCommand(call.RawInput); tool.unnamed {
		t.interrupted = true
		t.spend(eventCost + len(tool.ID) + len(tool.Title) + len(strings.Join(tool.Paths, ""))) // kept, though not sent yet
		return nil
	}
	return t.toolLine(tool)
}

// lacksCommand reports whether a call's input says no more than where it will run.
func lacksCommand(rawInput json.RawMessage) bool {
	var input map[string]json.RawMessage
	if json.Unmarshal(rawInput, &input) != nil || input == nil {
		return false
	}
	delete(input, "cwd")
	return len(input) == 0
}

func (t *Task) toolCallUpdate(change *acp.SessionToolCallUpdate) []a2a.Event {
	tool, news := t.track(change)
	t.emitTool(tool, change, false)
	if news {
		return t.toolLine(tool)
	}
	if _, moved := change.Locations.Value(); moved {
		t.spend(len(strings.Join(tool.Paths, ""))) // kept, though not sent yet
	}
	return nil
}

// track also starts a call that is not known: Gemini announces one only by asking permission for it.
// It reports whether the caller should hear of the change.
func (t *Task) track(change *acp.SessionToolCallUpdate) (tool *Tool, news bool) {
	id := clip(change.ToolCallId)
	tool, known := t.tools[id]
	if !known {
		tool = &Tool{ID: id, Kind: acp.ToolKindOther, Status: acp.ToolCallStatusPending, started: t.Now()}
		t.tools[id] = tool
		t.openTools = append(t.openTools, tool)
		t.addStep(tool)
		t.calls++
	}
	title, before := t.quote(valueOf(change.Title)), tool.Title
	tool.Title, tool.Kind = cmp.Or(title, tool.Title), cmp.Or(clip(valueOf(change.Kind)), tool.Kind)
	if _ = valueOf(change.Meta).Get("is_mcp_tool_call", &tool.mcp); tool.mcp {
		tool.Kind = acp.ToolKindOther
	}
	if locations, ok := change.Locations.Value(); ok {
		tool.Paths = nil
		for _, location := range locations[:min(len(locations), maxListed)] {
			tool.Paths = append(tool.Paths, clip(location.Path))
		}
	}
	if tool.Status == acp.ToolCallStatusFailed && tool.Error == "" { // the reason may follow
		tool.Error = t.quote(errorText(change))
		return tool, tool.Error != ""
	}
	if tool.ended() {
		return tool, false
	}
	t.trackOutput(tool, change)
	status := valueOf(change.Status)
	if status == "" || status == tool.Status {
		return tool, !known || tool.unnamed && tool.Title != before
	}
	if tool.Status = clip(status); tool.ended() {
		t.endTool(tool, change)
	}
	return tool, true
}

func (t *Task) trackOutput(tool *Tool, change *acp.SessionToolCallUpdate) {
	tool.ExitCode = cmp.Or(exitCode(tool.Kind, change), tool.ExitCode)
	if tool.output == "" {
		tool.output = t.quote(printed(change))
		t.spend(len(tool.output))
	}
	if text := firstText(change); text != "" && cmp.Or(valueOf(change.Status), tool.Status) == acp.ToolCallStatusInProgress {
		before := len(tool.shown)
		tool.shown = t.quote(text)
		t.spend(len(tool.shown) - before)
	}
	for _, content := range valueOf(change.Content) {
		if content.Terminal != nil && tool.terminal == "" {
			tool.terminal = clip(content.Terminal.TerminalId)
			t.spend(len(tool.terminal))
		}
	}
}

func (t *Task) endTool(tool *Tool, change *acp.SessionToolCallUpdate) {
	t.openTools = slices.DeleteFunc(t.openTools, func(open *Tool) bool { return open == tool })
	if code, exited := t.exits[tool.terminal]; exited {
		tool.ExitCode = &code
	}
	if orZero(tool.ExitCode) != 0 {
		tool.Status = acp.ToolCallStatusFailed // Gemini and opencode call it completed
	}
	if tool.Status == acp.ToolCallStatusFailed {
		t.failedCalls++
		tool.Error = cmp.Or(t.quote(errorText(change)), tool.output, tool.shown)
	}
}

// Permitted notes that a call may go ahead, so that its time leaves out the wait for that.
// Claude and Gemini leave a command pending while it runs.
func (t *Task) Permitted(id acp.ToolCallId) []a2a.Event {
	tool := t.tools[clip(id)]
	if tool == nil || tool.ended() {
		return nil
	}
	if tool.started = t.Now(); !tool.isCommand() || tool.Status != acp.ToolCallStatusPending {
		return nil
	}
	tool.Status = acp.ToolCallStatusInProgress
	t.emitTool(tool, &acp.SessionToolCallUpdate{}, false)
	return t.toolLine(tool)
}

func (t *Task) toolLine(tool *Tool) []a2a.Event {
	t.interrupted, tool.unnamed = true, false
	tool.timeTo(t.Now())
	state := strings.ReplaceAll(string(tool.Status), "_", " ")
	switch {
	case tool.ended() && tool.ExitCode != nil:
		state += fmt.Sprintf(", exit %d", *tool.ExitCode)
	case tool.stepStatus() == StepUnknown:
		state += ", exit unknown"
	}
	if tool.ended() && tool.Seconds >= 1 {
		state += ", " + tool.took().String()
	}
	line := fmt.Sprintf("%s: %s (%s)", tool.Kind, tool.name(), state)
	return t.Progress(KindTool, joinNonEmpty(": ", line, strings.Join(strings.Fields(tool.Error), " ")), tool)
}

// ToolCalls counts the task's tool calls, and those of them that failed.
func (t *Task) ToolCalls() (all, failed int) { return t.calls, t.failedCalls }

// ToolIsOpen reports whether one of the turn's tool calls has not ended.
func (t *Task) ToolIsOpen() bool { return len(t.openTools) > 0 }

// StillRunning names the oldest call that is in progress, or else the oldest that is open, with its time so far.
func (t *Task) StillRunning() []a2a.Event {
	tool := t.openTools[max(0, slices.IndexFunc(t.openTools, func(open *Tool) bool { return open.Status == acp.ToolCallStatusInProgress }))]
	tool.timeTo(t.Now())
	return t.Progress(KindWaiting, fmt.Sprintf("Still running after %v: %s", tool.took(), tool.name()), tool)
}

// EndTurn stops the clocks of the calls that the turn has left open.
func (t *Task) EndTurn() {
	for _, tool := range t.openTools {
		tool.timeTo(t.Now())
	}
}

// quote masks and bounds a title or a call's output. A command line may hold any secret.
func (t *Task) quote(text string) string {
	if text == "" {
		return ""
	}
	return clip(t.Secrets.Quote(text))
}

func (t *Task) plan(entries []acp.PlanEntry) []a2a.Event {
	t.interrupted = true
	t.emitPlan(entries)
	checklist, listed := "Plan:", []acp.PlanEntry{}
	for _, e := range entries[:min(len(entries), maxListed)] {
		mark := map[acp.PlanEntryStatus]string{acp.PlanEntryStatusCompleted: "x", acp.PlanEntryStatusInProgress: ">"}[e.Status]
		checklist += fmt.Sprintf("\n[%1s] %s", mark, clip(e.Content))
		listed = append(listed, acp.PlanEntry{Content: clip(e.Content), Priority: clip(e.Priority), Status: clip(e.Status)})
	}
	return t.Progress(KindPlan, checklist, map[string]any{"entries": listed})
}

// clip bounds any text of the agent's, ids and enumerations included.
func clip[T ~string](text T) T { return T(safetext.Shorten(string(text), maxLineBytes)) }
