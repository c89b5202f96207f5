package answer

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/shared/parts"
)

// pieceOverhead makes a flood of tiny messages count for what it costs.
const pieceOverhead = 96

// A piece is one message, less its thoughts. It may be a chunk of a longer text.
type piece struct {
	id    string
	text  string
	other []*a2a.Part // data and files

	draft  bool
	alone  bool // it came as an event of its own, and not in a status
	final  bool // it came in the status with which the task ended or paused
	stored bool // the task's history has it
}

func (p piece) same(q piece) bool {
	return p.id == q.id && p.text == q.text && len(p.other) == len(q.other)
}

func (p piece) size() int {
	size := pieceOverhead + len(p.text)
	for _, part := range p.other {
		size += parts.Size(part)
	}
	return size
}

// A Transcript is what an agent has said outside its artifacts since its caller's
// last message. The zero value is ready for use. It is not safe for concurrent use.
type Transcript struct {
	// Answered is the id of the question that the caller's message answers.
	// Some agents file it in the history after that message.
	Answered string

	pieces      []piece
	size        int
	gap         bool            // the agent may have said something while nobody listened
	unreplayed  []piece         // what a subscription that starts from the beginning has yet to repeat
	anyAlone    bool            // a message has come as an event
	inStatus    map[string]bool // the ids that have come in a status
	recordSeen  bool            // a snapshot has shown the task's ending
	lastThought []*a2a.Part
}

// Size is about the memory that the transcript takes.
func (t *Transcript) Size() int { return t.size }

// Copy returns a transcript that can go on apart from t.
func (t *Transcript) Copy() Transcript {
	copied := *t
	copied.pieces, copied.inStatus = slices.Clone(t.pieces), maps.Clone(t.inStatus)
	return copied
}

// Resume says that listening starts anew, after a time in which nobody did.
func (t *Transcript) Resume() { t.gap, t.unreplayed = true, slices.Clone(t.pieces) }

// Exceeds reports whether the transcript holds more than a status does.
func (t *Transcript) Exceeds(status *a2a.Message) bool {
	return len(t.pieces) > 1 || len(t.pieces) == 1 && (status == nil || status.ID != t.pieces[0].id)
}

// SeemsWhole reports whether the agent has sent one message, with no sign that it is a chunk.
func (t *Transcript) SeemsWhole() bool {
	return len(t.pieces) == 1 && !t.pieces[0].draft && !strings.HasSuffix(t.pieces[0].text, " ")
}

// AddMessage takes in a message that came as an event, and returns its text.
func (t *Transcript) AddMessage(message *a2a.Message) string {
	p, ok := t.pieceOf(message)
	if p.alone = true; ok && !t.replays(p) {
		t.anyAlone = true
		t.add(p)
	}
	return p.text
}

// AddStatus takes in a status update.
func (t *Transcript) AddStatus(update *a2a.TaskStatusUpdateEvent) {
	if p, ok := t.statusPiece(update.Status); ok && !t.replays(p) {
		p.draft = p.draft || draft.on(update.Metadata)
		t.add(p)
	}
}

func (t *Transcript) replays(p piece) bool {
	if len(t.unreplayed) == 0 || !t.unreplayed[0].same(p) {
		t.unreplayed = nil
		return false
	}
	t.unreplayed = t.unreplayed[1:]
	return true
}

func (t *Transcript) add(p piece) {
	if n := len(t.pieces); n > 0 {
		switch last := &t.pieces[n-1]; {
		case p.final && p.text == last.text && len(last.other) == 0 && !last.alone:
			last.other, last.final = p.other, true // the ending repeats the status before it
			return
		case t.gap && last.stored && last.same(p):
			return // the subscription's snapshot had it already
		}
	}
	t.pieces = append(t.pieces, p)
	t.size += p.size()
}

