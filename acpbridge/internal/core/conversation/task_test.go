package conversation

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"go.uber.org/goleak"

	"github.com/ambassy/ambassy/acpbridge/internal/core/pool"
	"github.com/ambassy/ambassy/acpbridge/internal/core/traffic"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
)

// What needs an adapter is tested in package app, on the whole bridge.
func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type traceKey struct{}

// tellingStore fails with what it finds in its context.
type tellingStore struct{ Store }

func (tellingStore) Spent(context.Context, string, string) (domain.Budget, error) {
	return domain.Budget{}, nil
}

func (tellingStore) SaveSpentSoon(context.Context, string, string, domain.Budget) {}

func (tellingStore) AddReportedSoon(context.Context, string, string, domain.Budget) {}

func (tellingStore) Conversation(ctx context.Context, _ domain.Key) (domain.Conversation, bool, error) {
	return domain.Conversation{}, false, fmt.Errorf("trace %v, ended %t", ctx.Value(traceKey{}), ctx.Err() != nil)
}

func newTellingManager(t *testing.T) *Manager {
	return NewManager(Config{
		Store: tellingStore{}, Spending: traffic.NewSpending(traffic.Caps{}, tellingStore{}), MaxQueued: 1,
		Pool: pool.New(t.Context(), pool.Config{Slots: pool.NewSlots(1, 1)}), Events: telemetry.NewStream(telemetry.Secrets{}),
	})
}

func endingOf(task *Task) string {
	var status a2a.TaskStatus
	for !status.State.Terminal() {
		status = task.Next().(*a2a.TaskStatusUpdateEvent).Status
	}
	return status.Message.Parts[0].Text()
}

func TestATaskHasItsRequestsValuesAndOutlivesIt(t *testing.T) {
	m := newTellingManager(t)
	defer m.Close()
	request, hangUp := context.WithCancel(context.WithValue(t.Context(), traceKey{}, "abc"))
	hangUp()
	task, err := m.Submit(request, Request{Task: "t"})
	if err != nil {
		t.Fatal(err)
	}
	if got := endingOf(task); !strings.Contains(got, "trace abc, ended false") {
		t.Errorf("the task ended with %q", got)
	}
}

// After a kill the earlier task would go on, with the options of this one.
func TestATaskLeavesItsConversationAloneUntilTheLastEndingIsStored(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newTellingManager(t)
		defer m.Close()
		earlier, _ := m.enqueue(domain.Key{}, "earlier")
		earlier.conversation.ending = make(chan struct{})
		task, err := m.Submit(t.Context(), Request{Task: "t"})
		if err != nil {
			t.Fatal(err)
		}
		m.dequeue(earlier)
		synctest.Wait()
		task.Stop(errors.New("it was still waiting"))
		if got := endingOf(task); !strings.Contains(got, "still waiting") {
			t.Errorf("the task ended with %q", got)
		}
	})
}
