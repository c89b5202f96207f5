package relay

import (
	"cmp"
	"errors"
	"sync"

	"github.com/a2aproject/a2a-go/v2/a2a"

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

	status a2a.TaskStatus
	// question is the status that a reply answers. Until the agent moves on,
	// snapshots still show it, and it is not news.
	question *a2a.TaskStatus
	steers   bool // the message is for a task that is at work; set before the first event
	quiet    bool // its earlier output is held back from the Watch until the agent answers
	accepted bool // the agent has shown that it has the work
	direct   bool // it answered with a Message and no task

	output parts.Gatherer
	sizes  map[a2a.ArtifactID]int
	size   int
	// fuller holds artifacts as they were before a snapshot shortened them. A
	// store may lag its stream, and a large snapshot may come in instalments.
	fuller map[a2a.ArtifactID]*a2a.Artifact
}

func newView(ids result.IDs, watch Watch) *view {
	return &view{ids: ids, watch: watch, sizes: map[a2a.ArtifactID]int{}, fuller: map[a2a.ArtifactID]*a2a.Artifact{}}
}

// A summary is comparable. Two differ if the task moved between them.
type summary struct {
	result.IDs
	state   a2a.TaskState
	message *a2a.Message
	size    int

	accepted, direct, halted bool
}

func (v *view) summary() summary {
	v.mu.Lock()
	defer v.mu.Unlock()
	return summary{v.ids, v.status.State, v.status.Message, v.size, v.accepted, v.direct, v.direct || halted(v.status.State)}
}

// halted reports whether a task is in a final state or waits for its caller.
func halted(state a2a.TaskState) bool {
	return state.Terminal() || state == a2a.TaskStateInputRequired || state == a2a.TaskStateAuthRequired
}

// resume starts from a task that is about to get a further message.
func (v *view) resume(task *a2a.Task) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.ids.ContextID = cmp.Or(v.ids.ContextID, task.ContextID)
	if v.steers = !halted(task.Status.State); !v.steers {
		v.question = &task.Status
	}
	v.quiet = v.steers
	v.putAll(task.Artifacts)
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
	return halted(stateOf(event)) && (!isSnapshot || !v.isQuestion(task.Status))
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
	if v.accepted && info.TaskID != "" && info.TaskID != v.ids.TaskID {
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

	switch event := event.(type) {
	case *a2a.Task:
		if v.isQuestion(event.Status) {
			v.putAll(event.Artifacts)
			return
		}
		v.setStatus(event.Status)
		v.putAll(event.Artifacts)
		v.takeAnswerFromHistory(event)
	case *a2a.TaskStatusUpdateEvent:
		v.setStatus(event.Status)
	case *a2a.TaskArtifactUpdateEvent:
		if event.Artifact != nil {
			v.add(event.Artifact, event.Append)
		}
	case *a2a.Message:
		v.direct = v.direct || !v.accepted
		v.add(messageAsArtifact(event), false)
	}
	v.accepted = true
}

func (v *view) setStatus(status a2a.TaskStatus) {
	previous := v.status
	v.question = nil
	update := Update{}
	switch {
	case sameMessage(previous.Message, status.Message):
		status.Message = previous.Message
		if v.accepted && previous.State == status.State {
			return
		}
	case status.Message != nil:
		update.Status = parts.MessageText(status.Message)
	case !halted(previous.State) && (!halted(status.State) || status.State.Terminal() && status.State != a2a.TaskStateCompleted):
		// Some agents give the reason first and then fail without a word. On
		// success the last progress line would only pose as the answer.
		status.Message = previous.Message
	}
	v.status = status
	v.notify(update)
}

// takeAnswerFromHistory serves agents whose only answer is their last message.
func (v *view) takeAnswerFromHistory(task *a2a.Task) {
	if task.Status.State != a2a.TaskStateCompleted || task.Status.Message != nil || len(v.sizes) > 0 || len(task.History) == 0 {
		return
	}
	if last := task.History[len(task.History)-1]; last != nil && last.Role == a2a.MessageRoleAgent {
		v.status.Message = last
	}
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
	report := &result.Report{IDs: v.ids, State: v.status.State, Status: v.status.Message, Artifacts: v.output.Artifacts(), Note: v.note}
	switch {
	case v.direct:
		report.Outcome, report.Note = result.Message, "" // such an agent lists no task, whatever it remembers
	case report.State.Terminal():
		report.Outcome = result.Task
	case halted(report.State):
		report.Outcome = result.Interrupted
	default:
		for i, artifact := range report.Artifacts {
			report.Artifacts[i] = v.fullest(artifact)
		}
		report.Outcome = result.Running
		if why != nil && !errors.Is(why, errWaitOver) {
			report.Outcome, report.Error = result.Truncated, why.Error()
		}
	}
	return report
}
