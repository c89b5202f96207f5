package a2aserver

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"go.uber.org/goleak"

	"github.com/ambassy/ambassy/shared/parts"
	"github.com/ambassy/ambassy/shared/taskstore"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	working       = a2a.TaskStateWorking
	inputRequired = a2a.TaskStateInputRequired
	authRequired  = a2a.TaskStateAuthRequired
	completed     = a2a.TaskStateCompleted
	canceled      = a2a.TaskStateCanceled
)

// An act is one call to a scripted executor.
type act struct {
	*a2asrv.ExecutorContext
	ctx   context.Context
	yield func(a2a.Event, error) bool
}

func (a act) text() string { return parts.MessageText(a.Message) }

func (a act) status(state a2a.TaskState, text string) bool {
	var message *a2a.Message
	if text != "" {
		message = a2a.NewMessage(a2a.MessageRoleAgent, parts.Text(text))
	}
	return a.yield(a2a.NewStatusUpdateEvent(a, state, message), nil)
}

func (a act) chunk(text string) bool {
	return a.yield(a2a.NewArtifactUpdateEvent(a, "answer", parts.Text(text)), nil)
}

// A script is an executor made of two functions. cancel may be nil.
type script struct{ execute, cancel func(act) }

func (s script) Execute(ctx context.Context, req *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) { s.execute(act{req, ctx, yield}) }
}

func (s script) Cancel(ctx context.Context, req *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		if s.cancel != nil {
			s.cancel(act{req, ctx, yield})
		}
	}
}

// clerk asks when told "ask", works until stopped when told "hold", and echoes anything else.
func clerk(a act) {
	switch a.text() {
	case "ask":
		a.status(inputRequired, "which?")
	case "hold":
		a.chunk("so far")
		<-a.ctx.Done()
	default:
		a.chunk(a.text())
		a.status(completed, "")
	}
}

// A journal collects lines from several goroutines.
type journal struct {
	mu    sync.Mutex
	lines []string
}

func (j *journal) add(format string, args ...any) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.lines = append(j.lines, fmt.Sprintf(format, args...))
}

func (j *journal) read() []string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return append([]string(nil), j.lines...)
}

// A rig is a handler with no transport, for tests on a fake clock.
type rig struct {
	t *testing.T
	*handler
	outcomes, reports journal
}

func newRig(t *testing.T, options Options) *rig {
	t.Helper()
	r := &rig{t: t}
	options.OnOutcome = func(o Outcome) { r.outcomes.add("%s", short(o.State)) }
	options.Report = func(err error) { r.reports.add("%v", err) }
	r.handler = &handler{table: newTable(options)}
	c, err := newCard(&a2a.AgentCard{}, &options.Settings, nil)
	must(t, err)
	r.card.Store(c)
	must(t, r.restore(t.Context()))
	t.Cleanup(func() { must(t, r.close(context.WithoutCancel(t.Context()))) })
	return r
}

// simulate runs a test against one rig on a fake clock.
func simulate(t *testing.T, options Options, test func(*testing.T, *rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(t, newRig(t, options)) })
}

func request(id a2a.TaskID, text string) *a2a.SendMessageRequest {
	message := a2a.NewMessage(a2a.MessageRoleUser, parts.Text(text))
	message.TaskID = id
	return &a2a.SendMessageRequest{Message: message}
}

func (r *rig) do(req *a2a.SendMessageRequest) *a2a.Task {
	r.t.Helper()
	result, err := r.SendMessage(r.t.Context(), req)
	must(r.t, err)
	task, ok := result.(*a2a.Task)
	if !ok {
		r.t.Fatalf("the answer is a %T, not a task", result)
	}
	return task
}

// say sends a message and waits for the turn's end.
func (r *rig) say(id a2a.TaskID, text string) *a2a.Task {
	r.t.Helper()
	return r.do(request(id, text))
}

// launch starts a task and lets it run as far as it can.
func (r *rig) launch(text string) a2a.TaskID {
	r.t.Helper()
	req := request("", text)
	req.Config = &a2a.SendMessageConfig{ReturnImmediately: true}
	defer synctest.Wait()
	return r.do(req).ID
}

func (r *rig) read(id a2a.TaskID) *a2a.Task {
	r.t.Helper()
	task, err := r.GetTask(r.t.Context(), &a2a.GetTaskRequest{ID: id})
	must(r.t, err)
	return task
}

func (r *rig) cancel(id a2a.TaskID) (*a2a.Task, error) {
	return r.CancelTask(r.t.Context(), &a2a.CancelTaskRequest{ID: id})
}

func (r *rig) subscribe(id a2a.TaskID) iter.Seq2[a2a.Event, error] {
	return r.SubscribeToTask(r.t.Context(), &a2a.SubscribeToTaskRequest{ID: id})
}

// watch subscribes now, and returns a function that waits for the whole stream.
func (r *rig) watch(id a2a.TaskID) func() []string {
	done := make(chan []string, 1)
	go func() { done <- transcript(r.subscribe(id)) }()
	synctest.Wait()
	return func() []string { return <-done }
}

func transcript(events iter.Seq2[a2a.Event, error]) (lines []string) {
	for event, err := range events {
		if err != nil {
			return append(lines, "error "+a2a.ErrorReason(err))
		}
		lines = append(lines, describe(event))
	}
	return lines
}

// describe gives an event in a line. Of a message it keeps the first few words.
func describe(event a2a.Event) string {
	status := func(s a2a.TaskStatus) string {
		words := strings.Fields(parts.MessageText(s.Message))
		return strings.Join(append([]string{short(s.State)}, words[:min(len(words), 4)]...), " ")
	}
	switch event := event.(type) {
	case *a2a.Task:
		words := []string{"task", status(event.Status)}
		for _, artifact := range event.Artifacts {
			words = append(words, "["+parts.TextOf(artifact.Parts)+"]")
		}
		return strings.Join(words, " ")
	case *a2a.TaskStatusUpdateEvent:
		return status(event.Status)
	case *a2a.TaskArtifactUpdateEvent:
		return "[" + parts.TextOf(event.Artifact.Parts) + "]"
	case *a2a.Message:
		return "message " + parts.MessageText(event)
	}
	return fmt.Sprint(event)
}

func short(state a2a.TaskState) string { return strings.TrimPrefix(string(state), "TASK_STATE_") }

func history(task *a2a.Task) (texts []string) {
	for _, message := range task.History {
		texts = append(texts, parts.MessageText(message))
	}
	return texts
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func lines(t *testing.T, got []string, want ...string) {
	t.Helper()
	same(t, got, want)
}

func mentions(t *testing.T, text, want string) {
	t.Helper()
	if !strings.Contains(text, want) {
		t.Errorf("%q does not mention %q", text, want)
	}
}

func refused(t *testing.T, err, kind error, mention string) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Fatalf("error = %v, want %v", err, kind)
	}
	mentions(t, err.Error(), mention)
}

// A brittleStore refuses the writes that its rule picks.
type brittleStore struct {
	taskstore.Store
	mu   sync.Mutex
	rule func(taskstore.Update) bool
}

var errDiskFull = errors.New("the disk is full")

func newBrittleStore(rule func(taskstore.Update) bool) *brittleStore {
	return &brittleStore{Store: taskstore.NewMemory(taskstore.Limits{}), rule: rule}
}

func (s *brittleStore) refuse(rule func(taskstore.Update) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.rule = rule
}

func (s *brittleStore) Apply(ctx context.Context, owner string, id a2a.TaskID, update taskstore.Update) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.rule != nil && s.rule(update) {
		return errDiskFull
	}
	return s.Store.Apply(ctx, owner, id, update)
}
