package relay_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/rs/zerolog"

	"github.com/ambassy/ambassy/mcpbridge/internal/relay"
	"github.com/ambassy/ambassy/mcpbridge/internal/result"
	"github.com/ambassy/ambassy/mcpbridge/internal/state"
	"github.com/ambassy/ambassy/mcpbridge/internal/upstream"
	"github.com/ambassy/ambassy/shared/parts"
)

// These tests run on a fake clock, which real sockets would stop. So the agent
// is a handler at the far end of in-memory pipes. What does not depend on time
// is tested in package tools, against the scripted agent.

const (
	discoveryTimeout = 20 * time.Second
	requestTimeout   = 30 * time.Second
	silence          = 10 * time.Minute
)

// An exchange is one request to the agent. The method of the card is "card".
type exchange struct {
	method string
	w      http.ResponseWriter
	ctx    context.Context
	params params
}

type params struct {
	Message       *a2a.Message
	HistoryLength *int
	PageToken     string
}

func (e exchange) stall() { <-e.ctx.Done() }

func (e exchange) card(streaming bool) {
	fmt.Fprintf(e.w, `{"capabilities":{"streaming":%t},"supportedInterfaces":[{"url":"http://agent.test/","protocolBinding":"JSONRPC","protocolVersion":"1.0"}]}`, streaming)
}

func (e exchange) answer(value any) {
	if e.w.Header().Get("Content-Type") == "" {
		e.w.Header().Set("Content-Type", "application/json")
	}
	_ = json.NewEncoder(e.w).Encode(map[string]any{"jsonrpc": "2.0", "id": "1", "result": value})
}

func (e exchange) emit(event a2a.Event) {
	e.w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprint(e.w, "data: ")
	e.answer(a2a.StreamResponse{Event: event})
	fmt.Fprint(e.w, "\n")
	e.w.(http.Flusher).Flush()
}

func task(state a2a.TaskState) *a2a.Task {
	return &a2a.Task{
		ID: "t", ContextID: "c", Status: a2a.TaskStatus{State: state},
		Artifacts: []*a2a.Artifact{{ID: "a", Parts: a2a.ContentParts{parts.Text("so far")}}},
	}
}

type pipeListener chan net.Conn

func (l pipeListener) Accept() (net.Conn, error) {
	if conn, ok := <-l; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}
func (l pipeListener) Close() error   { close(l); return nil }
func (l pipeListener) Addr() net.Addr { return &net.TCPAddr{} }

func newRelay(t *testing.T, maxWait time.Duration, agent func(exchange)) *relay.Relay {
	return newRelayIn(t, t.TempDir(), maxWait, agent)
}

// newRelayIn keeps the request ids in dir.
func newRelayIn(t *testing.T, dir string, maxWait time.Duration, agent func(exchange)) *relay.Relay {
	listener := make(pipeListener)
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		call := struct {
			Method string
			Params params
		}{Method: "card"}
		body, _ := io.ReadAll(r.Body)
		_ = json.Unmarshal(body, &call)
		agent(exchange{call.Method, w, r.Context(), call.Params})
	})}
	go func() { _ = server.Serve(listener) }()
	transport := &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
		near, far := net.Pipe()
		listener <- far
		return near, nil
	}}
	r := relay.New(relay.Options{
		Upstream: upstream.Options{
			Targets:          []upstream.Target{{Alias: "a", URL: &url.URL{Scheme: "http", Host: "agent.test"}}},
			DiscoveryTimeout: discoveryTimeout, RequestTimeout: requestTimeout, Transport: transport,
		},
		Requests: state.OpenRequests(dir, func(err error) { t.Error(err) }), Log: zerolog.Nop(),
		Silence: silence, RetryPause: 250 * time.Millisecond, MaxWait: maxWait, MaxResultBytes: 40000,
	})
	t.Cleanup(func() {
		r.Close(context.Background())
		synctest.Wait()
		server.Close()
	})
	return r
}

