//go:build cluster

package cluster_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/cluster"
	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

// request makes one HTTP request of a replica, and gives the response with its whole body.
func request(t *testing.T, r *cluster.Replica, method, path, body string) (*http.Response, string) {
	t.Helper()
	req, err := http.NewRequestWithContext(harness.Context(t), method, r.At(path), strings.NewReader(body))
	must(t, err)
	req.Close = true
	req.Header.Set("Content-Type", "application/json")
	if !strings.Contains(body, `"message/send"`) {
		req.Header.Set(a2a.SvcParamVersion, string(a2a.Version))
	}
	response, err := harness.HTTPClient(cluster.Token).Do(req)
	must(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must(t, err)
	return response, string(text)
}

func wantText(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Fatalf("%q is missing from:\n%.2000s", phrase, text)
		}
	}
}

func TestAnyReplicaTakesAnyCall(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Config{Replicas: 2, Script: acpagent.Script{Steering: true}, Env: harness.Env{"A2A_PUSH_HOSTS": "127.0.0.1"}})
	// A new conversation stays where it arrives, so each call to the other is passed on.
	holder, other := c.Replicas[0].A2A(), c.Replicas[1].A2A()
	ctx := harness.Context(t)

	t.Run("subscribe and queue", func(t *testing.T) {
		sent := holder.Begin(acpagent.Prompt(acpagent.Say("first "), acpagent.Wait("go"), acpagent.Say("second"))).UntilAnswer("first")
		followed := other.Subscribe(sent.TaskID)
		next := other.Begin(acpagent.Prompt(acpagent.Say("third")), harness.InContext(sent.ContextID))
		c.Agent.Open("go")
		equal(t, "the answer at the holder", sent.Finish().Want(a2a.TaskStateCompleted).Answer(), "first second")
		equal(t, "the answer at the other", followed.Finish().Want(a2a.TaskStateCompleted).Answer(), "first second")
		equal(t, "the next answer", next.Finish().Want(a2a.TaskStateCompleted).Answer(), "third")
		equal(t, "the sessions that were restored", len(c.Agent.Record().Received("session/resume")), 0)
		page, err := other.ListTasks(ctx, &a2a.ListTasksRequest{ContextID: sent.ContextID})
		must(t, err)
		equal(t, "the tasks listed", len(page.Tasks), 2)
	})
	t.Run("steer, reply and cancel", func(t *testing.T) {
		sent := holder.Begin(acpagent.Prompt(acpagent.Say("ready "), acpagent.AwaitSteering(), acpagent.SayResult(),
			acpagent.Ask("Which?", "red", "blue"), acpagent.WaitForCancel())).UntilAnswer("ready")
		other.Begin("go left", harness.ReplyTo(sent))
		sent.Finish().Want(a2a.TaskStateInputRequired)
		other.Begin("blue", harness.ReplyTo(sent)).UntilAnswer("blue")

		_, err := other.CreateTaskPushConfig(ctx, &a2a.PushConfig{TaskID: sent.TaskID, ID: "hook", URL: c.Replicas[0].At("/healthz")})
		must(t, err)
		hook := &a2a.GetTaskPushConfigRequest{TaskID: sent.TaskID, ID: "hook"}
		_, err = holder.GetTaskPushConfig(ctx, hook)
		must(t, err)
		must(t, other.DeleteTaskPushConfig(ctx, &a2a.DeleteTaskPushConfigRequest{TaskID: sent.TaskID, ID: "hook"}))
		if _, err = holder.GetTaskPushConfig(ctx, hook); err == nil {
			t.Error("the push config outlives its deletion")
		}
		wantText(t, other.Cancel(sent.TaskID).Want(a2a.TaskStateCanceled).Answer(), "go left", "blue")
	})
	t.Run("one message at two replicas", func(t *testing.T) {
		message := harness.Message(acpagent.Prompt(acpagent.Mark("once"), acpagent.Say("done")))
		ids := make([]a2a.TaskID, 4)
		var sending sync.WaitGroup
		for i := range ids {
			sending.Go(func() {
				result, err := []*harness.A2A{holder, other}[i%2].SendMessage(ctx, &a2a.SendMessageRequest{Message: new(*message.Message)})
				if task, ok := result.(*a2a.Task); ok && task.Status.State == a2a.TaskStateCompleted {
					ids[i] = task.ID
				} else {
					t.Errorf("the answer is %+v, %v", result, err)
				}
			})
		}
		sending.Wait()
		equal(t, "the tasks", ids[1:], ids[:3])
		equal(t, "the turns", len(c.Agent.Record().Marks("once")), 1)
	})
	t.Run("odd content in each binding", func(t *testing.T) {
		const number = "12345678901234567890123"
		first := holder.Send("hello", harness.InContext("a\x00ü"+strings.Repeat("x", 200))).Want(a2a.TaskStateCompleted)
		contextID, _ := json.Marshal(first.ContextID)
		text, _ := json.Marshal(acpagent.Prompt(acpagent.Say("nul\x00kept")) + strings.Repeat(" large", 200_000))
		current := `{"message":{"messageId":"%s","contextId":%s,"role":"ROLE_USER","parts":[{"text":%s},{"data":{"n":` + number + `}}]}}`
		for id, call := range map[string][2]string{
			"rest": {"/message:send", current},
			"rpc":  {"/", `{"jsonrpc":"2.0","id":1,"method":"SendMessage","params":` + current + `}`},
			"old": {"/", `{"jsonrpc":"2.0","id":1,"method":"message/send","params":{"configuration":{"blocking":true},"message":{"kind":"message",` +
				`"messageId":"%s","contextId":%s,"role":"user","parts":[{"kind":"text","text":%s},{"kind":"data","data":{"n":` + number + `}}]}}}`},
		} {
			_, body := request(t, c.Replicas[1], http.MethodPost, call[0], fmt.Sprintf(call[1], id, contextID, text))
			wantText(t, strings.ToLower(body), "completed", number, `"nul\u0000kept"`, string(contextID))
		}
	})
	t.Run("the doctor lists them", func(t *testing.T) {
		found := c.Run("acpbridge", c.Settings().With(harness.Env{"PORT": "0"}), "doctor")
		wantText(t, found.Stdout, "PostgreSQL answers", "2 running", ":"+c.Replicas[0].Env["PORT"], ":"+c.Replicas[1].Env["PORT"])
	})
}

