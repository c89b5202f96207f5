// Package translate turns what an ACP agent says during a turn into A2A events.
// It has no clock, no locks and no I/O: [Task.Update] is the table for updates,
// and [Ending] is the table for endings.
package translate

import (
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	acp "github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/shared/parts"
	"github.com/ambassy/ambassy/shared/safetext"
)

// Answer is the id and the name of the artifact that holds the agent's words.
const Answer = "acp-answer"

// Kind is the "kind" in the metadata of a status update: what the update is about.
type Kind string

// The kinds. The first three come from the agent, the rest from the bridge.
const (
	KindThought    Kind = "thought"
	KindTool       Kind = "tool"
	KindPlan       Kind = "plan"
	KindQuestion   Kind = "question"
	KindPermission Kind = "permission"
	KindWaiting    Kind = "waiting"
	KindNotice     Kind = "notice"
)

const (
	// eventCost is what an event counts toward the output limit besides its
	// text, so that a flood of empty ones meets the limit too.
	eventCost = 64
	// maxProgressBytes bounds a status message, which cannot be sent in pieces.
	maxProgressBytes = 64 << 10
)

// Task translates the turns of one task. It is not safe for concurrent use.
type Task struct {
	info a2a.TaskInfo
	// room is how many more bytes the turn may produce. Below zero, some were dropped.
	room int64

	answer, thought strings.Builder // held back until Flush
	opened          bool            // the artifact exists
	spoken          bool            // the answer has text
	newlines        int             // at the end of that text
	message         acp.MessageId   // of the last chunk
	paused          bool            // something else came after that chunk
	opening         strings.Builder // the start of the last message

	tools tools
}

// New starts a task's translation. continued says that an earlier run of the
// bridge already began its answer.
func New(info a2a.TaskInfo, continued bool) *Task {
	return &Task{info: info, opened: continued, spoken: continued}
}

// BeginTurn allows maxBytes of output from now on.
func (t *Task) BeginTurn(maxBytes int64) {
	t.room, t.message, t.paused = maxBytes, "", true
	t.tools.open = nil
}

// Update translates one session update. Text may be held back: see [Task.Flush].
func (t *Task) Update(update acp.SessionUpdate) []a2a.Event {
	if t.Overflowed() {
		return nil
	}
	switch {
	case update.AgentMessageChunk != nil:
		return t.say(update.AgentMessageChunk)
	case update.AgentThoughtChunk != nil:
		return t.think(update.AgentThoughtChunk)
	case update.ToolCall != nil:
		return t.toolLine(t.tools.start(update.ToolCall))
	case update.ToolCallUpdate != nil:
		call, statusChanged := t.tools.update(update.ToolCallUpdate)
		if statusChanged {
			return t.toolLine(call)
		}
		if _, moved := update.ToolCallUpdate.Locations.Value(); moved {
			t.spend(len(strings.Join(call.Paths, ""))) // kept, though not sent yet
		}
	case update.Plan != nil:
		return t.plan(update.Plan.Entries)
	}
	return nil
}

func (t *Task) say(chunk *acp.SessionUpdateAgentMessageChunk) []a2a.Event {
	var events []a2a.Event
	if t.thought.Len() > 0 {
		events = t.switchVoice()
	}
	if chunk.Content.Text == nil {
		if part := attachment(chunk.Content); part != nil && t.spend(parts.Size(part)) {
			events = append(append(events, t.Flush()...), t.artifact(part))
		}
		return events
	}
	text := t.fit(chunk.Content.Text.Text)
	if text == "" {
		return events
	}

	var id acp.MessageId
	if chunk.MessageId != nil {
		id = *chunk.MessageId
	}
	// Without ids, a thought or a tool call in between is what parts two messages.
	if id != t.message || (id == "" && t.paused) {
		t.opening.Reset()
		if t.spoken {
			t.write("\n\n"[min(t.newlines, 2):])
		}
	}
	t.message, t.paused = id, false
	t.write(text)
	t.opening.WriteString(safetext.Head(text, max(0, maxLineBytes-t.opening.Len())))

	if !t.spoken {
		t.spoken = true
		events = append(events, t.Flush()...) // the first words go out at once
	}
	return events
}

