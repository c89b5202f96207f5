package agents

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

var twoCallers = harness.Env{"A2A_TOKENS": `{"alice":"her-token","bob":"his-token"}`}

func TestNamedCallersSeeOnlyTheirOwnTasks(t *testing.T) {
	eachAgent(t, func(t *testing.T, a agent) {
		service := a.start(harness.New(t), false, twoCallers)
		alice, bob := harness.DialA2A(t, service.URL, "her-token"), harness.DialA2A(t, service.URL, "his-token")
		hers := alice.Send("", harness.InContext("same")).Want(a2a.TaskStateInputRequired)
		his := bob.Send("Some words.", harness.InContext("same")).Want(a2a.TaskStateCompleted)

		_, err := bob.CancelTask(harness.Context(t), &a2a.CancelTaskRequest{ID: hers.TaskID})
		equal(t, errors.Is(err, a2a.ErrTaskNotFound), true)
		page, err := bob.ListTasks(harness.Context(t), &a2a.ListTasksRequest{ContextID: "same"})
		must(t, err)
		equal(t, page.TotalSize, 1)
		equal(t, page.Tasks[0].ID, his.TaskID)
		alice.Send("More words.", harness.ReplyTo(hers)).Want(a2a.TaskStateCompleted)
	})
}

func TestOnlyItsOwnerSteersATask(t *testing.T) {
	bridge, _ := harness.New(t).ACPBridge(acpagent.Script{Steering: true}, twoCallers)
	alice, bob := harness.DialA2A(t, bridge.URL, "her-token"), harness.DialA2A(t, bridge.URL, "his-token")
	hers := alice.Begin(acpagent.Prompt(acpagent.Say("Heard: "), acpagent.AwaitSteering(), acpagent.Say("{{result}}"))).UntilAnswer("Heard")

	_, err := bob.SendMessage(harness.Context(t), harness.Message("his", harness.ReplyTo(hers)))
	equal(t, errors.Is(err, a2a.ErrTaskNotFound), true)
	equal(t, alice.Send("hers", harness.ReplyTo(hers)).Want(a2a.TaskStateCompleted).Answer(), "Heard: hers")
}

func TestOneContextIDFromTwoCallersIsTwoWorkspaces(t *testing.T) {
	bridge, _ := harness.New(t).ACPBridge(acpagent.Script{}, twoCallers)
	alice, bob := harness.DialA2A(t, bridge.URL, "her-token"), harness.DialA2A(t, bridge.URL, "his-token")
	same, read := harness.InContext("same"), acpagent.Prompt(acpagent.GetFile("note"), acpagent.SayResult())
	alice.Send(acpagent.Prompt(acpagent.PutFile("note", "private")), same).Want(a2a.TaskStateCompleted)

	his, hers := bob.Send(read, same).Want(a2a.TaskStateCompleted), alice.Send(read, same).Want(a2a.TaskStateCompleted)
	equal(t, his.Session()+" "+hers.Session(), "new live")
	equal(t, strings.Contains(his.Answer(), "private"), false)
	equal(t, strings.Contains(hers.Answer(), "private"), true)
}

// A webhook is a receiver of push notifications that fails its first request.
type webhook struct {
	*httptest.Server
	mu   sync.Mutex
	seen harness.Turn
}

func newWebhook(t *testing.T) *webhook {
	var (
		hook     webhook
		requests atomic.Int32
	)
	hook.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1) == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		var payload a2a.StreamResponse
		if err := json.NewDecoder(r.Body).Decode(&payload); err != nil || r.Header.Get("X-A2A-Notification-Token") != "proof" {
			t.Errorf("a notification came with %v and %v", err, r.Header)
			return
		}
		hook.mu.Lock()
		defer hook.mu.Unlock()
		hook.seen.Add(payload.Event)
	}))
	t.Cleanup(hook.Close)
	return &hook
}

func (h *webhook) awaitCompletion(t *testing.T) *harness.Turn {
	harness.Eventually(t, "the webhook to be told of the ending", func() bool {
		h.mu.Lock()
		defer h.mu.Unlock()
		return h.seen.State() == a2a.TaskStateCompleted
	})
	return &h.seen
}

