// Package trace turns what the proxy saw into records: masked, read as A2A,
// and checked against the protocol. The work is done on one goroutine, away
// from the forwarding, which also gives all records one order.
package trace

import (
	"time"

	"github.com/rs/zerolog"

	"github.com/ambassy/ambassy/wiretap/internal/wire"
)

// A Type is the kind of a record, and its event in wire.jsonl.
type Type string

// A plain exchange is a request and a response. A stream is a request, a
// response with no body, its frames, and an end.
const (
	TypeRequest  Type = "request"
	TypeResponse Type = "response"
	TypeFrame    Type = "frame"
	TypeEnd      Type = "end"
	TypeFault    Type = "fault"
	TypeNotice   Type = "notice"
)

// An Outcome says how an exchange ended.
type Outcome string

// All but the first come with the cause in words.
const (
	Complete    Outcome = "complete"
	ClientLeft  Outcome = "client_left"
	Broken      Outcome = "upstream_broke"
	Unreachable Outcome = "upstream_unreachable"
	Refused     Outcome = "refused"
	Stopped     Outcome = "shutdown"
)

// A Header is one header line.
type Header struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// A Record is one thing that happened in an exchange. Secrets are masked in
// every field, but the text is still a stranger's: escape it for where it goes.
// Nothing changes a Record once a sink has it.
type Record struct {
	Type     Type          `json:"type"`
	Exchange uint64        `json:"exchange"`
	Time     time.Time     `json:"ts"`
	Elapsed  time.Duration `json:"elapsedNs"` // since the request arrived

	// What is known of the exchange so far, repeated so that each record stands alone.
	Call      string `json:"call,omitempty"`
	TaskID    string `json:"taskId,omitempty"`
	ContextID string `json:"contextId,omitempty"`

	Method  string   `json:"method,omitempty"`
	URL     string   `json:"url,omitempty"` // path and query
	Version string   `json:"version,omitempty"`
	Status  int      `json:"status,omitempty"`
	Stream  bool     `json:"stream,omitempty"`
	Headers []Header `json:"headers,omitempty"`

	Kind      wire.Kind       `json:"kind,omitempty"`
	State     string          `json:"state,omitempty"`
	Text      string          `json:"text,omitempty"`
	Append    bool            `json:"append,omitempty"`
	LastChunk bool            `json:"lastChunk,omitempty"`
	Artifacts []wire.Artifact `json:"artifacts,omitempty"`

	Body      string `json:"body,omitempty"`
	Size      int64  `json:"size,omitempty"` // on the wire
	Truncated bool   `json:"truncated,omitempty"`

	Frames  int     `json:"frames,omitempty"`
	Outcome Outcome `json:"outcome,omitempty"`
	Cause   string  `json:"cause,omitempty"`
	Fault   string  `json:"fault,omitempty"`
}

// A Sink is given each record in turn. The traffic waits for a sink that is
// slow for long, so one that can stall must drop instead.
type Sink func(*Record)

// LogTo returns the sink that writes wire.jsonl.
func LogTo(log zerolog.Logger) Sink {
	return func(r *Record) {
		level := zerolog.InfoLevel
		if r.Type == TypeFault || r.Outcome == Broken || r.Outcome == Unreachable || r.Outcome == Refused {
			level = zerolog.WarnLevel
		}
		log.WithLevel(level).Func(r.logFields).Msg(string(r.Type))
	}
}

func (r *Record) logFields(e *zerolog.Event) {
	text := func(key, value string) {
		if value != "" {
			e.Str(key, value)
		}
	}
	e.Uint64("exchange", r.Exchange).Float64("elapsedMs", float64(r.Elapsed.Microseconds())/1000)
	text("call", r.Call)
	text("contextId", r.ContextID)
	text("taskId", r.TaskID)
	text("method", r.Method)
	text("url", r.URL)
	text("version", r.Version)
	if r.Status != 0 {
		e.Int("status", r.Status)
	}
	text("kind", string(r.Kind))
	text("state", r.State)
	text("fault", r.Fault)
	text("outcome", string(r.Outcome))
	text("cause", r.Cause)
	if r.Type == TypeEnd {
		e.Int("frames", r.Frames)
	}
	if r.Body == "" { // or it would say the same twice
		text("text", r.Text)
	}
	if len(r.Headers) > 0 {
		e.Object("headers", headerObject(r.Headers))
	}
	if r.Size > 0 {
		e.Int64("size", r.Size)
	}
	if r.Truncated {
		e.Bool("truncated", true)
	}
	text("body", r.Body)
}

type headerObject []Header

func (h headerObject) MarshalZerologObject(e *zerolog.Event) {
	for _, header := range h {
		e.Str(header.Name, header.Value)
	}
}
