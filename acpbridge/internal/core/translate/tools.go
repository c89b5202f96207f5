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

// tools follows a task's tool calls. Each new one is an event, so the output limit bounds them.
type tools struct {
	all           map[acp.ToolCallId]*Tool
	open          []*Tool
	count, failed int
}

func (s *tools) start(call *acp.SessionUpdateToolCall) *Tool {
	if known := s.all[shortID(call.ToolCallId)]; known != nil && known.ended() {
		delete(s.all, known.ID) // some models number their calls afresh in each response
	}
	tool, _ := s.update(&acp.SessionToolCallUpdate{
		ToolCallId: call.ToolCallId, Title: acp.PatchSet(call.Title), Kind: acp.PatchSet(call.Kind),
		Status: acp.PatchSet(call.Status), Locations: acp.PatchSet(call.Locations), Content: acp.PatchSet(call.Content),
	})
	return tool
}

// update also starts a call that is not known: Gemini announces one only by asking permission for it.
func (s *tools) update(change *acp.SessionToolCallUpdate) (tool *Tool, statusChanged bool) {
	id := shortID(change.ToolCallId)
	tool, known := s.all[id]
	if !known {
		tool = &Tool{ID: id, Kind: acp.ToolKindOther, Status: acp.ToolCallStatusPending}
		if s.all == nil {
			s.all = map[acp.ToolCallId]*Tool{}
		}
		s.all[id] = tool
		s.open = append(s.open, tool)
		s.count++
	}
	title, _ := change.Title.Value()
	kind, _ := change.Kind.Value()
	status, _ := change.Status.Value()
	tool.Title, tool.Kind = cmp.Or(line(title), tool.Title), cmp.Or(acp.ToolKind(line(string(kind))), tool.Kind)
	if locations, ok := change.Locations.Value(); ok {
		tool.Paths = nil
		for _, location := range locations[:min(len(locations), maxListed)] {
			tool.Paths = append(tool.Paths, line(location.Path))
		}
	}
	if status == "" || status == tool.Status || tool.ended() {
		return tool, !known
	}

	tool.Status = acp.ToolCallStatus(line(string(status)))
	if tool.ended() {
		s.open = slices.DeleteFunc(s.open, func(t *Tool) bool { return t == tool })
	}
	if status == acp.ToolCallStatusFailed {
		s.failed++
		content, _ := change.Content.Value()
		for _, c := range content {
			if c.Content != nil && c.Content.Content.Text != nil {
				tool.Error = cmp.Or(tool.Error, line(c.Content.Content.Text.Text))
			}
		}
	}
	return tool, true
}

func (t *Task) toolLine(tool *Tool) []a2a.Event {
	t.paused = true
	status := strings.ReplaceAll(string(tool.Status), "_", " ")
	return t.Progress(KindTool, fmt.Sprintf("%s: %s (%s)", tool.Kind, cmp.Or(tool.Title, string(tool.ID)), status), tool)
}

// ToolCalls counts the task's tool calls, and those of them that failed.
func (t *Task) ToolCalls() (all, failed int) { return t.tools.count, t.tools.failed }

// OpenTool returns the turn's oldest tool call that has not ended.
func (t *Task) OpenTool() (Tool, bool) {
	if len(t.tools.open) == 0 {
		return Tool{}, false
	}
	return *t.tools.open[0], true
}

type planEntry struct {
	Content  string `json:"content"`
	Priority string `json:"priority"`
	Status   string `json:"status"`
}

func (t *Task) plan(entries []acp.PlanEntry) []a2a.Event {
	t.paused = true
	lines := []string{"Plan:"}
	data := struct {
		Entries []planEntry `json:"entries"`
	}{[]planEntry{}}
	for _, e := range entries[:min(len(entries), maxListed)] {
		mark := map[acp.PlanEntryStatus]string{acp.PlanEntryStatusCompleted: "x", acp.PlanEntryStatusInProgress: ">"}[e.Status]
		lines = append(lines, fmt.Sprintf("[%1s] %s", mark, line(e.Content)))
		data.Entries = append(data.Entries, planEntry{line(e.Content), line(string(e.Priority)), line(string(e.Status))})
	}
	return t.Progress(KindPlan, strings.Join(lines, "\n"), data)
}

func shortID(id acp.ToolCallId) acp.ToolCallId { return acp.ToolCallId(line(string(id))) }

func line(text string) string { return safetext.Shorten(text, maxLineBytes) }
