package relay_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/mcpbridge/internal/relay"
	"github.com/ambassy/ambassy/mcpbridge/internal/result"
	"github.com/ambassy/ambassy/shared/parts"
)

func (e exchange) fail(code int, message string) {
	e.w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(e.w).Encode(map[string]any{"jsonrpc": "2.0", "id": "1", "error": map[string]any{"code": code, "message": message}})
}

// finished answers as an agent whose task has ended.
func (e exchange) finished() {
	switch e.method {
	case "card":
		e.card(true)
	case "GetTask", "CancelTask":
		e.answer(task(completed))
	case "ListTasks":
		e.answer(map[string]any{"tasks": []*a2a.Task{task(completed)}})
	default:
		e.emit(task(completed))
	}
}

func TestAgentThatAnswersOnlyWhenItIsDone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRelay(t, 0, func(e exchange) {
			switch e.method {
			case "card":
				e.card(false)
			case "SendMessage":
				time.Sleep(2 * time.Minute)
				e.answer(a2a.StreamResponse{Event: task(completed)})
			default:
				e.finished()
			}
		})
		takes(t, 2*time.Minute, result.Task, func() *result.Report { return ask(t, r) }, "so far")

		early := takes(t, 50*time.Second, result.Running, func() *result.Report { return r.Ask(t.Context(), relay.Call{Wait: 50 * time.Second}, content) })
		wait := func() *result.Report { return r.Task(t.Context(), relay.Call{IDs: early.IDs, Wait: 50 * time.Second}) }
		takes(t, 50*time.Second, result.Running, wait)
		takes(t, 20*time.Second, result.Task, wait, "so far")
	})
}

func TestRetryAfterIsHonouredWithinTheWait(t *testing.T) {
	id := result.IDs{TaskID: "t"}
	call := relay.Call{IDs: result.IDs{RequestID: "r"}, Wait: 10 * time.Second}
	send := func(t *testing.T, r *relay.Relay) string { return r.Ask(t.Context(), call, content).Error }
	for method, operation := range map[string]func(*testing.T, *relay.Relay) string{
		"card": send, "SendStreamingMessage": send,
		"GetTask":   func(t *testing.T, r *relay.Relay) string { return r.Task(t.Context(), relay.Call{IDs: id}).Error },
		"ListTasks": func(t *testing.T, r *relay.Relay) string { return r.List(t.Context(), relay.ListQuery{}).Error },
		"CancelTask": func(t *testing.T, r *relay.Relay) string {
			return strings.TrimPrefix(r.Cancel(t.Context(), id).Error, "the task ended before it could be cancelled")
		},
	} {
		for code, seconds := range map[int]int{http.StatusTooManyRequests: 3, http.StatusServiceUnavailable: 60} {
			t.Run(fmt.Sprint(method, code), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					var refused atomic.Bool
					r := newRelay(t, 0, func(e exchange) {
						if e.method != method || refused.Swap(true) {
							e.finished()
							return
						}
						e.w.Header().Set("Retry-After", strconv.Itoa(seconds))
						e.w.WriteHeader(code)
					})
					began := time.Now()
					failure, took := operation(t, r), time.Since(began)
					if fits := seconds == 3; fits != (failure == "") || fits && took != 3*time.Second || !fits && took != 0 {
						t.Errorf("Retry-After %d gave %q after %v", seconds, failure, took)
					}
					if failure := operation(t, r); failure != "" {
						t.Errorf("the next call gave %q", failure)
					}
				})
			})
		}
	}
}

func TestBusyAgentIsFollowedByReading(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRelay(t, 0, streaming(func(e exchange) {
			switch e.method {
			case "SendStreamingMessage":
				e.emit(task(working))
			case "SubscribeToTask":
				e.w.Header().Set("Retry-After", "20")
				e.w.WriteHeader(http.StatusTooManyRequests)
			default:
				e.finished()
			}
		}))
		takes(t, 20*time.Second, result.Task, func() *result.Report { return ask(t, r) })
	})
}

func TestOnlyOurOwnTryAgainFreesTheID(t *testing.T) {
	for message, ours := range map[string]bool{
		"the agent is at its limit of 4096 running tasks; try again later": true,
		"the agent is shutting down; try again once it is back":            true,
		"the tool crashed, please try again":                               false,
	} {
		synctest.Test(t, func(t *testing.T) {
			var refused atomic.Bool
			r := newRelay(t, 0, streaming(func(e exchange) {
				if refused.Swap(true) {
					e.finished()
				} else {
					e.fail(-32000, message)
				}
			}))
			first, second := ask(t, r), ask(t, r)
			if strings.Contains(first.Note, "started no work") != ours || (second.State == completed) != ours {
				t.Errorf("%q gave %+v, then %+v", message, first, second)
			}
		})
	}
}

