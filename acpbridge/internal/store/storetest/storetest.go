// Package storetest is the contract that a back end keeps for conversations. That for tasks is taskstoretest.
package storetest

import (
	"context"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/google/go-cmp/cmp"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/shared/taskstore"
)

// Store is what the contract covers.
type Store interface {
	taskstore.Reliable
	DeleteOldTasks(context.Context, time.Time) (int, error)
	SaveWorkspaceSize(context.Context, domain.Key, int64, time.Time) error
	Storage(context.Context) (domain.Storage, error)
	OldestWork(context.Context, int64) ([]domain.FinishedWork, error)
	SaveConversation(context.Context, domain.Conversation) error
	SaveConversationSoon(context.Context, domain.Conversation)
	Conversation(context.Context, domain.Key) (domain.Conversation, bool, error)
	Conversations(context.Context) ([]domain.Conversation, error)
	ExpiredConversations(context.Context, time.Time) ([]domain.Conversation, error)
	DeleteExpiredConversation(context.Context, domain.Key, time.Time) (bool, error)
	EndedWithout(context.Context, a2a.TaskID, a2a.ArtifactID) (bool, error)
	TaskBriefs(context.Context, domain.Key) ([]domain.TaskBrief, error)
	Spent(ctx context.Context, caller, day string) (domain.Budget, error)
	SaveSpentSoon(ctx context.Context, caller, day string, spent domain.Budget)
	Transcripts
	Close() error
}

