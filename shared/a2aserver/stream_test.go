package a2aserver

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"iter"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/ambassy/ambassy/shared/listen"
	"github.com/ambassy/ambassy/shared/parts"
	"github.com/ambassy/ambassy/shared/service"
)

func TestSubscribersFollowAParkedTaskToItsEnd(t *testing.T) {
	simulate(t, Options{Executor: script{execute: simpleAgent}}, func(t *testing.T, r *fixture) {
		id := r.launch("ask")
		first, second := r.watch(id), r.watch(id)
		for range r.subscribe(id) {
			break // one that leaves does not disturb the others
		}
		r.say(id, "ask")
		r.say(id, "this")
		want := []string{"task INPUT_REQUIRED which?", "WORKING", "INPUT_REQUIRED which?", "WORKING", "[this]", "COMPLETED"}
		same(t, first(), want)
		same(t, second(), want)
		lines(t, transcript(r.subscribe(id)), "error UNSUPPORTED_OPERATION")
		lines(t, transcript(r.subscribe("unknown")), "error TASK_NOT_FOUND")
	})
}

func TestLegacySubscriptionEndsAtAQuestion(t *testing.T) {
	simulate(t, Options{Executor: script{execute: simpleAgent}}, func(t *testing.T, r *fixture) {
		id := r.launch("ask")
		legacy, call := a2asrv.NewCallContext(t.Context(), nil)
		call.ProtocolVersion = a2av0.Version
		watched := make(chan []string, 1)
		go func() { watched <- transcript(r.SubscribeToTask(legacy, &a2a.SubscribeToTaskRequest{ID: id})) }()
		synctest.Wait()
		r.say(id, "ask")
		lines(t, <-watched, "task INPUT_REQUIRED which?", "WORKING", "INPUT_REQUIRED which?")
	})
}

// gather assembles a stream as a client would, and finds its largest event.
func gather(t *testing.T, events iter.Seq2[a2a.Event, error]) (artifacts []*a2a.Artifact, largest int) {
	t.Helper()
	var gatherer parts.Gatherer
	for event, err := range events {
		if err != nil {
			t.Error(err)
			break
		}
		encoded, err := json.Marshal(event)
		if err != nil {
			t.Error(err)
		}
		largest = max(largest, len(encoded))
		switch event := event.(type) {
		case *a2a.Task:
			gatherer.Put(event.Artifacts...)
		case *a2a.TaskArtifactUpdateEvent:
			gatherer.Add(event)
		}
	}
	return gatherer.Artifacts(), largest
}

// A snapshot must neither miss nor repeat a chunk that is on its way.
func TestLateSubscribersGetEveryChunkOnce(t *testing.T) {
	const subscribers = 20
	var (
		want   strings.Builder
		joined = make(chan struct{}, subscribers)
	)
	execute := func(a act) {
		for i := 0; len(joined) < subscribers; i++ {
			piece := strconv.Itoa(i) + " "
			want.WriteString(piece)
			a.chunk(piece)
			if i > 2000 {
				time.Sleep(time.Millisecond) // keeps the task small on a slow machine
			}
		}
		a.status(completed, "")
	}
	r := newFixture(t, Options{Executor: script{execute: execute}})
	req := request("", "go")
	req.Config = &a2a.SendMessageConfig{ReturnImmediately: true}
	id := r.do(req).ID
	var group sync.WaitGroup
	for range subscribers {
		group.Go(func() {
			join := sync.OnceFunc(func() { joined <- struct{}{} })
			artifacts, _ := gather(t, func(yield func(a2a.Event, error) bool) {
				r.subscribe(id)(func(event a2a.Event, err error) bool { join(); return yield(event, err) })
			})
			if got := parts.TextOf(artifacts[0].Parts); got != want.String() {
				t.Errorf("a subscriber gathered %d bytes that are not the %d sent", len(got), want.Len())
			}
		})
	}
	group.Wait()
}

// flood asks a question, and answers the reply with more than a stream may queue.
func flood(a act) {
	if a.StoredTask == nil {
		a.status(inputRequired, "")
		return
	}
	piece := strings.Repeat("x", 64<<10)
	for range 2 * maxBacklog / len(piece) {
		a.yield(&a2a.TaskArtifactUpdateEvent{Artifact: &a2a.Artifact{ID: "a", Parts: a2a.ContentParts{parts.Text(piece)}}}, nil)
	}
	a.status(completed, "")
}

func TestStalledReadersHoldTheirTaskOnceAndAreDropped(t *testing.T) {
	simulate(t, Options{Executor: script{execute: flood}}, func(t *testing.T, r *fixture) {
		id := r.launch("go")
		var stalled []func() (a2a.Event, error, bool)
		for range 3 {
			next, stop := iter.Pull2(r.subscribe(id))
			defer stop()
			_, err, _ := next()
			must(t, err)
			stalled = append(stalled, next)
		}
		healthy, start := r.watch(id), time.Now()

		same(t, r.say(id, "now").Status.State, completed)
		same(t, time.Since(start), paceTimeout)
		same(t, len(healthy()), 2*maxBacklog/(64<<10)+3)
		for _, next := range stalled {
			_, err, _ := next()
			refused(t, err, a2a.ErrServerError, "subscribe again")
		}
	})
}

