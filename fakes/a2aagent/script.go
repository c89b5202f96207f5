// Package a2aagent is a scripted A2A agent for testing A2A clients and proxies.
//
// It listens on a real socket and speaks A2A 1.0 or 0.3 over JSON-RPC, REST or
// gRPC. A [Script] says what each call does, as a list of steps: send an event,
// wait at a gate, stall, cut the connection, write junk. Every request is
// recorded with its headers.
//
// The agent stores the events that it plays, and a script runs on when its
// caller is gone. So a test can cut a stream and then find the rest of the task
// by subscribing or reading, as it would with a real agent.
package a2aagent

import (
	"cmp"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
)

// Script describes an agent. The zero Script is a streaming A2A 1.0 agent on
// JSON-RPC that echoes text, and asks for some when a message has none.
type Script struct {
	// Addr is where to listen. The default is a free port of 127.0.0.1.
	Addr string `json:"addr,omitempty"`
	// Prefix, such as "/agents/one", comes before every path, the card's too.
	Prefix string `json:"prefix,omitempty"`
	// Version is "1.0" (the default) or "0.3". The agent speaks only that one.
	Version a2a.ProtocolVersion `json:"version,omitempty"`
	// Transports are served, and listed on the card in this order. The default
	// is JSON-RPC alone.
	Transports []a2a.TransportProtocol `json:"transports,omitempty"`
	// NoStreaming says so on the card, and refuses streaming calls.
	NoStreaming bool `json:"noStreaming,omitempty"`
	// Token is the bearer token that every call needs. The card needs it only
	// with PrivateCard.
	Token       string `json:"token,omitempty"`
	PrivateCard bool   `json:"privateCard,omitempty"`
	// Name is the name on the card.
	Name string `json:"name,omitempty"`
	// EditCard changes the card, which already holds the bound addresses.
	EditCard func(*a2a.AgentCard) `json:"-"`
	// Tasks exist from the start.
	Tasks []*a2a.Task `json:"tasks,omitempty"`

	// The steps of each method. The first call plays the first list, the second
	// call the second, and the last list serves every later call.
	//
	// A streaming call sends each event as it is played, and ends with its
	// steps. A call with one answer gives the task as its steps left it; a send
	// answers as soon as the task ends or needs the caller.
	//
	// Without steps, or where a list is nil, a method does what the protocol says.
	OnCard      [][]Step `json:"onCard,omitempty"`
	OnSend      [][]Step `json:"onSend,omitempty"`
	OnSubscribe [][]Step `json:"onSubscribe,omitempty"`
	OnGet       [][]Step `json:"onGet,omitempty"`
	OnCancel    [][]Step `json:"onCancel,omitempty"`
	OnList      [][]Step `json:"onList,omitempty"`

	// Respond chooses steps by looking at the request. Where it returns nil, the
	// lists above apply. It may be called from several goroutines at once.
	Respond func(Request) []Step `json:"-"`
}

// Always makes every call of a method play the same steps.
func Always(steps ...Step) [][]Step {
	return [][]Step{append([]Step{}, steps...)}
}

// Method is an A2A operation, whatever a version or a transport calls it.
type Method string

// The methods that a script can control.
const (
	Card      Method = "card"
	Send      Method = "send"
	Subscribe Method = "subscribe"
	Get       Method = "get"
	Cancel    Method = "cancel"
	List      Method = "list"
)

// Request is the record of one request.
type Request struct {
	// Method is empty for a request that was turned away before its method was
	// known: a wrong token, an unknown path, a body that is not A2A.
	Method    Method                `json:"method"`
	Streaming bool                  `json:"streaming,omitempty"`
	Transport a2a.TransportProtocol `json:"transport,omitempty"`
	// Path is the HTTP path with its query, or the full gRPC method.
	Path string `json:"path"`
	Host string `json:"host,omitempty"`
	// Header holds the HTTP headers or the gRPC metadata.
	Header http.Header `json:"header"`
	// Body is the HTTP body as it arrived.
	Body string `json:"body,omitempty"`
	// TaskID is the task that the request named, if any.
	TaskID a2a.TaskID `json:"taskId,omitempty"`
	// Message and Config are those of a send.
	Message *a2a.Message           `json:"message,omitempty"`
	Config  *a2a.SendMessageConfig `json:"configuration,omitempty"`
}

// Text joins the text parts of the request's message.
func (r Request) Text() string {
	if r.Message == nil {
		return ""
	}
	var text []byte
	for _, part := range r.Message.Parts {
		if part != nil {
			text = append(text, part.Text()...)
		}
	}
	return string(text)
}

func (s Script) withDefaults() (Script, error) {
	s.Addr = cmp.Or(s.Addr, "127.0.0.1:0")
	s.Name = cmp.Or(s.Name, "Scripted agent")
	s.Version = cmp.Or(s.Version, a2a.Version)
	s.Prefix = strings.TrimSuffix(path.Join("/", s.Prefix), "/")
	if s.Version != a2a.Version && s.Version != a2av0.Version {
		return s, fmt.Errorf("version %q is not spoken: use 1.0 or 0.3", s.Version)
	}
	if len(s.Transports) == 0 {
		s.Transports = []a2a.TransportProtocol{a2a.TransportProtocolJSONRPC}
	}
	known := []a2a.TransportProtocol{a2a.TransportProtocolJSONRPC, a2a.TransportProtocolHTTPJSON, a2a.TransportProtocolGRPC}
	for _, transport := range s.Transports {
		if !slices.Contains(known, transport) {
			return s, fmt.Errorf("transport %q is unknown: use one of %q", transport, known)
		}
	}
	return s, nil
}

// stepsFor gives the steps of a method's nth call, counting from zero, or nil.
func (s *Script) stepsFor(req Request, nth int) []Step {
	if s.Respond != nil {
		if steps := s.Respond(req); steps != nil {
			return steps
		}
	}
	lists := map[Method][][]Step{
		Card: s.OnCard, Send: s.OnSend, Subscribe: s.OnSubscribe,
		Get: s.OnGet, Cancel: s.OnCancel, List: s.OnList,
	}[req.Method]
	if len(lists) == 0 {
		return nil
	}
	return lists[min(nth, len(lists)-1)]
}