func (t *Task) write(text string) {
	t.answer.WriteString(text)
	if body := strings.TrimRight(text, "\n"); body != "" {
		t.newlines = len(text) - len(body)
	} else {
		t.newlines += len(text)
	}
}

func (t *Task) think(chunk *acp.SessionUpdateAgentThoughtChunk) []a2a.Event {
	if chunk.Content.Text == nil {
		return nil
	}
	var events []a2a.Event
	if t.answer.Len() > 0 {
		events = t.switchVoice()
	}
	t.paused = true
	t.thought.WriteString(t.fit(chunk.Content.Text.Text))
	return events
}

// switchVoice sends held thoughts before speech, or held speech before thoughts. The
// agent decides how often that happens, so each time counts toward the limit.
func (t *Task) switchVoice() []a2a.Event {
	t.spend(eventCost)
	return t.Flush()
}

// Holding reports whether Flush has something to send.
func (t *Task) Holding() bool { return t.answer.Len()+t.thought.Len() > 0 }

// Flush sends the text that was held back so that many chunks make one event.
func (t *Task) Flush() []a2a.Event {
	var events []a2a.Event
	if t.answer.Len() > 0 {
		events = append(events, t.artifact(parts.Text(t.answer.String())))
	}
	for rest := t.thought.String(); rest != ""; {
		piece := safetext.Head(rest, maxProgressBytes)
		events = append(events, Status(t.info, a2a.TaskStateWorking, KindThought, parts.Text(piece)))
		rest = rest[len(piece):]
	}
	t.answer.Reset()
	t.thought.Reset()
	return events
}

// Progress is a WORKING update with a line for people and, unless data is nil, a
// data part. Text that was held back goes first.
func (t *Task) Progress(kind Kind, line string, data any) []a2a.Event {
	content := []*a2a.Part{parts.Text(safetext.Shorten(line, maxProgressBytes))}
	if data != nil {
		if part, err := parts.Data(data); err == nil {
			content = append(content, part)
		}
	}
	t.spend(eventCost + parts.Size(content...))
	return append(t.Flush(), Status(t.info, a2a.TaskStateWorking, kind, content...))
}

// Close ends the answer with a summary of the work.
func (t *Task) Close(summary *a2a.Part) []a2a.Event {
	events := t.Flush()
	last := t.artifact(summary)
	last.LastChunk = true
	return append(events, last)
}

// Overflowed reports whether the turn has produced more than it may.
func (t *Task) Overflowed() bool { return t.room < 0 }

// LastMessage returns the start of the agent's latest message.
func (t *Task) LastMessage() string { return strings.TrimSpace(t.opening.String()) }

func (t *Task) spend(bytes int) bool {
	t.room -= int64(bytes)
	return t.room >= 0
}

// fit returns as much of text as the output limit leaves room for.
func (t *Task) fit(text string) string {
	if room := t.room; !t.spend(len(text)) {
		return safetext.Head(text, int(room))
	}
	return text
}

func (t *Task) artifact(part *a2a.Part) *a2a.TaskArtifactUpdateEvent {
	event := &a2a.TaskArtifactUpdateEvent{
		TaskID: t.info.TaskID, ContextID: t.info.ContextID, Append: t.opened,
		Artifact: &a2a.Artifact{ID: Answer, Name: Answer, Parts: []*a2a.Part{part}},
	}
	t.opened = true
	return event
}

// Status is a status update. With content it has a message; with a kind, both it
// and its message carry that in their metadata, since a snapshot shows only the message.
func Status(task a2a.TaskInfoProvider, state a2a.TaskState, kind Kind, content ...*a2a.Part) *a2a.TaskStatusUpdateEvent {
	if len(content) == 0 {
		return a2a.NewStatusUpdateEvent(task, state, nil)
	}
	event := a2a.NewStatusUpdateEvent(task, state, a2a.NewMessageForTask(a2a.MessageRoleAgent, task, content...))
	if kind != "" {
		event.SetMeta("kind", string(kind))
		event.Status.Message.SetMeta("kind", string(kind))
	}
	return event
}