func TestANewConversationGoesWhereItCanRun(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Config{Env: harness.Env{"ACP_MAX_ADAPTERS": "1"}})
	broken := c.Launch(c.FakeAgent(acpagent.Script{OnSpawn: []acpagent.Step{acpagent.Crash("no licence")}}).Env())
	broken.AwaitStderr("has joined")
	broken.A2A().Send("hello").Want(a2a.TaskStateFailed, "no licence")

	full, free := c.Add(), c.Add()
	harness.Eventually(t, "both have said that their adapters start", func() bool {
		return c.SQL("SELECT count(*) FROM replicas WHERE agents <> '{}'") == "2"
	})
	stall := acpagent.Prompt(acpagent.Say("begun"), acpagent.WaitForCancel())
	first := full.A2A().Begin(stall).UntilAnswer("begun")
	second := full.A2A().Begin(stall).UntilAnswer("begun")
	if c.Holder(first) != full || c.Holder(second) != free {
		t.Fatal("the second conversation has not gone to the replica with a free slot")
	}
	broken.A2A().Cancel(first.TaskID).Want(a2a.TaskStateCanceled)
	broken.A2A().Cancel(second.TaskID).Want(a2a.TaskStateCanceled)
	broken.A2A().Send("hello").Want(a2a.TaskStateCompleted)
}

func TestAReplicaSaysWhyItCannotStart(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Config{})
	const password = "a-wrong-password"
	_, place, _ := strings.Cut(c.DatabaseURL, "@")
	for want, env := range map[string]harness.Env{
		"password authentication failed": {"ACP_DATABASE_URL": "postgres://ambassy:" + password + "@" + place},
		"does not exist":                 {"ACP_DATABASE_URL": strings.Replace(c.DatabaseURL, "?", "gone?", 1)},
		"%23 for a #":                    {"ACP_DATABASE_URL": "postgres://ambassy:" + password + "#@" + place},
		"set A2A_TOKEN":                  {"A2A_TOKEN": ""},
		"ACP_BLOB_URL":                   {"ACP_BLOB_URL": ""},
		"ACP_CWD":                        {"ACP_CWD": c.Home},
	} {
		ended := c.Run("acpbridge", c.Settings().With(env, harness.Env{"PORT": "0"}))
		if ended.Code != 2 || !strings.Contains(ended.Stderr, want) || strings.Contains(ended.Stderr, password) {
			t.Errorf("want exit code 2 and %q, with no password; got %d:\n%s", want, ended.Code, ended.Stderr)
		}
	}
}
