// Package trace turns what the proxy saw into records: masked, read as A2A,
// and checked against the protocol. The work is done on one goroutine, away
// from the forwarding, which also gives all records one order.
package trace

import (
	"cmp"
	"net/http"
	"strings"
	"time"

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
	Run      string        `json:"-"`      // tells this process's numbers from an earlier one's
	Number   uint64        `json:"number"` // from 1, with none left out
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
	Sends   bool     `json:"sends,omitempty"` // the request sends a message
	Status  int      `json:"status,omitempty"`
	Stream  bool     `json:"stream,omitempty"`
	Headers []Header `json:"headers,omitempty"`

	Kind      wire.Kind       `json:"kind,omitempty"`
	State     string          `json:"state,omitempty"`
	Text      string          `json:"text,omitempty"`
	Message   wire.Parts      `json:"parts,omitzero"` // in full, where Text is a summary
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

func (r *Record) setEvent(event wire.Event) {
	r.Kind, r.State, r.Text, r.Message = event.Kind, clip(event.State), event.Text, event.Message
	r.Append, r.LastChunk, r.Artifacts = event.Append, event.LastChunk, event.Artifacts
}

// quoteUnread lets a frame or an error that is not A2A speak for itself.
func (r *Record) quoteUnread(payload string) {
	if r.Kind == "" && (r.Type == TypeFrame || r.Status >= http.StatusBadRequest) {
		r.Text = strings.TrimSpace(cmp.Or(payload, r.Body))
	}
}

// A Sink is given each record in turn. The traffic waits for a sink that is
// slow for long, so one that can stall must drop instead.
type Sink func(*Record)
