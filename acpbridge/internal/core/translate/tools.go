package translate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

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
	// Error is the start of what a failed call printed.
	Error string `json:"error,omitempty"`
}

func (t *Tool) ended() bool {
	return t.Status == acp.ToolCallStatusCompleted || t.Status == acp.ToolCallStatusFailed
}

func (t *Task) toolCall(call *acp.SessionUpdateToolCall) []a2a.Event {
	if known := t.tools[clip(call.ToolCallId)]; known != nil && known.ended() {
		delete(t.tools, known.ID) // some models number their calls afresh in each response
	}
	tool, _ := t.track(&acp.SessionToolCallUpdate{
		ToolCallId: call.ToolCallId, Title: acp.PatchSet(call.Title), Kind: acp.PatchSet(call.Kind),
		Status: acp.PatchSet(call.Status), Locations: acp.PatchSet(call.Locations), Content: acp.PatchSet(call.Content),
	})
	return t.toolLine(tool)
}

func (t *Task) toolCallUpdate(change *acp.SessionToolCallUpdate) []a2a.Event {
	tool, statusChanged := t.track(change)
	if statusChanged {
		return t.toolLine(tool)
	}
	if _, moved := change.Locations.Value(); moved {
		t.spend(len(strings.Join(tool.Paths, ""))) // kept, though not sent yet
	}
	return nil
}

// track also starts a call that is not known: Gemini announces one only by asking permission for it.
func (t *Task) track(change *acp.SessionToolCallUpdate) (tool *Tool, statusChanged bool) {
	id := clip(change.ToolCallId)
	tool, known := t.tools[id]
	if !known {
		tool = &Tool{ID: id, Kind: acp.ToolKindOther, Status: acp.ToolCallStatusPending}
		t.tools[id] = tool
		t.openTools = append(t.openTools, tool)
		t.calls++
	}
	title, _ := change.Title.Value()
	kind, _ := change.Kind.Value()
	status, _ := change.Status.Value()
	tool.Title, tool.Kind = cmp.Or(clip(title), tool.Title), cmp.Or(clip(kind), tool.Kind)
	if locations, ok := change.Locations.Value(); ok {
		tool.Paths = nil
		for _, location := range locations[:min(len(locations), maxListed)] {
			tool.Paths = append(tool.Paths, clip(location.Path))
		}
	}
	if status == "" || status == tool.Status || tool.ended() {
		return tool, !known
	}

	tool.Status = clip(status)
	if tool.ended() {
		t.openTools = slices.DeleteFunc(t.openTools, func(open *Tool) bool { return open == tool })
	}
	if status == acp.ToolCallStatusFailed {
		t.failedCalls++
		content, _ := change.Content.Value()
		for _, c := range content {
			if c.Content != nil && c.Content.Content.Text != nil {
				tool.Error = cmp.Or(tool.Error, clip(c.Content.Content.Text.Text))
			}
		}
	}
	return tool, true
}

func (t *Task) toolLine(tool *Tool) []a2a.Event {
	t.interrupted = true
	status := strings.ReplaceAll(string(tool.Status), "_", " ")
	return t.Progress(KindTool, fmt.Sprintf("%s: %s (%s)", tool.Kind, cmp.Or(tool.Title, string(tool.ID)), status), tool)
}

// ToolCalls counts the task's tool calls, and those of them that failed.
func (t *Task) ToolCalls() (all, failed int) { return t.calls, t.failedCalls }

// OpenTool returns the turn's oldest tool call that has not ended.
func (t *Task) OpenTool() (Tool, bool) {
	if len(t.openTools) == 0 {
		return Tool{}, false
	}
	return *t.openTools[0], true
}

func (t *Task) plan(entries []acp.PlanEntry) []a2a.Event {
	t.interrupted = true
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
