package relay

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/mcpbridge/internal/answer"
	"github.com/ambassy/ambassy/mcpbridge/internal/result"
	"github.com/ambassy/ambassy/shared/parts"
)

// Update is news of a task for whoever waits on it. It has a status message,
// or a piece of output, or neither when only the ids or the state are new.
type Update struct {
	result.IDs
	State  a2a.TaskState
	Status string
	Note   string // from the bridge; the report repeats it

	Artifact *a2a.Artifact
	Append   bool // Artifact extends what its id held, rather than replacing it
	// Recovered says that Artifact is from a snapshot, which an agent that was
	// killed may have continued from an earlier point than its stream had reached.
	Recovered bool
	// Provisional says that Artifact is a preview, which the report may lack or have in another form.
	Provisional bool
}

// A Watch is called with one Update at a time, and not after its call has
// returned. It may be nil.
type Watch func(Update)

// A view is what one call knows of one task. A follower feeds it events, and
// the call takes a report from it at any moment.
type view struct {
	mu    sync.Mutex
	watch Watch
	ids   result.IDs
	note  string // for a caller who gets a task; set before the first event
	// lateNote is about how the answer came.
	lateNote string

	status a2a.TaskStatus
	// question is the status that a reply answers. Until the agent moves on,
	// snapshots still show it, and it is not news.
	question *a2a.TaskStatus
	steers   bool // the message is for a task that is at work; set before the first event
	quiet    bool // its earlier output is held back from the Watch until the agent answers
	accepted bool // the agent has shown that it has the work
	stated   bool // it has given a status
	direct   bool // it answers with Messages and no task
	ended    bool // those Messages are all there

	// storesAll says that the agent's record of a finished task is the whole task, as that of an Ambassy server is.
	storesAll bool

	words answer.Transcript

	output parts.Gatherer
	sizes  map[a2a.ArtifactID]int
	size   int
	names  map[a2a.ArtifactID]string // from chunks that held only thoughts
	// fuller holds artifacts as they were before a snapshot shortened them. A
	// store may lag its stream, and a large snapshot may come in instalments.
	fuller map[a2a.ArtifactID]*a2a.Artifact
}

func newView(ids result.IDs, watch Watch) *view {
	return &view{ids: ids, watch: watch, sizes: map[a2a.ArtifactID]int{}, names: map[a2a.ArtifactID]string{}, fuller: map[a2a.ArtifactID]*a2a.Artifact{}}
}

// A summary is comparable. Two differ if the task moved between them.
type summary struct {
	result.IDs
	state   a2a.TaskState
	message *a2a.Message
	size    int

	accepted, direct, halted, unknown bool
	seemsWhole                        bool // it has sent one direct message, which looks complete
}

func (v *view) summary() summary {
	v.mu.Lock()
	defer v.mu.Unlock()
	return summary{
		IDs: v.ids, state: v.status.State, message: v.status.Message, size: v.size + v.words.Size(),
		accepted: v.accepted, direct: v.direct, halted: v.ended || answer.Halted(v.status.State), unknown: v.unknown(),
		seemsWhole: v.direct && v.words.SeemsWhole(),
	}
}

func (v *view) unknown() bool { return v.stated && !known(v.status.State) }

// known reports whether A2A says what a state means.
func known(state a2a.TaskState) bool {
	return state == a2a.TaskStateSubmitted || state == a2a.TaskStateWorking || answer.Halted(state)
}

// edit changes the view under its lock.
func (v *view) edit(change func()) {
	v.mu.Lock()
	defer v.mu.Unlock()
	change()
}

// markGap says that the agent may have spoken while nobody listened.
func (v *view) markGap() { v.edit(v.words.Resume) }

func (v *view) addNote(note string) {
	v.edit(func() { v.lateNote = strings.TrimSpace(v.lateNote + " " + note) })
}

// resume starts from a task that is about to get a further message.
func (v *view) resume(task *a2a.Task) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.ids.ContextID = cmp.Or(v.ids.ContextID, task.ContextID)
	if v.steers = !answer.Halted(task.Status.State); !v.steers {
		v.question = &task.Status
		if task.Status.Message != nil {
			v.words.Answered = task.Status.Message.ID
		}
	}
	v.quiet = v.steers
	v.putAll(task)
}

// isQuestion reports whether a snapshot's status is still the one replied to.
func (v *view) isQuestion(status a2a.TaskStatus) bool {
	q := v.question
	switch {
	case q == nil || q.State != status.State:
		return false
	case q.Timestamp == nil || status.Timestamp == nil:
		return sameMessage(q.Message, status.Message)
	default:
		// On taking a reply, an agent may move its question to the history.
		return q.Timestamp.Equal(*status.Timestamp) && (status.Message == nil || sameMessage(q.Message, status.Message))
	}
}

func sameMessage(a, b *a2a.Message) bool {
	return a == b || a != nil && b != nil && a.ID == b.ID && parts.MessageText(a) == parts.MessageText(b)
}

