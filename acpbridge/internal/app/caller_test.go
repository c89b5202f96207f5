package app

import (
	"context"
	"iter"
	"slices"
	"strings"
	"sync"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/acpbridge/internal/core/translate"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	fake "github.com/ambassy/ambassy/fakes/acpagent"
	"github.com/ambassy/ambassy/shared/parts"
)

// task is what a caller has read of one task.
type task struct {
	fixture   *fixture
	info      a2a.TaskInfo
	status    a2a.TaskStatus
	events    []a2a.Event
	artifacts parts.Gatherer
	next      func() (a2a.Event, error, bool)
	hangUp    func()
}

// send streams a message in which the agent plays steps, and reads its first event.
func (f *fixture) send(contextID string, steps ...fake.Step) *task {
	f.t.Helper()
	return f.sendText(contextID, fake.Prompt(steps...))
}

func (f *fixture) sendText(contextID, text string) *task {
	f.t.Helper()
	k := &task{fixture: f, info: a2a.TaskInfo{ContextID: contextID}}
	return k.reply(parts.Text(text))
}

// say is a whole turn in which the agent says something, placeholders filled in.
func (f *fixture) say(contextID, text string) *task {
	f.t.Helper()
	return f.send(contextID, fake.Say(text)).want(done)
}

func (k *task) reply(content ...*a2a.Part) *task {
	k.fixture.t.Helper()
	request := &a2a.SendMessageRequest{Message: a2a.NewMessageForTask(a2a.MessageRoleUser, k.info, content...)}
	return k.follow(func(ctx context.Context) iter.Seq2[a2a.Event, error] {
		return k.fixture.client.SendStreamingMessage(ctx, request)
	})
}

// subscribe follows the same task on a stream of its own.
func (k *task) subscribe() *task {
	k.fixture.t.Helper()
	return (&task{fixture: k.fixture}).follow(func(ctx context.Context) iter.Seq2[a2a.Event, error] {
		return k.fixture.client.SubscribeToTask(ctx, &a2a.SubscribeToTaskRequest{ID: k.info.TaskID})
	})
}

func (k *task) follow(open func(context.Context) iter.Seq2[a2a.Event, error]) *task {
	k.fixture.t.Helper()
	ctx, cancel := context.WithCancel(k.fixture.ctx)
	next, stop := iter.Pull2(open(ctx))
	k.next, k.hangUp = next, sync.OnceFunc(func() { cancel(); stop() })
	k.fixture.t.Cleanup(k.hangUp)
	k.read()
	return k
}

// read takes one event, and reports whether there was one.
func (k *task) read() bool {
	k.fixture.t.Helper()
	event, err, ok := k.next()
	if k.fixture.must(err); !ok {
		return false
	}
	k.events, k.info = append(k.events, event), event.TaskInfo()
	switch event := event.(type) {
	case *a2a.Task:
		k.status = event.Status
		k.artifacts.Put(event.Artifacts...)
	case *a2a.TaskStatusUpdateEvent:
		k.status = event.Status
	case *a2a.TaskArtifactUpdateEvent:
		k.artifacts.Add(event)
	}
	return true
}

// until reads until the status or the answer holds a phrase.
func (k *task) until(phrase string) *task {
	k.fixture.t.Helper()
	for !strings.Contains(k.text()+k.answer(), phrase) {
		if !k.read() {
			k.fixture.t.Fatalf("the stream ended as %s (%s) before %q", k.status.State, k.text(), phrase)
		}
	}
	return k
}

// want reads the stream to its end, and requires a state and phrases in its status.
func (k *task) want(state a2a.TaskState, phrases ...string) *task {
	k.fixture.t.Helper()
	for k.read() {
	}
	if k.status.State != state {
		k.fixture.t.Fatalf("the task is %s (%s), want %s", k.status.State, k.text(), state)
	}
	for _, phrase := range phrases {
		if !strings.Contains(k.text(), phrase) {
			k.fixture.t.Errorf("the status %q lacks %q", k.text(), phrase)
		}
	}
	return k
}

func (k *task) wantAnswer(want string) *task {
	k.fixture.t.Helper()
	if got := k.answer(); got != want {
		k.fixture.t.Errorf("the answer is %.300q, want %.300q", got, want)
	}
	return k
}

func (k *task) wantSession(want string) *task {
	k.fixture.t.Helper()
	if got := k.summary().Session; got != want {
		k.fixture.t.Errorf("the session is %q, want %q", got, want)
	}
	return k
}

// stored reads the task as the store has it now.
func (k *task) stored() *task {
	k.fixture.t.Helper()
	snapshot, err := k.fixture.client.GetTask(k.fixture.ctx, &a2a.GetTaskRequest{ID: k.info.TaskID})
	k.fixture.must(err)
	return k.snapshot(snapshot)
}

func (k *task) cancel() *task {
	k.fixture.t.Helper()
	snapshot, err := k.fixture.client.CancelTask(k.fixture.ctx, &a2a.CancelTaskRequest{ID: k.info.TaskID})
	k.fixture.must(err)
	return k.snapshot(snapshot)
}

func (k *task) snapshot(snapshot *a2a.Task) *task {
	other := &task{fixture: k.fixture, info: k.info, status: snapshot.Status, next: func() (a2a.Event, error, bool) { return nil, nil, false }}
	other.artifacts.Put(snapshot.Artifacts...)
	return other
}

func (k *task) awaitStored(state a2a.TaskState) (stored *task) {
	k.fixture.t.Helper()
	k.fixture.eventually("the task is "+string(state), func() bool { stored = k.stored(); return stored.status.State == state })
	return stored
}

func (k *task) text() string { return parts.MessageText(k.status.Message) }

func (k *task) answer() string {
	if artifact := k.artifacts.Artifact(translate.Answer); artifact != nil {
		return parts.TextOf(artifact.Parts)
	}
	return ""
}

func (k *task) hasFiles() bool {
	return slices.ContainsFunc(k.artifacts.Artifacts(), func(a *a2a.Artifact) bool { return a.Name == "files" })
}

type summary struct {
	StopReason, Session        string
	Usage, Budget              domain.Budget
	ToolCalls, FailedToolCalls int
	Refusals                   []translate.Refusal
	Steps                      []translate.Step
	Context                    translate.Context
}

func (k *task) summary() (s summary) {
	k.fixture.t.Helper()
	artifact := k.artifacts.Artifact(translate.Answer)
	if artifact == nil {
		k.fixture.t.Fatal("the task has no answer")
	}
	k.fixture.must(parts.DecodeData(artifact.Parts, &s))
	return s
}

// updates gives the text of each status update of one kind.
func (k *task) updates(kind translate.Kind) (texts []string) {
	for _, event := range k.events {
		if update, ok := event.(*a2a.TaskStatusUpdateEvent); ok && update.Metadata["kind"] == string(kind) {
			texts = append(texts, parts.MessageText(update.Status.Message))
		}
	}
	return texts
}