func TestListGoesOnPastEmptyPages(t *testing.T) {
	for empty, want := range map[int]string{3: "taskId: t", 1 << 30: "the list was cut"} {
		synctest.Test(t, func(t *testing.T) {
			r := newRelay(t, 0, streaming(func(e exchange) {
				if page, _ := strconv.Atoi(e.params.PageToken); page < empty {
					e.answer(map[string]any{"tasks": []any{}, "nextPageToken": strconv.Itoa(page + 1)})
				} else {
					e.finished()
				}
			}))
			if text := r.List(t.Context(), relay.ListQuery{}).Text(); !strings.Contains(text, want) {
				t.Errorf("after %d empty pages:\n%s", empty, text)
			}
		})
	}
}

// A restarter goes away at its first message, after it has sent first, if that is not nil.
type restarter struct {
	promises bool
	first    a2a.Event
	away     time.Duration

	mu       sync.Mutex
	back     time.Time
	messages map[string]int
}

func (a *restarter) serve(e exchange) {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case time.Now().Before(a.back):
		panic(http.ErrAbortHandler)
	case e.method == "card" && a.promises:
		fmt.Fprintf(e.w, `{"capabilities":{"streaming":true,"extensions":[{"uri":%q}]},"url":"http://agent.test/","protocolVersion":"1.0"}`, parts.SendOnceURI)
		return
	case e.params.Message != nil && a.messages == nil:
		a.back, a.messages = time.Now().Add(a.away), map[string]int{e.params.Message.ID: 1}
		if a.first != nil {
			e.emit(a.first)
		}
		panic(http.ErrAbortHandler)
	case e.params.Message != nil:
		a.messages[e.params.Message.ID]++
	}
	e.finished()
}

func (a *restarter) got(t *testing.T, sends int) {
	t.Helper()
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, n := range a.messages {
		if len(a.messages) != 1 || n != sends {
			t.Errorf("the agent got %v, want one message %d times", a.messages, sends)
		}
	}
}

func TestRestartIsOnlyAPause(t *testing.T) {
	for name, c := range map[string]struct {
		agent   *restarter
		outcome result.Outcome
		sends   int
	}{
		"after the task was named": {&restarter{promises: true, first: task(working), away: 90 * time.Second}, result.Task, 1},
		"before it was":            {&restarter{promises: true, away: 90 * time.Second}, result.Task, 2},
		"of an agent that is gone": {&restarter{promises: true, first: task(working), away: 3 * time.Minute}, result.Truncated, 1},
		"with no promise":          {&restarter{away: time.Second}, result.Truncated, 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newRelay(t, 0, c.agent.serve)
				if report := ask(t, r); report.Outcome != c.outcome || c.outcome == result.Task && shown(report) != "=so far" {
					t.Error(report.Paginate().Whole().Text())
				}
				time.Sleep(time.Hour)
				ask(t, r)
				c.agent.got(t, c.sends)
			})
		})
	}
}

func TestWhatAKilledAgentNeverStoredIsNotInItsEnding(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		agent := &restarter{promises: true, first: task(working), away: time.Second}
		ended := &a2a.Task{ID: "t", ContextID: "c", Status: a2a.TaskStatus{State: a2a.TaskStateFailed}}
		r := newRelay(t, 0, func(e exchange) {
			if e.method == "GetTask" {
				e.answer(ended)
			} else {
				agent.serve(e)
			}
		})
		if report := ask(t, r); report.State != a2a.TaskStateFailed || len(report.Artifacts) > 0 {
			t.Error(report.Paginate().Whole().Text())
		}
	})
}

func TestReadThatWaitsOutlastsARestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRelay(t, 0, (&restarter{promises: true, first: task(working), away: 70 * time.Second}).serve)
		early := takes(t, 50*time.Second, result.Running, func() *result.Report { return r.Ask(t.Context(), relay.Call{Wait: 50 * time.Second}, content) })
		if report := r.Task(t.Context(), relay.Call{IDs: early.IDs, Wait: 50 * time.Second}); report.State != completed {
			t.Error(report.Paginate().Whole().Text())
		}
	})
}

func TestAnotherBridgeSendsTheSameMessageAgain(t *testing.T) {
	for promises, sends := range map[bool]int{true: 2, false: 1} {
		synctest.Test(t, func(t *testing.T) {
			agent, dir := &restarter{promises: promises, away: time.Minute}, t.TempDir()
			first := newRelayIn(t, dir, time.Second, agent.serve)
			ask(t, first)
			first.Close(context.Background())

			second := newRelayIn(t, dir, 0, agent.serve)
			lost := read(t, second, result.IDs{RequestID: "r"})
			if advised := strings.Contains(lost.Paginate().Whole().Note, "Repeat the a2a_ask"); advised != promises {
				t.Errorf("with the promise %t, the read gave %+v", promises, lost)
			}
			if report := ask(t, second); (report.State == completed) != promises {
				t.Errorf("with the promise %t, the ask gave %+v", promises, report)
			}
			agent.got(t, sends)
		})
	}
}