// halts reports whether applying an event would show the task as halted.
func (v *view) halts(event a2a.Event) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	task, isSnapshot := event.(*a2a.Task)
	return answer.Halted(stateOf(event)) && (!isSnapshot || !v.isQuestion(task.Status))
}

func stateOf(event a2a.Event) a2a.TaskState {
	switch event := event.(type) {
	case *a2a.Task:
		return event.Status.State
	case *a2a.TaskStatusUpdateEvent:
		return event.Status.State
	}
	return a2a.TaskStateUnspecified
}

// apply takes in one event.
func (v *view) apply(event a2a.Event) {
	v.mu.Lock()
	defer v.mu.Unlock()
	info := event.TaskInfo()
	if v.accepted && !v.direct && info.TaskID != "" && info.TaskID != v.ids.TaskID {
		return // news of another task must not end this one
	}
	v.ids.TaskID = cmp.Or(info.TaskID, v.ids.TaskID)
	v.ids.ContextID = cmp.Or(info.ContextID, v.ids.ContextID)
	if v.quiet {
		v.quiet = false
		for _, artifact := range v.output.Artifacts() {
			v.notify(Update{Artifact: artifact})
		}
	}

	_, isMessage := event.(*a2a.Message)
	v.direct = isMessage && (v.direct || !v.accepted)
	switch event := event.(type) {
	case *a2a.Task:
		if v.isQuestion(event.Status) {
			v.putAll(event)
			return
		}
		if v.storesAll && event.Status.State.Terminal() {
			v.dropOutput() // it may have streamed an artifact, and been killed before it stored any of it
		}
		v.setStatus(event.Status)
		v.putAll(event)
		v.words.AddTask(event)
	case *a2a.TaskStatusUpdateEvent:
		v.setStatus(event.Status)
		v.words.AddStatus(event)
	case *a2a.TaskArtifactUpdateEvent:
		if artifact := v.withoutThoughts(event.Artifact); artifact != nil {
			v.add(Update{Artifact: artifact, Append: event.Append})
		}
	case *a2a.Message:
		chunk := &a2a.Artifact{ID: answer.MessageName, Parts: a2a.ContentParts{parts.Text(v.words.AddMessage(event))}}
		v.notify(Update{Artifact: chunk, Append: true, Provisional: true})
	}
	v.accepted = true
}

func (v *view) setStatus(status a2a.TaskStatus) {
	previous := v.status
	v.question, v.stated = nil, true
	update := Update{}
	switch {
	case sameMessage(previous.Message, status.Message):
		status.Message = previous.Message
		if v.accepted && previous.State == status.State {
			return
		}
	case status.Message != nil:
		update.Status = parts.MessageText(v.words.WithoutThoughtsIn(status.Message))
	case !answer.Halted(previous.State) && (!answer.Halted(status.State) || status.State.Terminal() && status.State != a2a.TaskStateCompleted):
		// Some agents give the reason first and then fail without a word. On
		// success, the transcript tells an answer from progress.
		status.Message = previous.Message
	}
	v.status = status
	v.notify(update)
}

func (v *view) notify(update Update) {
	if v.watch != nil && !v.quiet {
		update.IDs, update.State = v.ids, v.status.State
		if !v.direct {
			update.Note = v.note
		}
		v.watch(update)
	}
}

// report gives the task as it stands. If it has not halted, why says what
// stopped the wait. The Watch gets no further updates.
func (v *view) report(why error) *result.Report {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.watch = nil
	report, artifacts := &result.Report{IDs: v.ids, State: v.status.State, Direct: v.direct}, v.output.Artifacts()
	switch {
	case v.ended:
		report.Outcome = result.Message
	case report.State.Terminal():
		report.Outcome = result.Task
	case answer.Halted(report.State):
		report.Outcome = result.Interrupted
	default:
		for i, artifact := range artifacts {
			artifacts[i] = v.fullest(artifact)
		}
		report.Outcome = result.Running
		if errors.Is(why, errWaitOver) {
			why = nil
		}
		if v.unknown() {
			why = errors.Join(unknownState(report.State), why)
		}
		if why != nil {
			report.Outcome, report.Error = result.Truncated, strings.ReplaceAll(why.Error(), "\n", "; ")
		}
	}
	found := v.words.Answer(v.status, artifacts)
	report.Status, report.StatusIsAnswer, report.Artifacts = found.Status, found.InStatus, found.Artifacts
	if !v.direct { // such an agent lists no task, whatever it remembers
		report.Note = v.note
	}
	report.AddNote(found.Note, v.lateNote)
	return report
}

func unknownState(state a2a.TaskState) error {
	if state == a2a.TaskStateUnspecified {
		return errors.New("the agent leaves the task's state unspecified, so nobody knows whether it runs or has ended")
	}
	return fmt.Errorf("the agent gives the task's state as %q, which does not say whether it runs or has ended", string(state))
}