func TestPushDeliversWhatAStreamDoes(t *testing.T) {
	eachAgent(t, func(t *testing.T, a agent) {
		hook := newWebhook(t)
		service := a.start(harness.New(t), false, harness.Env{"A2A_PUSH_HOSTS": hook.Listener.Addr().String()})
		equal(t, cardOf(t, service).Capabilities.PushNotifications, true)

		req := harness.Message("Some words.")
		req.Config = &a2a.SendMessageConfig{PushConfig: &a2a.PushConfig{URL: hook.URL, Token: "proof"}}
		streamed, err := harness.Collect(service.A2A().SendStreamingMessage(harness.Context(t), req))
		must(t, err)
		pushed := hook.awaitCompletion(t)
		equal(t, pushed.Course(), streamed.Course())
		equal(t, len(pushed.Events), len(streamed.Events))

		_, err = service.A2A().CreateTaskPushConfig(harness.Context(t), &a2a.PushConfig{TaskID: streamed.TaskID, URL: service.URL})
		equal(t, errors.Is(err, a2a.ErrInvalidParams), true)
	})
}

func TestPushConfigSurvivesAKill(t *testing.T) {
	hook := newWebhook(t)
	bridge, _ := harness.New(t).ACPBridge(acpagent.Script{}, harness.Env{"A2A_PUSH_HOSTS": hook.Listener.Addr().String()})
	parked := bridge.A2A().Send("").Want(a2a.TaskStateInputRequired)
	_, err := bridge.A2A().CreateTaskPushConfig(harness.Context(t), &a2a.PushConfig{TaskID: parked.TaskID, URL: hook.URL, Token: "proof"})
	must(t, err)

	bridge.Kill()
	bridge.Restart()
	answered := bridge.A2A().Send("Some words.", harness.ReplyTo(parked)).Want(a2a.TaskStateCompleted)
	equal(t, hook.awaitCompletion(t).Answer(), answered.Answer())
}

func TestBadRequestsDisturbNobody(t *testing.T) {
	eachAgent(t, func(t *testing.T, a agent) {
		t.Parallel() // slow headers take ten seconds to be dropped
		service := a.start(harness.New(t), false, harness.Env{"A2A_MAX_BODY_BYTES": "100000"})
		address := strings.Trim(strings.TrimPrefix(service.URL, "http://"), "/")
		open := func(request string) net.Conn {
			conn, err := new(net.Dialer).DialContext(harness.Context(t), "tcp", address)
			must(t, err)
			t.Cleanup(func() { _ = conn.Close() })
			must(t, conn.SetDeadline(time.Now().Add(harness.Patience)))
			_, err = io.WriteString(conn, "POST / HTTP/1.1\r\nHost: "+address+"\r\nAuthorization: Bearer "+service.Token()+"\r\nConnection: close\r\nContent-Type: application/json\r\n"+request)
			must(t, err)
			return conn
		}
		sized := func(body string) string { return fmt.Sprintf("Content-Length: %d\r\n\r\n%s", len(body), body) }
		bystander := service.A2A().Send("").Want(a2a.TaskStateInputRequired)
		slow := open("X-Unfinished: ")

		for _, c := range []struct{ request, want string }{
			{sized(`{"jsonrpc":`), "-32700"},
			{sized(strings.Repeat("[", 90_000)), "-32700"},
			{"Content-Length: 100001\r\n\r\n", "413 Request Entity Too Large"},
			{sized(`{"jsonrpc":"2.0","id":1,"method":"GetTask","params":{"id":"x"}}`), "A2A-Version: 1.0"},
			{sized(`{"jsonrpc":"2.0","id":1,"method":"tasks/get","params":{"id":"../x"}}`), "-32001"},
		} {
			answer, err := io.ReadAll(open(c.request))
			must(t, err)
			if got := string(answer); !strings.Contains(got, c.want) || strings.Contains(got, ".go:") {
				t.Errorf("want %s and no stack, got %s", c.want, got)
			}
		}
		service.A2A().Send("Some words.", harness.ReplyTo(bystander)).Want(a2a.TaskStateCompleted)
		_, err := io.ReadAll(slow) // ends when the agent hangs up
		must(t, err)
	})
}
