package a2aserver

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// A slowLink takes a second for each flush, so events queue up behind it.
type slowLink struct {
	*httptest.ResponseRecorder
	flushes lineLog
}

func (l *slowLink) Flush() {
	l.flushes.add("%d", strings.Count(l.Body.String(), "data: "))
	time.Sleep(time.Second)
}

func TestEventsThatAreReadyTogetherShareAFlush(t *testing.T) {
	execute := func(a act) {
		a.yield(a2a.NewSubmittedTask(a, a.Message), nil)
		time.Sleep(time.Millisecond)
		// Three events, queued in one step.
		a.chunk(strings.Repeat("x", frameBytes*5/2))
		time.Sleep(keepAlive + time.Second) // the comment must not upset the count
		a.chunk("alone")
		time.Sleep(2 * time.Second)
		a.status(completed, "")
	}
	simulate(t, Options{Executor: script{execute: execute}}, func(t *testing.T, r *fixture) {
		link := &slowLink{ResponseRecorder: httptest.NewRecorder()}
		request := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(rpc("SendStreamingMessage", withParts(`{"text":"go"}`))))
		request.Header.Set("A2A-Version", "1.0")
		r.routes().ServeHTTP(link, request)
		synctest.Wait()
		// How many events had been written at each flush. The ending may leave with the response's end.
		same(t, link.flushes.read()[:4], []string{"1", "4", "4", "5"})
		same(t, strings.Count(link.Body.String(), "data: "), 6)
	})
}
