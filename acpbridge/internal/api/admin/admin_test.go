package admin

import (
	"context"
	"errors"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/ambassy/ambassy/acpbridge/internal/core/approval"
	"github.com/ambassy/ambassy/acpbridge/internal/core/retention"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/policy"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
	"github.com/ambassy/ambassy/acpbridge/internal/workspace"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func newAgent() *Agent { return NewAgent("claude", telemetry.NewStream(telemetry.Secrets{}), nil) }

func listen(t *testing.T, dir string) (*Socket, *approval.Queue) {
	t.Helper()
	queue := approval.NewQueue(time.Hour)
	socket, err := Listen(t.Context(), dir, &API{Agents: []*Agent{newAgent()}, Approvals: queue}, "claude")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = socket.Close() })
	return socket, queue
}

func list(t *testing.T, dir string) error {
	_, err := NewClient(dir).Approvals(t.Context(), 0)
	return err
}

func TestOperatorSettlesOneRequestAndLeavesTheOther(t *testing.T) {
	dir := t.TempDir()
	_, queue := listen(t, dir)
	client := NewClient(dir)
	snapshot, _ := queue.Snapshot()
	ask := func(command string) (string, <-chan approval.Decision) {
		decided := make(chan approval.Decision, 1)
		go func() { decided <- queue.Ask(t.Context(), approval.Request{Action: policy.Request{Command: command}}) }()
		var err error
		if snapshot, err = client.Approvals(t.Context(), snapshot.Version); err != nil {
			t.Fatal(err)
		}
		return snapshot.Waiting[len(snapshot.Waiting)-1].ID, decided
	}
	first, approved := ask("make")
	second, denied := ask("make clean")

	if w := snapshot.Waiting; len(w) != 2 || w[0].ID != first || w[1].Command != "make clean" {
		t.Fatalf("waiting = %+v", w)
	}
	if p, err := client.Answer(t.Context(), approval.Answer{ID: second, Reason: "not on a Friday"}); err != nil || p.Command != "make clean" {
		t.Fatalf("deny = %+v, %v", p, err)
	}
	if d := <-denied; d.Allow() || d.Outcome != approval.Denied || !strings.Contains(d.Reason, "not on a Friday") {
		t.Errorf("denied: %+v", d)
	}
	if _, err := client.Answer(t.Context(), approval.Answer{ID: second, Approve: true}); err == nil || !strings.HasPrefix(err.Error(), "no request") {
		t.Errorf("approving what was denied: %v", err)
	}
	if _, err := client.Answer(t.Context(), approval.Answer{ID: first, Approve: true}); err != nil {
		t.Fatal(err)
	}
	if d := <-approved; !d.Allow() || d.ID != first || d.Actor != "socket" {
		t.Errorf("approved: %+v", d)
	}
}

// A socket's address holds about a hundred bytes, and STATE_DIR may be longer.
func TestCallsWorkAtAnyDepth(t *testing.T) {
	for name, sub := range map[string]string{"short": ".", "long": strings.Repeat("a deep folder/", 30)} {
		t.Run(name, func(t *testing.T) {
			dir, temp := filepath.Join(t.TempDir(), sub), t.TempDir()
			t.Setenv("TMPDIR", temp)
			socket, _ := listen(t, dir)
			if err := list(t, dir); err != nil {
				t.Error(err)
			}
			if left, _ := os.ReadDir(temp); len(left) > 0 {
				t.Errorf("left in the temporary folder: %v", left)
			}
			if err := socket.Close(); err != nil {
				t.Error(err)
			}
			if _, err := os.Lstat(socketPath(dir)); err == nil {
				t.Error("the socket outlived the server")
			}
		})
	}
}

func TestOnlyTheOwnerCanReachTheSocket(t *testing.T) {
	dir := t.TempDir()
	if err := os.Mkdir(filepath.Dir(socketPath(dir)), 0o755); err != nil {
		t.Fatal(err)
	}
	listen(t, dir)
	for _, path := range []string{socketPath(dir), filepath.Dir(socketPath(dir))} {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s: %v, %v", path, info, err)
		}
	}
}

func TestSocketLeftByACrash(t *testing.T) {
	dir := t.TempDir()
	if err := list(t, dir); !errors.Is(err, ErrNotRunning) || !strings.Contains(err.Error(), "STATE_DIR") {
		t.Errorf("with no socket: %v", err)
	}
	crashed, err := bind(socketPath(dir))
	if err != nil {
		t.Fatal(err)
	}
	_ = crashed.(*net.UnixListener).Close()
	if err := list(t, dir); !errors.Is(err, ErrNotRunning) {
		t.Errorf("with a dead socket: %v", err)
	}
	listen(t, dir)
	if err := list(t, dir); err != nil {
		t.Errorf("after a restart: %v", err)
	}
}

func TestACallThatTheBridgeCannotTakeSaysWhy(t *testing.T) {
	dir := t.TempDir()
	listen(t, dir)
	client := NewClient(dir)
	if err := client.call(t.Context(), time.Minute, http.MethodPost, "/approvals", 7, nil); err == nil || !strings.Contains(err.Error(), "not the JSON expected") {
		t.Errorf("a wrong body: %v", err)
	}
	if err := client.call(t.Context(), time.Minute, http.MethodGet, "/other", nil, nil); err == nil || !strings.Contains(err.Error(), "restart") {
		t.Errorf("an unknown route: %v", err)
	}
}

// waitingStore holds a sweep until its context ends.
type waitingStore struct {
	retention.Store
	entered chan struct{}
}

func (s waitingStore) ExpiredConversations(ctx context.Context, _ time.Time) ([]domain.Conversation, error) {
	close(s.entered)
	<-ctx.Done()
	return nil, ctx.Err()
}

func (waitingStore) WorkspaceNames(ctx context.Context) ([]string, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

func (waitingStore) DeleteOldTasks(context.Context, time.Time) (int, error) { return 0, nil }

func TestCloseEndsAWaitingCall(t *testing.T) {
	dir, store, called := t.TempDir(), waitingStore{entered: make(chan struct{})}, make(chan error)
	workspaces, err := workspace.New(workspace.Config{Dir: dir})
	if err != nil {
		t.Fatal(err)
	}
	agent := newAgent()
	agent.Open(Services{Pruner: &retention.Pruner{Store: store, Workspaces: workspaces}})
	socket, err := Listen(t.Context(), dir, &API{Agents: []*Agent{agent}}, agent.Name)
	if err != nil {
		t.Fatal(err)
	}
	go func() {
		_, err := NewClient(dir).Prune(t.Context(), retention.Request{})
		called <- err
	}()
	<-store.entered
	if err := errors.Join(socket.Close(), <-called); err != nil {
		t.Error(err)
	}
}