// AddTask takes in a snapshot's history and status.
func (t *Transcript) AddTask(task *a2a.Task) {
	t.recordSeen = t.recordSeen || Halted(task.Status.State)
	var stored []piece
	for _, message := range task.History {
		if message != nil && message.Role == a2a.MessageRoleUser {
			stored = nil
		} else if p, ok := t.pieceOf(message); ok && !isProgress(message) {
			p.stored = true
			stored = append(stored, p)
		}
	}
	t.merge(stored)

	if p, ok := t.statusPiece(task.Status); ok {
		if n := len(t.pieces); n > 0 && t.pieces[n-1].same(p) && !t.pieces[n-1].alone {
			t.pieces[n-1].final = t.pieces[n-1].final || p.final
		} else if !slices.ContainsFunc(t.pieces, p.same) {
			t.add(p)
		}
	}
	t.size = 0
	for _, p := range t.pieces {
		t.size += p.size()
	}
}

// merge lines a history up with what was heard. A stream can break, and a store
// can lag or keep only one message of each id. So for each id, the one that has more wins.
func (t *Transcript) merge(stored []piece) {
	if len(stored) == 0 {
		return
	}
	heard := t.pieces
	heardSize, storedSize := map[string]int{}, map[string]int{}
	for _, p := range heard {
		heardSize[p.id] += len(p.text) + len(p.other)
	}
	place, shareAnID := map[string]int{}, false
	for i, p := range slices.Backward(stored) {
		storedSize[p.id] += len(p.text) + len(p.other)
		place[p.id], shareAnID = i+1, shareAnID || heardSize[p.id] > 0
	}
	if text := concat(heard); !shareAnID && text != "" && strings.HasPrefix(concat(stored), text) {
		heard = nil // the store gives them ids of its own
	}

	t.pieces = nil
	for _, p := range stored {
		if storedSize[p.id] > heardSize[p.id] {
			t.pieces = append(t.pieces, p)
		}
	}
	previous := 0
	for _, p := range heard {
		previous = cmp.Or(place[p.id], previous)
		place[p.id] = previous // one that the store lacks stays behind the one before it
		if p.stored = p.stored || storedSize[p.id] == heardSize[p.id]; storedSize[p.id] <= heardSize[p.id] {
			t.pieces = append(t.pieces, p)
		}
	}
	slices.SortStableFunc(t.pieces, func(a, b piece) int { return place[a.id] - place[b.id] })
}

func (t *Transcript) statusPiece(status a2a.TaskStatus) (piece, bool) {
	p, ok := t.pieceOf(status.Message)
	p.final = Halted(status.State)
	if !ok || status.Message.Role == a2a.MessageRoleUser || isProgress(status.Message) {
		return p, false
	}
	if t.inStatus == nil {
		t.inStatus = map[string]bool{}
	}
	t.inStatus[p.id] = true
	return p, true
}

// pieceOf reports false for a message that has nothing of an answer.
func (t *Transcript) pieceOf(message *a2a.Message) (p piece, ok bool) {
	if message == nil || message.ID != "" && message.ID == t.Answered {
		return p, false
	}
	if thought.on(message.Metadata) {
		t.lastThought = message.Parts
		return p, false
	}
	p.id, p.draft = message.ID, draft.on(message.Metadata)
	var text strings.Builder
	for _, part := range progress.without(t.WithoutThoughts(message.Parts)) {
		p.draft = p.draft || draft.on(part.Metadata)
		more, isText := part.Content.(a2a.Text)
		if !isText {
			p.other = append(p.other, part)
			continue
		}
		if text.Len() > 0 && more != "" && !spaceBetween(text.String(), string(more)) {
			text.WriteByte('\n')
		}
		text.WriteString(string(more))
	}
	p.text = text.String()
	return p, p.text != "" || len(p.other) > 0
}

// WithoutThoughts returns the parts that are not the model's reasoning.
func (t *Transcript) WithoutThoughts(list []*a2a.Part) []*a2a.Part {
	if slices.ContainsFunc(list, func(part *a2a.Part) bool { return part != nil && thought.on(part.Metadata) }) {
		t.lastThought = list
	}
	return thought.without(list)
}

// Halted reports whether a task is in a final state or waits for its caller.
func Halted(state a2a.TaskState) bool {
	return state.Terminal() || state == a2a.TaskStateInputRequired || state == a2a.TaskStateAuthRequired
}
