package cli_test

import (
	"bufio"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestBytesAndStatusPassUnchanged(t *testing.T) {
	const uri = "/a%2Fb//../c?x=1;y=%zz&a"
	for _, size := range []int{1, 100_000} { // read first, and streamed
		body := strings.Repeat("\xff\x00{ ", size)
		r := start(t, func(w http.ResponseWriter, r *http.Request) {
			got, _ := io.ReadAll(r.Body)
			r.Header.Del("Content-Length")
			want := http.Header{"Content-Type": {"application/json"}, "A2a-Version": {"1.0"}, "Authorization": {"Bearer theirs"}, "X-Forwarded-For": {"x"}}
			if diff := cmp.Diff(want, r.Header); diff != "" || r.RequestURI != uri || string(got) != body || r.ContentLength != int64(len(body)) {
				t.Errorf("the agent got %s, %d bytes\n%s", r.RequestURI, len(got), diff)
			}
			w.Header()["Content-Type"], w.Header()["Date"], w.Header()["X-Two"] = nil, nil, []string{"a", "b"}
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(http.StatusTemporaryRedirect)
			_, _ = w.Write(got)
		})
		status, header, got := r.fetch(http.MethodPost, uri, body, "User-Agent: ", "Authorization: Bearer theirs", "X-Forwarded-For: x", "Connection: X-Hop, Upgrade", "X-Hop: 1", "Upgrade: websocket", "Te: trailers")
		header.Del("Content-Length")
		if diff := cmp.Diff(http.Header{"X-Two": {"a", "b"}, "Location": {"/elsewhere"}}, header); diff != "" || status != http.StatusTemporaryRedirect || got != body {
			t.Errorf("the client got %d, %d bytes\n%s", status, len(got), diff)
		}
	}
}

func TestHopByHopHeadersOfAResponseAreShownAndDropped(t *testing.T) {
	r := start(t, func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Keep-Alive", "timeout=5") })
	if _, header, _ := r.fetch(http.MethodGet, "/", ""); header.Get("Keep-Alive") != "" || r.log()[1].Headers["Keep-Alive"] != "timeout=5" {
		t.Errorf("the client got %v, the log %v", header, r.log()[1].Headers)
	}
}

func TestMalformedUploadIsA400(t *testing.T) {
	r := start(t, func(_ http.ResponseWriter, r *http.Request) { hold(r) })
	conn := r.dial("POST / HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nTransfer-Encoding: chunked\r\n\r\n1\r\n{\r\nnot a size\r\n")
	if response, err := http.ReadResponse(bufio.NewReader(conn), nil); err != nil || response.StatusCode != http.StatusBadRequest {
		t.Errorf("got %v, %v", response, err)
	}
	r.wantStory("request response:client_left")
}

func TestTrailersPass(t *testing.T) {
	r := start(t, func(w http.ResponseWriter, _ *http.Request) {
		emit(w, taskFrame)
		w.Header().Set(http.TrailerPrefix+"X-Sum", "7")
	})
	response := r.do(http.MethodGet, "/", nil)
	defer response.Body.Close()
	if _, err := io.ReadAll(response.Body); err != nil || response.Trailer.Get("X-Sum") != "7" {
		t.Errorf("trailers %v, %v", response.Trailer, err)
	}
}

func TestPathsGoUnderTheTargets(t *testing.T) {
	agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.RequestURI) }))
	defer agent.Close()
	r := startAt(t, agent.URL+"/a2a")
	for path, want := range map[string]string{"/": "/a2a", "/tasks/1?x": "/a2a/tasks/1?x", "/_tapestry": "/a2a/_tapestry", "/healthz": "/a2a/healthz"} {
		if _, _, got := r.fetch(http.MethodGet, path, ""); got != want {
			t.Errorf("%s went to %s", path, got)
		}
	}
}

// The agent sends nothing further until the client has what came before.
func TestEachFrameIsPassedOnAtOnce(t *testing.T) {
	pieces := []string{"", taskFrame, ": keep-alive\r\n\r\n", doneFrame[:20], doneFrame[20:]}
	received := make(chan struct{}, len(pieces))
	r := start(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		for _, piece := range pieces {
			emit(w, piece)
			select {
			case <-received:
			case <-r.Context().Done():
			}
		}
	})
	response := r.do(http.MethodPost, "/", strings.NewReader(sendBody))
	defer response.Body.Close()
	for _, piece := range pieces {
		expect(t, response.Body, piece)
		received <- struct{}{}
	}
	if rest, err := io.ReadAll(response.Body); err != nil || len(rest) > 0 {
		t.Errorf("then %q, %v", rest, err)
	}
	r.wantStory("request response frame frame frame end:complete")
	if got := r.log()[4]; got.Body != doneFrame || got.Call != "SendStreamingMessage" || got.TaskID != "t1" || got.ContextID != "c1" || got.State != "COMPLETED" {
		t.Errorf("logged %+v", got)
	}
}

