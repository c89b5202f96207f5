package serve

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/ambassy/ambassy/mcpbridge/internal/rpc"
	"github.com/ambassy/ambassy/shared/tracing"
)

// formsSuffix ends the session id of a client that can show forms. The client
// thus repeats what it offered, which neither a pause nor a restart can lose.
const formsSuffix = ".forms"

// endpoint gives each POST to the router, and that gives most to mcp-go's transport.
type endpoint struct {
	router    *rpc.Router
	transport *server.StreamableHTTPServer
	heartbeat time.Duration
}

func (e *endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	session, forms := strings.CutSuffix(r.Header.Get(server.HeaderKeySessionID), formsSuffix)
	r.Header.Set(server.HeaderKeySessionID, session)
	if r.Method != http.MethodPost {
		e.transport.ServeHTTP(w, r)
		return
	}
	out := &response{w: w}
	client := rpc.Client{Transport: rpc.TCP, Session: session, Version: r.Header.Get(mcp.HeaderProtocolVersion), Send: out.event}
	streams := strings.Contains(r.Header.Get("Accept"), eventStream)
	if client.Forms = forms && streams; client.Modern() {
		client.Session = ""
	}
	in, ok := readInput(out, r, client)
	if !ok {
		return
	}
	first := in.Messages[0]
	if !in.IsBatch && (first.Method == mcp.MethodSubscriptionsListen || first.Method != mcp.MethodNotificationCancelled && !fitsHeaders(r.Header, client, first)) {
		// mcp-go streams the one, and says what is wrong with the other.
		r.Body = io.NopCloser(bytes.NewReader(first.Raw))
		e.transport.ServeHTTP(w, r)
		return
	}
	// The response to initialize must have its own headers: the session id is among them.
	if streams && first.Method != mcp.MethodInitialize {
		defer out.keepAlive(e.heartbeat)()
	}

	var head sync.Once
	var library recorder // of the first message that mcp-go serves, or the first that it refuses
	ctx := tracing.Continue(r.Context(), r.Header.Get(tracing.ParentKey), strings.Join(r.Header.Values(tracing.StateKey), ","))
	body := e.router.Accept(ctx, client, in, func(ctx context.Context, m *rpc.Message) []byte {
		got := recorder{header: http.Header{}}
		e.transport.Handle(&got, &server.HTTPRequest{Method: r.Method, URL: r.URL, Header: r.Header, Body: m.Raw, Context: ctx})
		if !in.IsBatch || got.status >= http.StatusBadRequest {
			head.Do(func() { library = got })
		}
		return bytes.TrimSpace(got.body)
	})()

	switch id := library.header.Get(server.HeaderKeySessionID); {
	case id != "" && client.With(first).Forms:
		library.header.Set(server.HeaderKeySessionID, id+formsSuffix)
	case library.status >= http.StatusBadRequest:
		body = bytes.TrimSpace(library.body) // it is about the whole request, such as its session
	case body == nil && streams && hasRequest(in):
		out.comment("cancelled") // a request needs a stream or a response
	case library.status == 0 && lacksCapability(body):
		library.status = http.StatusBadRequest
	}
	out.finish(library.status, library.header, body)
}

func readInput(out *response, r *http.Request, client rpc.Client) (in rpc.Input, ok bool) {
	body, err := io.ReadAll(r.Body) // the guard limits its size and its time
	status := http.StatusBadRequest
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		status = http.StatusRequestEntityTooLarge
	} else if errors.Is(err, os.ErrDeadlineExceeded) {
		status = http.StatusRequestTimeout
	}
	var refusal []byte
	if err != nil {
		refusal = rpc.Refusal(mcp.INVALID_REQUEST, "cannot read the request: "+err.Error())
	} else {
		in, refusal = rpc.Parse(body, client.Version)
	}
	if refusal != nil {
		out.finish(status, nil, refusal)
	}
	return in, refusal == nil
}

// fitsHeaders reports whether a message has the headers that its version wants.
func fitsHeaders(header http.Header, client rpc.Client, m *rpc.Message) bool {
	if !client.Modern() {
		return m.Method == mcp.MethodInitialize || client.Session != "" && !client.With(m).Modern()
	}
	return rpc.Client{}.With(m).Version == client.Version && header.Get(mcp.HeaderLastEventID) == "" &&
		mcp.ValidateStandardHeadersFunc(header.Get, client.Version, m.Method, func() (string, bool) { return m.Params.Name, true }) == nil
}

func hasRequest(in rpc.Input) bool {
	for _, m := range in.Messages {
		if m.Method != "" && m.ID != nil {
			return true
		}
	}
	return false
}

// lacksCapability reports whether a response is the one error of our own methods that has an HTTP status.
func lacksCapability(body []byte) bool {
	var got struct{ Error rpc.Error }
	return bytes.Contains(body, []byte(`"error":`)) && json.Unmarshal(body, &got) == nil && got.Error.Code == mcp.MISSING_REQUIRED_CLIENT_CAPABILITY
}

// recorder takes a response from mcp-go, which then makes it JSON and no stream.
type recorder struct {
	status int
	header http.Header
	body   []byte
}

func (r *recorder) Header() http.Header    { return r.header }
func (r *recorder) WriteHeader(status int) { r.status = status }
func (r *recorder) Flush()                 {}
func (r *recorder) CanStream() bool        { return false }

func (r *recorder) Write(p []byte) (int, error) {
	r.body = append(r.body, p...)
	return len(p), nil
}
