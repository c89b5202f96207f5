package cli_test

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/ambassy/ambassy/shared/service"
	"github.com/ambassy/ambassy/wiretap/internal/cli"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("gopkg.in/natefinch/lumberjack%2ev2.(*Logger).millRun"))
}

const (
	waitTimeout = time.Minute
	cardPath    = "/.well-known/agent-card.json"
	sendBody    = `{"jsonrpc":"2.0","id":1,"method":"SendStreamingMessage","params":{"message":{"parts":[{"text":"hello"}]}}}`
	taskFrame   = `data: {"result":{"task":{"id":"t1","contextId":"c1","status":{"state":"TASK_STATE_SUBMITTED"}}}}` + "\n\n"
	doneFrame   = `data: {"result":{"statusUpdate":{"taskId":"t1","status":{"state":"TASK_STATE_COMPLETED"}}}}` + "\n\n"
)

// A fixture is wiretap, run in this process as its command line would run it.
type fixture struct {
	t      *testing.T
	addr   string
	links  chan string // the path of each login link that it has printed
	client *http.Client
	state  string
	stdout bytes.Buffer // to be read after stop
	cancel func()       // the first signal
	stop   func()       // cancel, then wait for a clean exit
}

// start taps agent. Each option is a flag or a NAME=value.
func start(t *testing.T, agent http.HandlerFunc, options ...string) *fixture {
	t.Helper()
	upstream := httptest.NewServer(agent)
	t.Cleanup(upstream.Close)
	return startAt(t, upstream.URL, options...)
}