// streaming serves the card, and leaves the rest to calls.
func streaming(calls func(exchange)) func(exchange) {
	return func(e exchange) {
		if e.method == "card" {
			e.card(true)
		} else {
			calls(e)
		}
	}
}

var content = []*a2a.Part{parts.Text("x")}

// takes checks a call's outcome, how long it took and what its text mentions.
func takes(t *testing.T, want time.Duration, outcome result.Outcome, call func() *result.Report, mentions ...string) *result.Report {
	t.Helper()
	began := time.Now()
	report := call()
	text := report.Paginate().Whole().Text()
	if took := time.Since(began); took != want || report.Outcome != outcome {
		t.Errorf("took %v, want %v and outcome %q:\n%s", took, want, outcome, text)
	}
	for _, mention := range mentions {
		if !strings.Contains(text, mention) {
			t.Errorf("no mention of %q:\n%s", mention, text)
		}
	}
	return report
}

func TestServerThatNeverAnswers(t *testing.T) {
	id := result.IDs{TaskID: "t"}
	operations := map[string]func(context.Context, *relay.Relay) string{
		"ask": func(ctx context.Context, r *relay.Relay) string {
			return r.Ask(ctx, relay.Call{Wait: relay.Forever}, content).Error
		},
		"reply": func(ctx context.Context, r *relay.Relay) string {
			return r.Ask(ctx, relay.Call{IDs: id, Wait: relay.Forever}, content).Error
		},
		"task":   func(ctx context.Context, r *relay.Relay) string { return r.Task(ctx, relay.Call{IDs: id}).Error },
		"list":   func(ctx context.Context, r *relay.Relay) string { return r.List(ctx, relay.ListQuery{}).Error },
		"cancel": func(ctx context.Context, r *relay.Relay) string { return r.Cancel(ctx, id).Error },
		"card":   func(ctx context.Context, r *relay.Relay) string { return r.Card(ctx, "").Error },
	}
	for name, c := range map[string]struct {
		hasCard         bool
		maxWait, hangUp time.Duration
		want            time.Duration
		mention         string
	}{
		"no card":                  {want: discoveryTimeout, mention: "MCP_DISCOVERY_TIMEOUT_MS"},
		"no card, a hang-up":       {hangUp: 3 * time.Second, want: 3 * time.Second, mention: "hung up"},
		"no card, a longest wait":  {maxWait: 5 * time.Second, want: 5 * time.Second, mention: "wait ran out"},
		"only the card":            {hasCard: true, want: requestTimeout, mention: "MCP_REQUEST_TIMEOUT_MS"},
		"only the card, a hang-up": {hasCard: true, hangUp: 3 * time.Second, want: 3 * time.Second, mention: "hung up"},
	} {
		for tool, operation := range operations {
			if c.hasCard && tool == "card" {
				continue
			}
			t.Run(name+"/"+tool, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					agent := exchange.stall
					if c.hasCard {
						agent = streaming(agent)
					}
					r := newRelay(t, c.maxWait, agent)
					ctx, hangUp := context.WithCancel(t.Context())
					defer hangUp()
					if c.hangUp > 0 {
						time.AfterFunc(c.hangUp, hangUp)
					}
					began := time.Now()
					if got := operation(ctx, r); time.Since(began) != c.want || !strings.Contains(got, c.mention) {
						t.Errorf("after %v: %q; want %v and %q", time.Since(began), got, c.want, c.mention)
					}
				})
			})
		}
	}
}

