package dialect

import (
	"bytes"
	"cmp"
	"encoding/json"
	"regexp"
	"strconv"
	"strings"

	acp "github.com/coder/acp-go-sdk"
)

// Message is a JSON-RPC request, notification or response.
type Message struct {
	// ID is nil for a notification, and Method is empty for a response.
	ID     json.RawMessage   `json:"id,omitempty"`
	Method string            `json:"method,omitempty"`
	Params json.RawMessage   `json:"params,omitempty"`
	Result json.RawMessage   `json:"result,omitempty"`
	Error  *acp.RequestError `json:"error,omitempty"`
}

// Respelled is the message as the SDK's types want it.
func (m Message) Respelled() Message {
	m.Params, m.Result = Respell(m.Params), Respell(m.Result)
	return m
}

// EndsTurn reports whether a result is that of a prompt.
func (m Message) EndsTurn() bool { return objectOf(Respell(m.Result))["stopReason"] != nil }

// Sessionless reports whether a request or an update fails to name its session.
func (m Message) Sessionless() bool { return m.Method != "" && SessionOf(Respell(m.Params)) == "" }

// envelope takes any JSON object.
type envelope struct {
	JSONRPC, ID, Method, Params, Result, Error, SessionUpdate, Update json.RawMessage
	Level, Msg                                                        json.RawMessage // of a log's record
}

// message returns nil for an object that is none, such as a record of the agent's log.
func (e *envelope) message() *Message {
	m := &Message{Method: textOf(e.Method), Params: e.Params}
	if m.Method != acp.ClientMethodSessionUpdate {
		m.Method = cmp.Or(methods[fold(m.Method)], m.Method)
	}
	if present(e.ID) {
		m.ID = e.ID
	}
	switch declared := e.JSONRPC != nil; {
	case m.Method != "" && (declared || strings.Contains(m.Method, "/")):
		return m
	case present(e.Method) || m.ID == nil || !declared && e.Result == nil && objectOf(e.Error) == nil:
		return nil
	case present(e.Error):
		m.Error = errorOf(e.Error)
	default:
		m.Result = e.Result
	}
	m.ID = ownID(m.ID)
	return m
}

// damaged reports whether an object that is no message has the content of one.
func (e *envelope) damaged() bool {
	if e.Level != nil || e.Msg != nil {
		return false
	}
	return e.SessionUpdate != nil || objectOf(e.Update) != nil || e.JSONRPC != nil && (e.Params != nil || e.Result != nil)
}

// ownID undoes what an agent did to the id of a request: the bridge's are whole numbers.
func ownID(id json.RawMessage) json.RawMessage {
	if n, err := strconv.ParseUint(strings.TrimSuffix(strings.Trim(string(id), `"`), ".0"), 10, 64); err == nil {
		return strconv.AppendUint(nil, n, 10)
	}
	return id
}

// errorOf also takes bare text, and a code that is text or a name.
func errorOf(value json.RawMessage) *acp.RequestError {
	members := objectOf(value)
	code, err := strconv.Atoi(strings.Trim(string(members["code"]), `"`))
	if err != nil {
		code = acp.NewInternalError(nil).Code
	}
	failure := &acp.RequestError{Code: code, Message: cmp.Or(textOf(members["message"]), textOf(value), string(value))}
	if data := members["data"]; data != nil {
		failure.Data = encode(data) // on one line
	}
	return failure
}

var leadingID = regexp.MustCompile(`^\{[^{]*"id"\s*:\s*("[\w-]+"|0|[1-9]\d*)\s*,`)

// standIn returns a message in place of a damaged request or response, so that neither side waits for ever.
func standIn(damaged []byte) *Message {
	start := bytes.IndexByte(damaged, '{')
	if start < 0 || wordsIn(damaged[:start]) != nil {
		return nil
	}
	switch match := leadingID.FindSubmatch(damaged[start:]); {
	case match == nil:
		return nil
	case bytes.Contains(damaged, []byte(`"method"`)):
		return &Message{ID: bytes.Clone(match[1]), Method: "unreadable"}
	case bytes.Contains(damaged, []byte(`"result"`)) || bytes.Contains(damaged, []byte(`"error"`)):
		return &Message{ID: ownID(bytes.Clone(match[1])), Error: acp.NewRequestError(acp.NewParseError(nil).Code, "a response that could not be read", nil)}
	}
	return nil
}
