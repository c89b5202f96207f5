package a2aserver

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2apb/v1"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

func textOf(size int) string {
	return `"parts":[{"kind":"text","text":"` + strings.Repeat("<", size) + `"}]`
}

// A discarder is a response that is not kept.
type discarder struct{ *httptest.ResponseRecorder }

func (discarder) Write(p []byte) (int, error)       { return len(p), nil }
func (discarder) WriteString(s string) (int, error) { return len(s), nil }

func (r *fixture) post(w http.ResponseWriter, way route, body io.Reader) {
	req := httptest.NewRequestWithContext(r.t.Context(), "POST", way.path, body)
	req.Header.Set("A2A-Version", way.version)
	r.routes().ServeHTTP(w, req)
}

func TestARequestCostsASmallMultipleOfItsBody(t *testing.T) {
	var executed atomic.Int32
	r := newFixture(t, Options{Executor: script{execute: func(a act) { executed.Add(1); a.status(completed, "") }}})
	measure := func(way route, members string) {
		body := way.body(members, "")
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		r.post(discarder{httptest.NewRecorder()}, way, strings.NewReader(body))
		runtime.ReadMemStats(&after)
		if multiple := int(after.TotalAlloc-before.TotalAlloc) / len(body); multiple > 6 {
			t.Errorf("%v, %.30s: %d times the body was allocated", way, members, multiple)
		}
	}
	for _, way := range sendRoutes {
		measure(way, textOf(2<<20))
	}
	measure(sendRoutes[0], `"parts":[{"data":[`+strings.Repeat(`{"a":1},`, 125_000)+`0]}]`)
	same(t, int(executed.Load()), len(sendRoutes)) // the data has too many values
}

func TestWhatDoesNotFitIsToldToTryAgain(t *testing.T) {
	var executed atomic.Int32
	s := serve(t, Options{
		Executor: script{execute: func(a act) { executed.Add(1); a.status(completed, "") }},
		Settings: Settings{MemoryBytes: 12 << 20},
	})
	client, ctx := s.overGRPC(), metadata.AppendToOutgoingContext(t.Context(), "a2a-version", "1.0")
	large := protoRequest(t, `"parts":[{"text":"`+strings.Repeat("x", 1<<20)+`"}]`)
	sent, err := client.SendMessage(ctx, large)
	must(t, err)
	id := sent.GetTask().GetId()
	requests, answers := s.options.memory.ForRequest(""), s.options.memory.ForAnswer("")
	requests.Force(8 << 20)
	answers.Force(8 << 20)

	busy := func(got answer) {
		t.Helper()
		same(t, []any{got.status, got.header.Get("Retry-After")}, []any{503, "1"})
		mentions(t, got.body, "SERVER_ERROR")
	}
	for _, r := range sendRoutes {
		busy(s.send(r, textOf(200<<10), ""))
		busy(s.send(r, `"metadata":{"a":[`+strings.Repeat("0,", 5000)+`0]}`, ""))
		busy(s.fetch("POST", r.path, io.MultiReader(strings.NewReader(r.body(textOf(200<<10), ""))), "A2A-Version", r.version)) // chunked
	}
	busy(s.fetch("GET", "/tasks/"+id, nil))
	busy(s.fetch("POST", "/", strings.NewReader(rpc("ListTasks", "{}"))))
	busy(s.fetch("POST", "/", strings.NewReader(rpc("tasks/get", `{"id":"`+id+`"}`)), "A2A-Version", "0.3"))
	same(t, s.fetch("POST", "/", strings.NewReader("x"), "Content-Encoding", "gzip").status, 415)

	_, sendErr := client.SendMessage(ctx, large)
	_, getErr := client.GetTask(ctx, &a2apb.GetTaskRequest{Id: id})
	for _, err := range []error{sendErr, getErr} {
		refusal := status.Convert(err)
		same(t, refusal.Code(), codes.Unavailable)
		same(t, refusal.Details()[1].(*errdetails.RetryInfo).GetRetryDelay().GetSeconds(), 1)
	}

	// Some clients send the whole body before they read.
	conn, err := net.Dial("tcp", s.web.address())
	must(t, err)
	defer conn.Close()
	_, err = fmt.Fprintf(conn, "POST / HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s", 16<<20, make([]byte, 16<<20))
	must(t, err)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	must(t, err)
	same(t, response.StatusCode, 503)

	same(t, executed.Load(), 1)
	mentions(t, s.send(sendRoutes[0], textOf(1000), "").body, "COMPLETED")
	mentions(t, s.fetch("GET", "/tasks/"+id+"?historyLength=0", nil).body, "COMPLETED")
	requests.Release()
	answers.Release()
	same(t, s.fetch("GET", "/tasks/"+id, nil).status, 200)
}

func TestTheBudgetCountsWhatIsInMemory(t *testing.T) {
	simulate(t, Options{Executor: script{execute: func(a act) { a.status(working, ""); <-a.ctx.Done() }}, Settings: Settings{MemoryBytes: 12 << 20}},
		func(t *testing.T, r *fixture) {
			way := sendRoutes[0]
			for range 20 { // these announce much, and stall
				stalled, stop := io.Pipe()
				defer stop.Close()
				req := httptest.NewRequestWithContext(t.Context(), "POST", "/", stalled)
				req.ContentLength = 30 << 20
				go r.routes().ServeHTTP(httptest.NewRecorder(), req)
			}
			synctest.Wait()
			fill := func() (taken int) {
				for ; taken < 20; taken++ {
					recorder := httptest.NewRecorder()
					r.post(recorder, way, strings.NewReader(way.body(textOf(1<<20-10_000), `,"configuration":{"returnImmediately":true,"historyLength":0}`)))
					if recorder.Code != http.StatusOK {
						break
					}
				}
				return taken
			}
			same(t, fill(), 4) // three are at work and a quarter is free when the last takes six times its size
			page, err := r.ListTasks(t.Context(), &a2a.ListTasksRequest{HistoryLength: new(0)})
			must(t, err)
			for _, task := range page.Tasks {
				_, err := r.cancel(task.ID)
				must(t, err)
			}
			synctest.Wait()
			same(t, fill(), 4)
		})
}

func TestAPageOfLargeTasksEndsEarly(t *testing.T) {
	r := newFixture(t, Options{Executor: script{execute: func(a act) { a.status(completed, "") }}})
	text := strings.Repeat("x", 2<<20)
	for range 5 {
		r.say("", text)
	}
	var sizes []int
	seen := map[a2a.TaskID]bool{}
	for token := ""; len(sizes) == 0 || token != "" && len(sizes) < 10; {
		page, err := r.ListTasks(t.Context(), &a2a.ListTasksRequest{PageToken: token})
		must(t, err)
		sizes, token = append(sizes, len(page.Tasks)), page.NextPageToken
		for _, task := range page.Tasks {
			seen[task.ID] = true
		}
	}
	same(t, append(sizes, len(seen)), []int{2, 2, 1, 5})
}