func TestWaits(t *testing.T) {
	busy := streaming(func(e exchange) {
		if e.method == "GetTask" {
			e.answer(task(a2a.TaskStateWorking))
			return
		}
		e.emit(task(a2a.TaskStateWorking))
		e.stall()
	})
	for name, c := range map[string]struct {
		wait, maxWait, want time.Duration
		outcome             result.Outcome
		mention             string
	}{
		"no wait":              {0, 0, 0, result.Running, "goes on"},
		"waitSeconds":          {50 * time.Second, 0, 50 * time.Second, result.Running, "goes on"},
		"the longest wait":     {relay.Forever, 55 * time.Second, 55 * time.Second, result.Running, "goes on"},
		"a wait over the most": {time.Hour, 55 * time.Second, 55 * time.Second, result.Running, "goes on"},
		"silence":              {relay.Forever, 0, silence, result.Truncated, "MCP_UPSTREAM_SILENCE_MS"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newRelay(t, c.maxWait, busy)
				mentions := []string{"agent: a", "taskId: t", "contextId: c", "so far", c.mention}
				takes(t, c.want, c.outcome, func() *result.Report { return r.Ask(t.Context(), relay.Call{Wait: c.wait}, content) }, mentions...)
				takes(t, c.want, c.outcome, func() *result.Report {
					return r.Task(t.Context(), relay.Call{IDs: result.IDs{TaskID: "t"}, Wait: c.wait})
				}, mentions...)
			})
		})
	}
}

// The SDK's own client would cut this turn at three minutes.
func TestEventsKeepASlowTurnAlive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRelay(t, 0, streaming(func(e exchange) {
			if e.method == "GetTask" {
				e.answer(task(a2a.TaskStateCompleted))
				return
			}
			working := task(a2a.TaskStateWorking)
			e.emit(working)
			for range 20 {
				time.Sleep(9 * time.Minute)
				e.emit(a2a.NewStatusUpdateEvent(working, a2a.TaskStateWorking, nil))
			}
			e.emit(a2a.NewStatusUpdateEvent(working, a2a.TaskStateCompleted, nil))
		}))
		takes(t, 3*time.Hour, result.Task, func() *result.Report { return r.Ask(t.Context(), relay.Call{Wait: relay.Forever}, content) })
	})
}

func TestSlowFirstEventIsNotLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRelay(t, 0, streaming(func(e exchange) {
			time.Sleep(50 * time.Second)
			e.emit(a2a.NewMessage(a2a.MessageRoleAgent, parts.Text("at last")))
		}))
		const doubt = "nobody knows whether the work was accepted"
		timedOut := takes(t, requestTimeout, result.Truncated, func() *result.Report { return r.Ask(t.Context(), relay.Call{Wait: relay.Forever}, content) }, doubt, `"requestId":"r-`)
		read := func(wait time.Duration) func() *result.Report {
			return func() *result.Report { return r.Task(t.Context(), relay.Call{IDs: timedOut.IDs, Wait: wait}) }
		}
		takes(t, 5*time.Second, result.Running, read(5*time.Second), doubt)
		takes(t, 15*time.Second, result.Message, read(time.Minute), "at last")
	})
}

func TestRecoveryOutlastsARestartAndThenStops(t *testing.T) {
	for downFor, outcome := range map[time.Duration]result.Outcome{5 * time.Second: result.Task, time.Hour: result.Truncated} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			r := newRelay(t, 0, streaming(func(e exchange) {
				switch {
				case e.method == "SendStreamingMessage":
					e.emit(task(a2a.TaskStateWorking))
				case e.method == "GetTask" && time.Since(began) > downFor:
					e.answer(task(a2a.TaskStateFailed))
				default:
					e.w.WriteHeader(http.StatusBadGateway)
				}
			}))
			takes(t, 7750*time.Millisecond, outcome, func() *result.Report { return r.Ask(t.Context(), relay.Call{Wait: relay.Forever}, content) }, "so far")
		})
	}
}

