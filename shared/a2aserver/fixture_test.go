package a2aserver

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"go.uber.org/goleak"

	"github.com/ambassy/ambassy/shared/a2aserver/internal/binding"
	"github.com/ambassy/ambassy/shared/a2aserver/internal/tasks"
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

// The figures that the manual states.
const (
	frameBytes         = 1 << 20
	maxBacklog         = 32 << 20
	paceTimeout        = time.Second
	keepAlive          = 15 * time.Second
	maxHistory         = 1000
	maxParked          = 256
	maxPushConfigs     = 8
	maxPushConfigBytes = 8 << 10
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

// simpleAgent asks when told "ask", works until stopped when told "hold", and echoes anything else.
func simpleAgent(a act) {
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

// A lineLog collects lines from several goroutines.
type lineLog struct {
	mu    sync.Mutex
	lines []string
}

func (j *lineLog) add(format string, args ...any) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.lines = append(j.lines, fmt.Sprintf(format, args...))
}

func (j *lineLog) count() int {
	j.mu.Lock()
	defer j.mu.Unlock()
	return len(j.lines)
}

func (j *lineLog) read() []string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return append([]string(nil), j.lines...)
}

// A fixture is a task manager with no port, for tests on a fake clock.
type fixture struct {
	t *testing.T
	*tasks.Manager
	outcomes, reports lineLog
}

// A limit lowers one of the limits that Options do not offer.
type limit func(*tasks.Config)

func oneRunning(c *tasks.Config) { c.MaxRunning = 1 }
func oneStream(c *tasks.Config)  { c.MaxStreams = 1 }

func newFixture(t *testing.T, options Options, limits ...limit) *fixture {
	t.Helper()
	r := &fixture{t: t}
	options.OnOutcome = func(o Outcome) { r.outcomes.add("%s", short(o.State)) }
	options.Report = func(err error) { r.reports.add("%v", err) }
	config := options.tasksConfig(options.newCard(nil))
	for _, lower := range limits {
		lower(&config)
	}
	must(t, config.Card.Set(&a2a.AgentCard{}, false))
	var err error
	r.Manager, err = tasks.Open(t.Context(), config)
	must(t, err)
	t.Cleanup(func() { must(t, r.Close(context.WithoutCancel(t.Context()))) })
	return r
}

// simulate runs a test against one fixture on a fake clock.
func simulate(t *testing.T, options Options, test func(*testing.T, *fixture), limits ...limit) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(t, newFixture(t, options, limits...)) })
}

// routes is what the HTTP port serves, short of the guard.
func (r *fixture) routes() http.Handler { return binding.NewMux(r.Manager, r.Card, r.Memory, r.Report) }

// roomToPark counts the further tasks that may wait for a reply.
func (r *fixture) roomToPark() (room int) {
	for r.say("", "ask").Status.State == inputRequired {
		room++
	}
	return room
}

func request(id a2a.TaskID, text string) *a2a.SendMessageRequest {
	message := a2a.NewMessage(a2a.MessageRoleUser, parts.Text(text))
	message.TaskID = id
	return &a2a.SendMessageRequest{Message: message}
}

func (r *fixture) do(req *a2a.SendMessageRequest) *a2a.Task {
	r.t.Helper()
	result, err := r.SendMessage(r.t.Context(), req)
	must(r.t, err)
	task, ok := result.(*a2a.Task)
	if !ok {
		r.t.Fatalf("the answer is a %T, not a task", result)
	}
	return task
}

// say sends a message and waits for the execution's end.
func (r *fixture) say(id a2a.TaskID, text string) *a2a.Task {
	r.t.Helper()
	return r.do(request(id, text))
}

// launch starts a task and lets it run as far as it can.
func (r *fixture) launch(text string) a2a.TaskID {
	r.t.Helper()
	req := request("", text)
	req.Config = &a2a.SendMessageConfig{ReturnImmediately: true}
	defer synctest.Wait()
	return r.do(req).ID
}

func (r *fixture) read(id a2a.TaskID) *a2a.Task {
	r.t.Helper()
	task, err := r.GetTask(r.t.Context(), &a2a.GetTaskRequest{ID: id})
	must(r.t, err)
	return task
}

func (r *fixture) cancel(id a2a.TaskID) (*a2a.Task, error) {
	return r.CancelTask(r.t.Context(), &a2a.CancelTaskRequest{ID: id})
}

func (r *fixture) subscribe(id a2a.TaskID) iter.Seq2[a2a.Event, error] {
	return r.SubscribeToTask(r.t.Context(), &a2a.SubscribeToTaskRequest{ID: id})
}

// watch subscribes now, and returns a function that waits for the whole stream.
func (r *fixture) watch(id a2a.TaskID) func() []string {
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

// A failingStore refuses the writes that its rule picks.
type failingStore struct {
	taskstore.Store
	mu   sync.Mutex
	rule func(taskstore.Update) bool
}

var errDiskFull = errors.New("the disk is full")

func newFailingStore(rule func(taskstore.Update) bool) *failingStore {
	return &failingStore{Store: taskstore.NewMemory(taskstore.Limits{}), rule: rule}
}

func (s *failingStore) refuse(rule func(taskstore.Update) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.rule = rule
}

func (s *failingStore) Apply(ctx context.Context, owner string, id a2a.TaskID, update taskstore.Update) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.rule != nil && s.rule(update) {
		return errDiskFull
	}
	return s.Store.Apply(ctx, owner, id, update)
}