func startAt(t *testing.T, target string, options ...string) *fixture {
	t.Helper()
	r := &fixture{t: t, state: t.TempDir(), links: make(chan string, 8), client: &http.Client{
		Timeout: waitTimeout, Transport: &http.Transport{DisableCompression: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	narration, stderr := io.Pipe()
	process := service.Process{
		Environ: []string{"ENV_FILE=" + os.DevNull, "STATE_DIR=" + r.state, "TAP_PORT=0", "TARGET_URL=" + target},
		Stdout:  &r.stdout, Stderr: stderr,
	}
	for _, option := range options {
		if strings.HasPrefix(option, "--") {
			process.Args = append(process.Args, option)
		} else {
			process.Environ = append(process.Environ, option)
		}
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		defer stderr.Close()
		if code := service.Run(ctx, cli.Definition(), process); code != 0 {
			t.Errorf("exit code %d", code)
		}
	})
	lines := bufio.NewReader(narration)
	first, _ := lines.ReadString('\n')
	running.Go(func() {
		for rest := bufio.NewScanner(lines); rest.Scan(); {
			if at := strings.Index(rest.Text(), "/_tap/login"); at >= 0 {
				r.links <- rest.Text()[at:]
			}
		}
	})
	r.cancel, r.stop = cancel, func() { cancel(); running.Wait(); r.client.CloseIdleConnections() }
	t.Cleanup(r.stop)

	bound, ok := strings.CutPrefix(strings.TrimSuffix(first, "/\n"), "wiretap listening on http://")
	if !ok {
		t.Fatalf("wiretap said %q", first)
	}
	r.addr = strings.Replace(bound, "0.0.0.0", "127.0.0.1", 1)
	return r
}

func (r *fixture) nextLink() (path string) {
	r.t.Helper()
	select {
	case path = <-r.links:
	case <-time.After(waitTimeout):
		r.t.Fatal("wiretap printed no login link")
	}
	return path
}

// login opens the next link, and returns the header that a browser would send from then on.
func (r *fixture) login() string {
	r.t.Helper()
	_, header, _ := r.fetch(http.MethodGet, r.nextLink(), "")
	cookie, _, _ := strings.Cut(header.Get("Set-Cookie"), ";")
	return "Cookie: " + cookie
}

// do sends a request. Its body, if it has one, is declared as A2A 1.0 JSON.
func (r *fixture) do(method, path string, body io.Reader, headers ...string) *http.Response {
	r.t.Helper()
	request, err := http.NewRequestWithContext(r.t.Context(), method, "http://"+r.addr+path, body)
	if err != nil {
		r.t.Fatal(err)
	}
	if body != nil {
		request.Header = http.Header{"Content-Type": {"application/json"}, "A2a-Version": {"1.0"}}
	}
	for _, header := range headers {
		if name, value, _ := strings.Cut(header, ": "); name == "Host" {
			request.Host = value
		} else {
			request.Header.Set(name, value)
		}
	}
	response, err := r.client.Do(request)
	if err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(func() { _ = response.Body.Close() })
	return response
}

// fetch is do, with the whole response read.
func (r *fixture) fetch(method, path, body string, headers ...string) (status int, header http.Header, text string) {
	r.t.Helper()
	var reader io.Reader
	if body != "" {
		reader = strings.NewReader(body)
	}
	response := r.do(method, path, reader, headers...)
	defer response.Body.Close()
	all, err := io.ReadAll(response.Body)
	if err != nil {
		r.t.Fatal(err)
	}
	return response.StatusCode, response.Header, string(all)
}

// stream sends a message, and returns the response's body once taskFrame has been read from it.
func (r *fixture) stream() io.ReadCloser {
	r.t.Helper()
	body := r.do(http.MethodPost, "/", strings.NewReader(sendBody)).Body
	expect(r.t, body, taskFrame)
	return body
}

// dial is for requests that a well-behaved client would not send.
func (r *fixture) dial(text string) net.Conn {
	r.t.Helper()
	conn, err := new(net.Dialer).DialContext(r.t.Context(), "tcp", r.addr)
	if err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(waitTimeout))
	_, _ = io.WriteString(conn, text)
	return conn
}

type logged struct {
	Event, Call, TaskID, ContextID, State, Outcome, Fault, Text, Body string
	Status, Size                                                      int
	Truncated                                                         bool
	Headers                                                           map[string]string
}

// log stops the tap and reads wire.jsonl.
func (r *fixture) log() (records []logged) {
	r.t.Helper()
	r.stop()
	content, err := os.ReadFile(filepath.Join(r.state, "logs", "wiretap", "wire.jsonl"))
	if err != nil {
		r.t.Fatal(err)
	}
	for line := range bytes.Lines(content) {
		var record logged
		if err := json.Unmarshal(line, &record); err != nil {
			r.t.Fatalf("%v in %s", err, line)
		}
		records = append(records, record)
	}
	return records
}

// wantStory compares the log's events, each with its fault or outcome.
func (r *fixture) wantStory(want string) {
	r.t.Helper()
	var words []string
	for _, record := range r.log() {
		words = append(words, strings.TrimSuffix(record.Event+":"+record.Fault+record.Outcome, ":"))
	}
	if got := strings.Join(words, " "); got != want {
		r.t.Errorf("the log has\n  %s\nwant\n  %s", got, want)
	}
}

func expect(t *testing.T, from io.Reader, want string) {
	t.Helper()
	got := make([]byte, len(want))
	if _, err := io.ReadFull(from, got); err != nil || string(got) != want {
		t.Fatalf("read %q, %v; want %q", got, err, want)
	}
}

func await(t *testing.T, event <-chan struct{}, what string) {
	t.Helper()
	select {
	case <-event:
	case <-time.After(waitTimeout):
		t.Fatal("still waiting for", what)
	}
}

// emit is an agent sending part of a stream.
func emit(w http.ResponseWriter, text string) {
	w.Header().Set("Content-Type", "text/event-stream")
	_, _ = io.WriteString(w, text)
	_ = http.NewResponseController(w).Flush()
}

// hold is an agent at work until its caller is gone. Only a request that has
// been read to its end learns of that.
func hold(r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	<-r.Context().Done()
}