// A proxy's idle timeout is no failure of the agent's, however often it strikes.
func TestIdleTimeoutsDoNotUseUpTheAttempts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		r := newRelay(t, 0, streaming(func(e exchange) {
			switch {
			case e.method != "GetTask":
				e.emit(task(a2a.TaskStateWorking))
				time.Sleep(30 * time.Second)
			case time.Since(began) > 8*time.Minute:
				e.answer(task(a2a.TaskStateCompleted))
			default:
				e.answer(task(a2a.TaskStateWorking))
			}
		}))
		if report := r.Ask(t.Context(), relay.Call{Wait: relay.Forever}, content); report.State != a2a.TaskStateCompleted {
			t.Errorf("%+v", report)
		}
	})
}

func TestPollingBacksOffAndGivesUpOnADeadTask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var reads atomic.Int64
		r := newRelay(t, 0, func(e exchange) {
			switch e.method {
			case "card":
				e.card(false)
			case "SendMessage":
				e.answer(a2a.StreamResponse{Event: task(a2a.TaskStateWorking)})
			default:
				reads.Add(1)
				e.answer(task(a2a.TaskStateWorking))
			}
		})
		takes(t, silence, result.Truncated, func() *result.Report { return r.Ask(t.Context(), relay.Call{Wait: relay.Forever}, content) }, "no sign of life")
		if n := reads.Load(); n < 290 || n > 320 {
			t.Errorf("%d reads in %v, want one every two seconds or so", n, silence)
		}
	})
}

func TestCardIsCachedForAMinuteOrAsLongAsItsAgentSays(t *testing.T) {
	for cacheControl, want := range map[string]int64{
		"": 2, "public, max-age=3600": 2, "max-age=nonsense": 2, "max-age=99999999999999": 2,
		"Max-Age=30": 4, "max-age=0": 10, "no-cache": 10, "max-age=60, no-store": 10,
	} {
		synctest.Test(t, func(t *testing.T) {
			var fetches atomic.Int64
			r := newRelay(t, 0, func(e exchange) {
				fetches.Add(1)
				e.w.Header().Set("Cache-Control", cacheControl)
				e.card(true)
			})
			for range 10 {
				r.Card(t.Context(), "")
				time.Sleep(11 * time.Second)
			}
			if n := fetches.Load(); n != want {
				t.Errorf("with Cache-Control %q: %d fetches in 110 seconds, want %d", cacheControl, n, want)
			}
		})
	}
}

// Or each poll of a task would cost a card as well.
func TestCardThatMayNotBeCachedStillShowsTheWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var fetches atomic.Int64
		r := newRelay(t, 0, func(e exchange) {
			if e.method != "card" {
				e.answer(task(a2a.TaskStateCanceled))
				return
			}
			fetches.Add(1)
			e.w.Header().Set("Cache-Control", "no-cache")
			e.card(true)
		})
		for range 3 {
			if report := r.Cancel(t.Context(), result.IDs{TaskID: "t"}); report.Error != "" {
				t.Fatal(report.Error)
			}
		}
		if n := fetches.Load(); n != 1 {
			t.Errorf("%d fetches for three calls", n)
		}
	})
}

// A send and a discovery go on after their caller has hung up, but not after Close.
func TestWorkThatOutlivesItsCallEndsAtShutdown(t *testing.T) {
	for method, grace := range map[string]time.Duration{"card": 0, "SendStreamingMessage": 2 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			var open atomic.Int64
			r := newRelay(t, 0, func(e exchange) {
				if e.method != method {
					e.card(true)
					return
				}
				open.Add(1)
				defer open.Add(-1)
				e.stall()
			})
			ctx, hangUp := context.WithTimeout(t.Context(), time.Second)
			defer hangUp()
			r.Ask(ctx, relay.Call{Wait: relay.Forever}, content)
			if time.Sleep(time.Second); open.Load() != 1 {
				t.Fatalf("%s ended with its call", method)
			}
			began := time.Now()
			r.Close(t.Context())
			if synctest.Wait(); open.Load() != 0 || time.Since(began) != grace {
				t.Errorf("%s: %d requests are open after a Close of %v", method, open.Load(), time.Since(began))
			}
		})
	}
}
