package a2aserver

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/shared/taskstore"
)

type requestKey struct{}

// valueIn describes a context as work that outlives its request must find it.
func valueIn(ctx context.Context) string {
	return fmt.Sprint(ctx.Value(requestKey{}), " ", ctx.Err())
}

// A watchedStore notes the context of each write.
type watchedStore struct {
	taskstore.Store
	calls *lineLog
}

func (s watchedStore) Create(ctx context.Context, owner string, task *a2a.Task) error {
	s.calls.add("Create %s", valueIn(ctx))
	return s.Store.Create(ctx, owner, task)
}

func (s watchedStore) Apply(ctx context.Context, owner string, id a2a.TaskID, update taskstore.Update) error {
	s.calls.add("%s %s", short(update.Status.State), valueIn(ctx))
	return s.Store.Apply(ctx, owner, id, update)
}

func (s watchedStore) SetPushConfig(ctx context.Context, owner string, config taskstore.PushConfig) error {
	s.calls.add("SetPushConfig %s", valueIn(ctx))
	return s.Store.SetPushConfig(ctx, owner, config)
}

func TestValuesOfMiddlewareReachTheExecutorAndTheStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var (
			calls lineLog
			id    a2a.TaskID
		)
		execute := func(a act) {
			id = a.TaskID
			a.status(working, "")
			time.Sleep(time.Second) // the request is over by then
			calls.add("Execute %s", valueIn(a.ctx))
			a.status(inputRequired, "")
		}
		handler, err := NewHandler(t.Context(), Options{
			Card:          &a2a.AgentCard{},
			Settings:      Settings{PublicURL: "http://localhost/", PushHosts: pushing.PushHosts},
			Executor:      script{execute, func(a act) { calls.add("Cancel %s", valueIn(a.ctx)) }},
			Store:         watchedStore{taskstore.NewMemory(taskstore.Limits{}), &calls},
			ParkedTimeout: time.Hour,
		})
		must(t, err)
		defer func() { must(t, handler.Shutdown(t.Context())) }()
		handler.tasks.Push.Client.Transport = new(receiver)

		post := func(value, method, params string) []string {
			middleware := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				handler.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), requestKey{}, value)))
			})
			ctx, hangUp := context.WithCancel(t.Context())
			req := httptest.NewRequestWithContext(ctx, "POST", "http://localhost/", strings.NewReader(rpc(method, params)))
			req.Header = http.Header{"A2a-Version": {"1.0"}, "Content-Type": {"application/json"}}
			before, recorder := len(calls.read()), httptest.NewRecorder()
			middleware.ServeHTTP(recorder, req)
			hangUp()
			mentions(t, recorder.Body.String(), `"result"`)
			time.Sleep(time.Minute)
			return calls.read()[before:]
		}
		message := func(id a2a.TaskID) string {
			return `{"configuration":{"returnImmediately":true},"message":{"messageId":"m","role":"ROLE_USER","taskId":"` + string(id) + `"}}`
		}
		lines(t, post("first", "SendMessage", message("")),
			"Create first <nil>", "WORKING first <nil>", "Execute first <nil>", "INPUT_REQUIRED first <nil>")
		lines(t, post("hook", "CreateTaskPushNotificationConfig", `{"taskId":"`+string(id)+`","url":"`+hookURL+`"}`), "SetPushConfig hook <nil>")
		lines(t, post("reply", "SendMessage", message(id)),
			"WORKING reply <nil>", "WORKING reply <nil>", "Execute reply <nil>", "INPUT_REQUIRED reply <nil>")
		lines(t, post("cancel", "CancelTask", `{"id":"`+string(id)+`"}`), "Cancel cancel <nil>", "CANCELED cancel <nil>")

		// An expiry has no request of its own.
		post("unanswered", "SendMessage", message(""))
		before := len(calls.read())
		time.Sleep(time.Hour)
		lines(t, calls.read()[before:], "Cancel unanswered <nil>", "CANCELED unanswered <nil>")
	})
}

func TestHandlerIsGuardedLikeAServer(t *testing.T) {
	options := Options{Card: &a2a.AgentCard{}, Executor: script{}}
	_, err := NewHandler(t.Context(), options)
	mentions(t, fmt.Sprint(err), "Settings.PublicURL")
	options.Settings.PublicURL = "https://agent.example/"
	_, err = NewHandler(t.Context(), options)
	mentions(t, fmt.Sprint(err), "set A2A_TOKEN")

	options.Settings.Token = "t"
	handler, err := NewHandler(t.Context(), options)
	must(t, err)
	defer func() { must(t, handler.Shutdown(t.Context())) }()
	for _, c := range []struct {
		host, token string
		status      int
	}{{"agent.example", "t", 200}, {"agent.example", "wrong", 401}, {"other.example", "t", 403}} {
		req := httptest.NewRequestWithContext(t.Context(), "GET", "https://"+c.host+"/tasks?A2A-Version=1.0", nil)
		req.Header.Set("Authorization", "Bearer "+c.token)
		recorder := httptest.NewRecorder()
		handler.ServeHTTP(recorder, req)
		same(t, recorder.Code, c.status)
	}
}
