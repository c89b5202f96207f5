package a2aserver

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/shared/a2aserver/internal/tasks"
	"github.com/ambassy/ambassy/shared/listen"
)

var twoCallers = Settings{Tokens: Callers{"alice": "alice", "bob": "bob"}}

// callFrom returns the context that the guard gives to a request of one of twoCallers.
func callFrom(t *testing.T, caller string) (ctx context.Context) {
	r := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "http://127.0.0.1/", nil)
	r.Header.Set("Authorization", "Bearer "+caller)
	listen.NewGuard(twoCallers.httpListener()).Wrap(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		ctx = context.WithoutCancel(r.Context())
	})).ServeHTTP(httptest.NewRecorder(), r)
	return ctx
}

func TestNoCallerTakesAllOfALimit(t *testing.T) {
	launch := func(ctx context.Context, r *fixture, text string) (*a2a.Task, error) {
		req := request("", text)
		req.Config = &a2a.SendMessageConfig{ReturnImmediately: text == "hold"}
		result, err := r.SendMessage(ctx, req)
		task, _ := result.(*a2a.Task)
		return task, err
	}
	for name, c := range map[string]struct {
		lower   limit
		takeOne func(context.Context, *fixture) bool
	}{
		"running": {func(c *tasks.Config) { c.MaxRunning = 8 }, func(ctx context.Context, r *fixture) bool {
			_, err := launch(ctx, r, "hold")
			return err == nil
		}},
		"parked": {func(c *tasks.Config) { c.MaxParked = 8 }, func(ctx context.Context, r *fixture) bool {
			task, _ := launch(ctx, r, "ask")
			return task.Status.State == inputRequired
		}},
		"streams": {func(c *tasks.Config) { c.MaxStreams = 8 }, func(ctx context.Context, r *fixture) bool {
			ended := make(chan []string, 1)
			go func() { ended <- transcript(r.SendStreamingMessage(ctx, request("", "hold"))) }()
			synctest.Wait()
			return len(ended) == 0
		}},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, Options{Settings: twoCallers, Executor: script{execute: simpleAgent}}, func(t *testing.T, r *fixture) {
				got := map[string]int{}
				for _, caller := range []string{"alice", "bob"} {
					for ctx := callFrom(t, caller); got[caller] < 20 && c.takeOne(ctx, r); {
						got[caller]++
					}
				}
				same(t, got, map[string]int{"alice": 6, "bob": 2})
			}, c.lower)
		})
	}
}