func TestSlowReaderLosesNothing(t *testing.T) {
	simulate(t, Options{Executor: script{execute: flood}}, func(t *testing.T, r *fixture) {
		events := 0
		for _, err := range r.SendStreamingMessage(t.Context(), request(r.launch("go"), "now")) {
			must(t, err)
			events++
			time.Sleep(10 * time.Millisecond)
		}
		same(t, events, 2*maxBacklog/(64<<10)+2)
	})
}

func TestStreamsAreBounded(t *testing.T) {
	simulate(t, Options{Executor: script{execute: simpleAgent}}, func(t *testing.T, r *fixture) {
		id := r.launch("ask")
		for range 5 {
			ctx, hangUp := context.WithCancel(t.Context())
			go transcript(r.SubscribeToTask(ctx, &a2a.SubscribeToTaskRequest{ID: id}))
			synctest.Wait()
			lines(t, transcript(r.SendStreamingMessage(t.Context(), request("", "x"))), "error SERVER_ERROR")
			hangUp()
			synctest.Wait()
		}
		lines(t, transcript(r.SendStreamingMessage(t.Context(), request(id, "x"))), "task WORKING", "[x]", "COMPLETED")
	}, oneStream)
}

func TestNoEventIsTooLargeForAStockClient(t *testing.T) {
	text, file := strings.Repeat("\x00é", 300_000), bytes.Repeat([]byte{1, 2, 3}, 1<<20)
	execute := func(a act) {
		if a.StoredTask != nil {
			a.status(completed, "")
			return
		}
		a.yield(a2a.NewArtifactEvent(a, parts.Text(text), parts.File("a.bin", "application/octet-stream", file)), nil)
		a.yield(a2a.NewArtifactEvent(a, a2a.NewDataPart([]any{text, text})), nil)
		a.status(inputRequired, text)
	}
	simulate(t, Options{Executor: script{execute: execute}}, func(t *testing.T, r *fixture) {
		check := func(events iter.Seq2[a2a.Event, error]) {
			artifacts, largest := gather(t, events)
			if largest > frameBytes+1024 {
				t.Errorf("an event has %d bytes", largest)
			}
			if got := artifacts[0].Parts; len(got) != 2 || got[0].Text() != text || !bytes.Equal(got[1].Raw(), file) {
				t.Error("the pieces do not add up to the artifact")
			}
			mentions(t, parts.TextOf(artifacts[1].Parts), "Get the task")
		}
		check(r.SendStreamingMessage(t.Context(), request("", text)))

		list, err := r.ListTasks(t.Context(), &a2a.ListTasksRequest{IncludeArtifacts: true})
		must(t, err)
		whole := list.Tasks[0]
		if history(whole)[0] != text || parts.MessageText(whole.Status.Message) != text || whole.Artifacts[1].Parts[0].Data() == nil {
			t.Error("the stored task is not whole")
		}
		check(r.SendStreamingMessage(t.Context(), request(whole.ID, "the snapshot is split too")))
	})
}

// A pipeListener hands a server one connection in memory, which has no buffer
// and keeps to the fake clock.
type pipeListener chan net.Conn

func (l pipeListener) Accept() (net.Conn, error) {
	if conn, ok := <-l; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (l pipeListener) Close() error { close(l); return nil }
func (pipeListener) Addr() net.Addr { return &net.TCPAddr{} }

// This goes through the guard, our writers and the SDK's, any of which could lose the deadline.
func TestAConnectionThatIsNotReadIsClosed(t *testing.T) {
	for _, c := range []struct{ path, version, body string }{
		{"/", "1.0", rpc("SendStreamingMessage", withParts(`{"text":"hold"}`))},
		{"/message:stream", "1.0", withParts(`{"text":"hold"}`)},
		{"/", "0.3", rpc("message/stream", `{"message":{"messageId":"m","role":"user","parts":[{"kind":"text","text":"hold"}]}}`)},
	} {
		simulate(t, Options{Executor: script{execute: simpleAgent}}, func(t *testing.T, r *fixture) {
			client, conn := net.Pipe()
			defer client.Close()
			listener := make(pipeListener, 1)
			listener <- conn
			server := listen.NewServer(Options{}.guarded(r.Manager, r.Card, new(service.Health)))
			defer server.Close()
			go func() { _ = server.Serve(listener) }()

			req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://localhost"+c.path, strings.NewReader(c.body))
			must(t, err)
			req.Header = http.Header{"A2a-Version": {c.version}, "Content-Type": {"application/json"}}
			must(t, req.Write(client))
			// A second stream gets past the limit only once the first is closed.
			subscribeAfter := func(d time.Duration) []string {
				time.Sleep(d)
				synctest.Wait()
				return transcript(r.subscribe("unknown"))
			}
			lines(t, subscribeAfter(29*time.Second), "error SERVER_ERROR")
			lines(t, subscribeAfter(2*time.Second), "error TASK_NOT_FOUND")
			_, err = client.Read(make([]byte, 1))
			refused(t, err, io.EOF, "")
			lines(t, r.outcomes.read()) // the task goes on
		}, oneStream)
	}
}
