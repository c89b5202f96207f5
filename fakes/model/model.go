// Package model is a scripted model API, with which a real coding agent can be run
// with no account and no network. It speaks as much of Anthropic Messages, OpenAI
// Responses and Gemini's generateContent as Claude Code, Codex, Gemini CLI and
// opencode need, can fail as those services do, and records what it was asked.
//
// Agents also ask for titles, summaries and token counts. Those side requests are
// told from the main loop's by offering no tools or by asking for JSON, and use no steps.
package model

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
)

const (
	maxBodyBytes = 64 << 20
	maxRequests  = 1024

	sideAnswer = "Untitled"

	// What every reply claims to have used.
	inputTokens  = 100
	outputTokens = 10
)

// Model is an [http.Handler] for all of the APIs at once. Give an agent the server's
// URL as its base URL, with /v1 added for Codex and opencode.
type Model struct {
	// OnRequest, if it is set before serving, is called with each request before the
	// reply begins, possibly from several goroutines at once.
	OnRequest func(Request)

	mu       sync.Mutex
	scripts  []Script
	requests []Request
	served   int
}

// New returns a model that follows the scripts.
func New(scripts ...Script) *Model {
	m := &Model{}
	for _, script := range scripts {
		m.Add(script)
	}
	return m
}

// Add adds a script while the model serves. It replaces one with the same When.
func (m *Model) Add(script Script) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.scripts = slices.DeleteFunc(m.scripts, func(s Script) bool { return s.When == script.When })
	m.scripts = append(m.scripts, script)
}

// Requests returns the latest 1,024 requests, oldest first, side requests included.
func (m *Model) Requests() []Request {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.requests)
}

// dialect is one API's way of saying things.
type dialect interface {
	// read fills in the request from its body.
	read(*Request) error
	// failure is the body of an error response.
	failure(status int, message string) any
	// whole is the body of a reply that is not streamed.
	whole(reply) any
	// A stream is begin, a chunk for each piece of text, and end.
	begin(*events, reply)
	chunk(*events, reply, string)
	end(*events, reply)
}

// reply is a step as one request will get it.
type reply struct {
	id     int
	model  string
	chunks []string
	call   *Call
}

func (r reply) text() string { return strings.Join(r.chunks, "") }

type object = map[string]any

// route goes by the end of the path, which leaves room for the prefixes of the
// cloud providers and of gateways.
func route(r *http.Request) (API, dialect) {
	ends := func(suffixes ...string) bool {
		return r.Method == http.MethodPost && slices.ContainsFunc(suffixes, func(s string) bool { return strings.HasSuffix(r.URL.Path, s) })
	}
	switch {
	case ends("/messages", ":streamRawPredict", ":rawPredict", "/invoke"):
		return Anthropic, anthropic{}
	case ends("/responses"):
		return OpenAI, openAI{}
	case ends(":generateContent", ":streamGenerateContent"):
		return Gemini, gemini{}
	}
	return "", nil
}

// ServeHTTP answers one request.
func (m *Model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	api, speaker := route(r)
	request := Request{API: api, Path: r.URL.Path, Header: r.Header.Clone()}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	request.Body = string(body)
	if err == nil && speaker != nil {
		err = speaker.read(&request)
	}
	request.Side = request.Side || err != nil || len(request.Tools) == 0
	step, id := m.take(&request)
	if m.OnRequest != nil {
		m.OnRequest(request)
	}
	if speaker == nil {
		serveOther(w, r)
		return
	}

	answer := reply{id: id, model: request.Model, chunks: step.Say}
	if err == nil {
		err = step.check()
	}
	if err == nil {
		answer.call, err = toolCall(step, request)
	}
	switch {
	case err != nil:
		writeJSON(w, http.StatusBadRequest, speaker.failure(http.StatusBadRequest, "fake model: "+err.Error()))
	case step.Status != 0:
		writeJSON(w, step.Status, speaker.failure(step.Status, "scripted failure: "+http.StatusText(step.Status)))
	case request.stream:
		stream(w, r, speaker, step, answer)
	case pause(r, step) && misbehave(r, step):
		writeJSON(w, http.StatusOK, speaker.whole(answer))
	}
}

// take records a request and returns its step.
func (m *Model) take(request *Request) (Step, int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	step := Say(sideAnswer)
	if !request.Side {
		step = Say(DefaultAnswer)
		if script := m.scriptFor(request); script != nil {
			request.Script = script.When
			if len(script.Steps) > 0 {
				if step = script.Steps[0]; !step.Repeat {
					script.Steps = script.Steps[1:]
				}
			}
		}
	}
	if m.requests = append(m.requests, *request); len(m.requests) > maxRequests {
		m.requests = slices.Delete(m.requests, 0, 1)
	}
	m.served++
	return step, m.served
}

func (m *Model) scriptFor(request *Request) *Script {
	said := request.Text(User)
	var best *Script
	bestAt := -1
	for i := range m.scripts {
		script := &m.scripts[i]
		at := strings.LastIndex(said, script.When)
		if script.When == "" {
			at = 0
		}
		// At the same place the longer text wins: "turn 10" over "turn 1".
		if at > bestAt || at == bestAt && best != nil && len(script.When) > len(best.When) {
			best, bestAt = script, at
		}
	}
	return best
}

func serveOther(w http.ResponseWriter, r *http.Request) {
	switch {
	case strings.HasSuffix(r.URL.Path, "/count_tokens"), strings.HasSuffix(r.URL.Path, ":countTokens"):
		writeJSON(w, http.StatusOK, object{"input_tokens": inputTokens, "totalTokens": inputTokens})
	case r.Header.Get("Upgrade") != "":
		// The one answer on which Codex gives up WebSocket at once.
		w.WriteHeader(http.StatusUpgradeRequired)
	default:
		writeJSON(w, http.StatusNotFound, anthropic{}.failure(http.StatusNotFound, "the fake model does not serve "+r.Method+" "+r.URL.Path))
	}
}

func stream(w http.ResponseWriter, r *http.Request, speaker dialect, step Step, answer reply) {
	w.Header().Set("Content-Type", "text/event-stream")
	out := &events{w}
	speaker.begin(out, answer)
	first := min(1, len(answer.chunks))
	for _, text := range answer.chunks[:first] {
		speaker.chunk(out, answer, text)
	}
	_ = http.NewResponseController(w).Flush()
	if !pause(r, step) {
		return
	}
	for _, text := range answer.chunks[first:] {
		speaker.chunk(out, answer, text)
	}
	if misbehave(r, step) {
		speaker.end(out, answer)
	}
}

// pause waits at the step's gate, and reports whether the client is still there.
func pause(r *http.Request, step Step) bool {
	if step.Gate == nil {
		return true
	}
	select {
	case <-step.Gate:
		return true
	case <-r.Context().Done():
		return false
	}
}

// misbehave stalls or cuts as the step says, and reports whether to finish the reply.
func misbehave(r *http.Request, step Step) bool {
	if step.Cut {
		panic(http.ErrAbortHandler)
	}
	if step.Stall {
		<-r.Context().Done()
	}
	return !step.Stall
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

// events writes server-sent events. A client that has gone is no fault of a fake.
type events struct{ w http.ResponseWriter }

// send repeats the event's name as the "type" of its data, as both APIs that name
// their events do.
func (e *events) send(name string, data object) {
	if name != "" {
		data["type"] = name
		_, _ = fmt.Fprintf(e.w, "event: %s\n", name)
	}
	encoded, _ := json.Marshal(data)
	_, _ = fmt.Fprintf(e.w, "data: %s\n\n", encoded)
	_ = http.NewResponseController(e.w).Flush()
}
