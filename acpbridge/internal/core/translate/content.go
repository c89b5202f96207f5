package translate

import (
	"cmp"
	"encoding/json"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	acp "github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
	"github.com/ambassy/ambassy/shared/options"
	"github.com/ambassy/ambassy/shared/parts"
)

// This file makes the events that carry content, of which a caller's progress has only a summary.

// Taken is the event for a caller's message. question is the status message that it replies to, or nil.
func Taken(kind domain.EntryKind, message, question *a2a.Message) telemetry.MessageTaken {
	taken := telemetry.MessageTaken{Kind: kind}
	if form := FormOf(orZero(question).Parts); form != nil && slices.ContainsFunc(form.Fields, func(f Field) bool { return f.Secret }) {
		taken.Text = "[… left out, because the question asked for a secret …]"
		return taken
	}
	var texts []string
	for _, part := range options.WithoutCheckout(message.Parts) {
		switch content := orZero(part).Content.(type) {
		case a2a.Text:
			texts = append(texts, string(content))
		case a2a.Data:
			texts = append(texts, dataText(content.Value, kind))
		case a2a.Raw, a2a.URL:
			taken.Attachments = append(taken.Attachments, NameOf(part))
		}
	}
	taken.Text = joinNonEmpty("\n", texts...)
	return taken
}

// dataText has a line for each field of a reply, and JSON for other data.
func dataText(value any, kind domain.EntryKind) string {
	fields, _ := value.(map[string]any)
	if text, isText := value.(string); isText {
		return text
	} else if len(fields) == 0 || kind != domain.EntryReply {
		block, _ := dataBlock(value) // it came as JSON
		return orZero(block.Text).Text
	}
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		lines = append(lines, name+": "+dataText(fields[name], ""))
	}
	return strings.Join(lines, "\n")
}

// NameOf names a file or a link for people.
func NameOf(part *a2a.Part) string {
	address, _ := part.Content.(a2a.URL)
	return cmp.Or(part.Filename, string(address), part.MediaType, "a file")
}

// Chosen is the event for a status. It reports false for one that neither parks a task nor ends it.
func Chosen(status a2a.TaskStatus) (telemetry.OutcomeChosen, bool) {
	state, ok := outcomes[status.State]
	return telemetry.OutcomeChosen{State: state, Text: parts.MessageText(status.Message)}, ok
}

var outcomes = map[a2a.TaskState]domain.Progress{
	a2a.TaskStateInputRequired: domain.NeedsAnswer, a2a.TaskStateCompleted: domain.Completed, a2a.TaskStateFailed: domain.Failed,
	a2a.TaskStateCanceled: domain.Canceled, a2a.TaskStateRejected: domain.Rejected,
}

// Requested takes the tool call in a permission request. Gemini and opencode show the diff of a write only there.
func (t *Task) Requested(call acp.ToolCallUpdate) {
	event := telemetry.ToolChanged{ID: string(clip(call.ToolCallId)), Diffs: diffsIn(valueOf(call.Content))}
	if t.tools[clip(call.ToolCallId)] == nil {
		event.Title, event.Kind = valueOf(call.Title), string(valueOf(call.Kind))
	}
	if len(event.Diffs) > 0 {
		t.Emit(event)
	}
}

func (t *Task) emitPlan(entries []acp.PlanEntry) {
	var plan telemetry.PlanChanged
	for _, entry := range entries {
		plan.Steps = append(plan.Steps, domain.PlanStep{Text: entry.Content, Status: string(entry.Status)})
	}
	t.Emit(plan)
}

// emitTool tells of a change that [Task.track] has taken.
func (t *Task) emitTool(tool *Tool, change *acp.SessionToolCallUpdate, begins bool) {
	content := valueOf(change.Content)
	event := telemetry.ToolChanged{
		ID: string(tool.ID), Begins: begins, Title: valueOf(change.Title), Kind: string(tool.Kind), Status: string(tool.Status), ExitCode: tool.ExitCode,
		Diffs: diffsIn(content), Input: valueOf(change.RawInput), Terminal: string(tool.terminal), Printed: printed(change), Result: resultOf(tool, change),
	}
	if tool.ended() {
		event.Took = t.Now().Sub(tool.started)
	}
	for _, location := range valueOf(change.Locations) {
		event.Paths = append(event.Paths, location.Path)
	}
	if !tool.isCommand() || tool.Status != acp.ToolCallStatusPending { // until then Claude and Gemini show what the command is for
		event.Shown = shownIn(content)
	}
	t.Emit(event)
}

func diffsIn(content []acp.ToolCallContent) (diffs []domain.Diff) {
	for _, c := range content {
		if d := c.Diff; d != nil {
			diffs = append(diffs, domain.Diff{Path: d.Path, Old: orZero(d.OldText), New: d.NewText, Created: d.OldText == nil})
		}
	}
	return diffs
}

// fence opens the block of Markdown in which Claude shows a tool's output.
var fence = regexp.MustCompile("^(```+)\\w*\n")

func shownIn(content []acp.ToolCallContent) string {
	var texts []string
	for _, c := range content {
		if c.Content == nil {
			continue
		}
		block := c.Content.Content
		switch {
		case block.Text != nil:
			texts = append(texts, unfenced(block.Text.Text))
		case block.Resource != nil && block.Resource.Resource.TextResourceContents != nil:
			texts = append(texts, block.Resource.Resource.TextResourceContents.Text)
		case block.ResourceLink != nil:
			texts = append(texts, block.ResourceLink.Uri)
		case block.Resource != nil && block.Resource.Resource.BlobResourceContents != nil:
			texts = append(texts, "[… the file "+path.Base(block.Resource.Resource.BlobResourceContents.Uri)+" left out …]")
		default:
			texts = append(texts, "[… an image or a sound left out …]")
		}
	}
	return joinNonEmpty("\n", texts...)
}

func unfenced(text string) string {
	if opening := fence.FindStringSubmatch(text); opening != nil {
		if inner, closed := strings.CutSuffix(text[len(opening[0]):], "\n"+opening[1]); closed && !strings.Contains(inner, opening[1]) {
			return inner
		}
	}
	return text
}

// resultOf returns a call's raw output. Of a command's, that is the text alone.
func resultOf(tool *Tool, change *acp.SessionToolCallUpdate) json.RawMessage {
	raw := valueOf(change.RawOutput)
	var members map[string]json.RawMessage
	if json.Unmarshal(raw, &members) != nil {
		return raw
	}
	for _, name := range []string{"formatted_output", "output"} { // Codex, opencode
		if members[name] != nil {
			return members[name]
		}
	}
	if delete(members, "exit_code"); len(members) == 0 && tool.ExitCode != nil {
		return nil
	}
	return raw
}
