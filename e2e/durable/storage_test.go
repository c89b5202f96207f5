package durable_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

func TestStorageOverItsLimitLosesTheOldestFinishedWork(t *testing.T) {
	t.Parallel()
	r := harness.New(t)
	bridge, _ := r.ACPBridge(acpagent.Script{})
	client := bridge.A2A()
	parked := client.Send(acpagent.Prompt(acpagent.Ask("Sure?")), harness.InContext("parked")).Want(a2a.TaskStateInputRequired)
	var turns []*harness.Turn
	for _, id := range []string{"first", "second", "third"} {
		fill := acpagent.Shell(`head -c 2000000 /dev/urandom > "$PWD/../private/cache"`)
		turns = append(turns, client.Send(acpagent.Prompt(fill), harness.InContext(id)).Want(completed))
	}
	before := conversations(t, r, bridge)
	for _, stop := range []func(){func() {}, func() { bridge.Stop() }} {
		stop()
		dry := r.Run("acpbridge", bridge.Env.With(harness.Env{"ACP_MAX_STORAGE_BYTES": "5MiB"}), "prune", "--dry-run")
		if !strings.Contains(dry.Stdout, "more than ACP_MAX_STORAGE_BYTES (5.0 MiB)") || !strings.Contains(dry.Stdout, "Would remove context first,") ||
			!strings.Contains(dry.Stdout, "1 conversation(s), 1 task(s)") {
			t.Errorf("the dry run gave %+v", dry)
		}
	}

	bridge.Restart(harness.Env{"ACP_MAX_STORAGE_BYTES": "5MiB"})
	client = bridge.A2A()
	client.Send("yes", harness.ReplyTo(parked)).Want(completed)
	harness.Eventually(t, "a record of what went, and why", func() bool {
		return slices.ContainsFunc(bridge.Log("calls", "prune"), func(record harness.LogRecord) bool {
			return fmt.Sprint(record["reason"], " ", record["contextIds"]) == "size [first]"
		})
	})
	_, err := client.GetTask(harness.Context(t), &a2a.GetTaskRequest{ID: turns[0].TaskID})
	equal(t, "whether the first task and the first two workspaces are there",
		[]bool{!errors.Is(err, a2a.ErrTaskNotFound), exists(before["first"].Workspace), exists(before["second"].Workspace)}, []bool{false, false, true})
}

func TestPushNotificationsAndMessageIDsOutlastACrash(t *testing.T) {
	t.Parallel()
	var (
		mu          sync.Mutex
		up          bool
		ids, bodies []string
	)
	webhook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		mu.Lock()
		defer mu.Unlock()
		if id := r.Header.Get("X-A2A-Notification-Id"); !up || err != nil {
			w.WriteHeader(http.StatusServiceUnavailable)
		} else if len(ids) == 0 || ids[len(ids)-1] != id {
			ids, bodies = append(ids, id), append(bodies, string(body))
		}
	}))
	defer webhook.Close()
	r := harness.New(t)
	bridge, agent := r.ACPBridge(acpagent.Script{}, harness.Env{"A2A_PUSH_HOSTS": webhook.Listener.Addr().String()})
	request := harness.Message(acpagent.Prompt(acpagent.Say("high tide")))
	request.Config = &a2a.SendMessageConfig{PushConfig: &a2a.PushConfig{URL: webhook.URL}}
	first, err := bridge.A2A().SendMessage(harness.Context(t), request)
	must(t, err)
	bridge.Kill()
	equal(t, "whether a prune spares the task", strings.Contains(operate(t, r, bridge, "prune", "--older-than", "0s"), " 0 task(s)"), true)

	mu.Lock()
	up = true
	mu.Unlock()
	bridge.Restart()
	again, err := bridge.A2A().SendMessage(harness.Context(t), request)
	must(t, err)
	equal(t, "the task of the retry, and the number of turns", []any{again.TaskInfo(), len(agent.Record().Prompts())}, []any{first.TaskInfo(), 1})
	var heard string
	harness.Eventually(t, "the webhook to hear of the ending", func() bool {
		mu.Lock()
		defer mu.Unlock()
		heard = strings.Join(bodies, "\n")
		return strings.Contains(heard, string(completed))
	})
	rest := heard
	for _, next := range []string{string(a2a.TaskStateSubmitted), string(a2a.TaskStateWorking), `"text":"high tide"`, string(completed)} {
		var found bool
		if _, rest, found = strings.Cut(rest, next); !found {
			t.Fatalf("%s is missing or out of order in:\n%s", next, heard)
		}
	}
}