// Run tests a back end. Given the same dir again, open must find the same data.
func Run(t *testing.T, open func(t *testing.T, dir string) Store) {
	t.Run("a conversation outlives the process and belongs to its owner", func(t *testing.T) {
		dir, want := t.TempDir(), domain.Conversation{
			Key: key("c"), Workspace: "ws-1", SessionID: "session", Budget: domain.Budget{Turns: 1, CostUSD: 0.25},
			Spec: domain.Spec{
				Agent: "codex", Model: "small", Source: domain.Source{Kind: domain.Clone, Path: "/srv/repo", Commit: "abc"},
				Rights: domain.Rights{Execute: domain.ExecuteNever, Commands: [][]string{{"go", "test"}}, Ask: true},
			},
		}
		s := open(t, dir)
		converse(t, s, "c")
		first, _, _ := s.Conversation(t.Context(), want.Key)
		time.Sleep(2 * time.Millisecond) // times are kept in milliseconds
		s.SaveConversationSoon(t.Context(), want)
		equal(t, "Close", s.Close(), nil)

		s = open(t, dir)
		got, found, err := s.Conversation(t.Context(), want.Key)
		want.Created, want.LastUsed, want.State = first.Created, got.LastUsed, domain.Idle
		equal(t, "the conversation", []any{got, found, err}, []any{want, true, nil})
		equal(t, "whether the second save counts as a use", got.LastUsed.After(first.LastUsed), true)
		_, found, err = s.Conversation(t.Context(), domain.Key{Owner: "bob", ContextID: "c"})
		equal(t, "another caller's", []any{found, err}, []any{false, nil})
	})

	t.Run("spend outlives the process, for each caller and day", func(t *testing.T) {
		dir, want := t.TempDir(), domain.Budget{InputTokens: 7, CostUSD: 0.5}
		s := open(t, dir)
		s.SaveSpentSoon(t.Context(), "alice", "2026-01-31", domain.Budget{CostUSD: 0.25})
		s.SaveSpentSoon(t.Context(), "alice", "2026-01-31", want)
		equal(t, "Close", s.Close(), nil)

		s = open(t, dir)
		for who, want := range map[[2]string]domain.Budget{{"alice", "2026-01-31"}: want, {"alice", "2026-02-01"}: {}, {"bob", "2026-01-31"}: {}} {
			got, err := s.Spent(t.Context(), who[0], who[1])
			equal(t, who[0]+" on "+who[1], []any{got, err}, []any{want, nil})
		}
	})

	t.Run("open tasks give a conversation its state, and keep it from expiring", func(t *testing.T) {
		s, later := open(t, t.TempDir()), time.Now().Add(time.Hour)
		converse(t, s, "idle", a2a.TaskStateCompleted)
		converse(t, s, "parked", a2a.TaskStateCompleted, a2a.TaskStateInputRequired)
		converse(t, s, "working", a2a.TaskStateInputRequired, a2a.TaskStateSubmitted)
		expired, err := s.ExpiredConversations(t.Context(), later)
		equal(t, "the expired", []any{states(expired), err}, []any{map[string]domain.State{"idle": domain.Idle}, nil})
		deleted, err := s.DeleteExpiredConversation(t.Context(), key("idle"), later.Add(-2*time.Hour))
		equal(t, "deleting one in recent use", []any{deleted, err}, []any{false, nil})
		for _, id := range []string{"idle", "parked", "working"} {
			deleted, err := s.DeleteExpiredConversation(t.Context(), key(id), later)
			equal(t, "deleting "+id, []any{deleted, err}, []any{id == "idle", nil})
		}
		left, err := s.Conversations(t.Context())
		equal(t, "those left", []any{states(left), err}, []any{map[string]domain.State{"parked": domain.Parked, "working": domain.Working}, nil})
	})

	t.Run("a workspace's size outlives the process, and holds until its conversation is active", func(t *testing.T) { workspaceSizes(t, open) })
	t.Run("the oldest finished work comes first", func(t *testing.T) { oldestWork(t, open(t, t.TempDir())) })
	t.Run("a task outlasts its notifications, and its receipts go with it", func(t *testing.T) { prunedRecords(t, open(t, t.TempDir())) })

	t.Run("a task has changes once it has returned a patch or files and is not at work", func(t *testing.T) {
		s := open(t, t.TempDir())
		for i, task := range []struct {
			artifact string
			state    a2a.TaskState
		}{{"changes.patch", a2a.TaskStateFailed}, {"answer", a2a.TaskStateCompleted}, {"files", a2a.TaskStateInputRequired}, {"files", a2a.TaskStateWorking}} {
			artifact := &a2a.Artifact{ID: "a", Name: task.artifact, Parts: a2a.ContentParts{a2a.NewTextPart("x")}}
			add(t, s, &a2a.Task{ID: a2a.TaskID(rune('a' + i)), ContextID: "c", Artifacts: []*a2a.Artifact{artifact}}, task.state)
		}
		converse(t, s, "other", a2a.TaskStateCompleted)
		briefs, err := s.TaskBriefs(t.Context(), key("c"))
		var got []any
		for _, brief := range briefs {
			got = append(got, brief.ID, brief.HasChanges)
		}
		equal(t, "the briefs", append(got, err), []any{"a", true, "b", false, "c", true, "d", false, nil})
	})

	t.Run("transcripts", func(t *testing.T) { transcripts(t, open) })

	t.Run("only a task that has ended can lack an artifact", func(t *testing.T) {
		s, files := open(t, t.TempDir()), &a2a.Artifact{ID: "files", Parts: a2a.ContentParts{a2a.NewTextPart("x")}}
		add(t, s, &a2a.Task{ID: "has it", Artifacts: []*a2a.Artifact{files}}, a2a.TaskStateFailed)
		add(t, s, &a2a.Task{ID: "lacks it", Artifacts: []*a2a.Artifact{{ID: "answer", Parts: files.Parts}}}, a2a.TaskStateCanceled)
		add(t, s, &a2a.Task{ID: "at work"}, a2a.TaskStateWorking)
		for _, id := range []a2a.TaskID{"has it", "lacks it", "at work", "pruned"} {
			lacks, err := s.EndedWithout(t.Context(), id, files.ID)
			equal(t, string(id), []any{lacks, err}, []any{id == "lacks it", nil})
		}
	})
}

const owner = "alice"

func key(contextID string) domain.Key { return domain.Key{Owner: owner, ContextID: contextID} }

// converse saves a conversation with one task in each state.
func converse(t *testing.T, s Store, contextID string, states ...a2a.TaskState) {
	equal(t, "SaveConversation", s.SaveConversation(t.Context(), domain.Conversation{Key: key(contextID)}), nil)
	for _, state := range states {
		add(t, s, &a2a.Task{ID: a2a.NewTaskID(), ContextID: contextID}, state)
	}
}

func add(t *testing.T, s Store, task *a2a.Task, state a2a.TaskState) {
	task.Status = a2a.TaskStatus{State: state, Timestamp: new(time.Now())}
	equal(t, "Create", s.Create(t.Context(), owner, task), nil)
}

func states(conversations []domain.Conversation) map[string]domain.State {
	byContext := map[string]domain.State{}
	for _, c := range conversations {
		byContext[c.Key.ContextID] = c.State
	}
	return byContext
}

func equal(t *testing.T, what string, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}