func TestClientThatLeavesAStreamClosesTheUpstream(t *testing.T) {
	closed := make(chan struct{})
	r := start(t, func(w http.ResponseWriter, r *http.Request) {
		emit(w, taskFrame)
		hold(r)
		close(closed)
	})
	_ = r.stream().Close()
	await(t, closed, "the agent's request to end")
	r.wantStory("request response frame end:client_left")
}

func TestClientThatLeavesBeforeTheResponseClosesTheUpstream(t *testing.T) {
	for _, request := range []string{"Content-Length: 2\r\n\r\n{}", "Transfer-Encoding: chunked\r\n\r\n1\r\n{\r\n"} {
		arrived, closed := make(chan struct{}), make(chan struct{})
		r := start(t, func(_ http.ResponseWriter, r *http.Request) {
			close(arrived)
			hold(r)
			close(closed)
		})
		conn := r.dial("POST / HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n" + request)
		await(t, arrived, "the request")
		_ = conn.Close()
		await(t, closed, "the agent's request to end")
		r.wantStory("request response:client_left")
	}
}

func TestUpstreamResetIsBrokenNotComplete(t *testing.T) {
	for contentType, c := range map[string]struct{ body, story string }{
		"text/event-stream": {taskFrame, "request response frame fault:no_ending end:upstream_broke"},
		"application/json":  {`{"result":{"task":`, "request response:upstream_broke"},
	} {
		r := start(t, func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			w.Header().Set("Content-Type", contentType)
			_, _ = io.WriteString(w, c.body)
			_ = http.NewResponseController(w).Flush()
			panic(http.ErrAbortHandler)
		})
		if got, err := io.ReadAll(r.do(http.MethodPost, "/", strings.NewReader(sendBody)).Body); err == nil || string(got) != c.body {
			t.Errorf("%s ended with %v after %q", contentType, err, got)
		}
		r.wantStory(c.story)
	}
}

func TestDeadUpstreamIsA502ThatNamesIt(t *testing.T) {
	// It keeps its port, which another test could otherwise be given.
	agent := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer agent.Close()
	r := startAt(t, agent.URL)
	if status, _, body := r.fetch(http.MethodPost, "/", sendBody); status != http.StatusBadGateway || !strings.Contains(body, agent.URL) || !strings.Contains(body, "TARGET_URL") {
		t.Errorf("got %d %s", status, body)
	}
	r.wantStory("request response:upstream_unreachable")
}

// An agent refuses an oversized body without waiting for it.
func TestAnswerBeforeTheRequestEndsReachesTheClient(t *testing.T) {
	r := start(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Connection", "close")
		http.Error(w, "too large", http.StatusRequestEntityTooLarge)
	})
	conn := r.dial("POST / HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: 99999999\r\n\r\n{")
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	expect(t, response.Body, "too large\n")
	r.wantStory("request response:complete")
}

func TestShutdownLetsAnExchangeFinish(t *testing.T) {
	finish := make(chan struct{})
	r := start(t, func(w http.ResponseWriter, _ *http.Request) {
		emit(w, taskFrame)
		<-finish
		emit(w, doneFrame)
	}, "SHUTDOWN_TIMEOUT_MS=5m")
	stream := r.stream()
	r.cancel()
	for status := 0; status != http.StatusServiceUnavailable && !t.Failed(); {
		status, _, _ = r.fetch(http.MethodGet, "/_tap/readyz", "")
	}
	close(finish)
	if rest, err := io.ReadAll(stream); err != nil || string(rest) != doneFrame {
		t.Errorf("then %q, %v", rest, err)
	}
	r.wantStory("request response frame frame end:complete")
}

func TestLinesOfJSONPassUnchangedWithTheirHeadersAndAreRead(t *testing.T) {
	const lines = `{"result":{"task":{"id":"t1","status":{"state":"working"}}}}` + "\r\n" + `{"result":{"status_update":{"task_id":"t1","status":{"state":"completed"}}}}`
	r := start(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/x-ndjson")
		w.Header().Set("X-Accel-Buffering", "no")
		w.Header().Set("Retry-After", "7")
		_, _ = io.WriteString(w, lines)
	})
	if _, header, got := r.fetch(http.MethodPost, "/", sendBody); got != lines || header.Get("X-Accel-Buffering") != "no" || header.Get("Retry-After") != "7" {
		t.Errorf("got %q with %v", got, header)
	}
	if _, header, _ := r.fetch(http.MethodGet, "/_tap/records", "", r.login()); header.Get("X-Accel-Buffering") != "no" {
		t.Errorf("the page's records came with %v", header)
	}
	r.wantStory("request response frame frame end:complete")
}
