// Package rpc is the part of MCP's JSON-RPC that mcpbridge does itself, alike on
// both transports: batches, cancellation, requests to the client, and the choice
// between mcp-go and a method of our own.
package rpc

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/mark3labs/mcp-go/mcp"
)

// maxBatch bounds the calls that one request can start.
const maxBatch = 100

const noBatches = "MCP has no batches since 2025-06-18; send each message alone"

// Message is what routing needs of one message. A member that is malformed stays
// empty, and mcp-go then says what is wrong.
type Message struct {
	JSONRPC string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id"`
	Method  mcp.MCPMethod   `json:"method"`
	Result  json.RawMessage `json:"result"`
	Error   json.RawMessage `json:"error"`
	Params  struct {
		Meta struct {
			ProtocolVersion string          `json:"io.modelcontextprotocol/protocolVersion"`
			Capabilities    json.RawMessage `json:"io.modelcontextprotocol/clientCapabilities"`
			Traceparent     string          `json:"traceparent"`
			Tracestate      string          `json:"tracestate"`
		} `json:"_meta"`

		ProtocolVersion string                 `json:"protocolVersion"` // of initialize
		Capabilities    mcp.ClientCapabilities `json:"capabilities"`
		RequestID       json.RawMessage        `json:"requestId"` // of notifications/cancelled
		Name            string                 `json:"name"`      // of tools/call
		Task            *struct{}              `json:"task"`

		TaskID         string                     `json:"taskId"` // of tasks/…
		Cursor         string                     `json:"cursor"`
		InputResponses map[string]json.RawMessage `json:"inputResponses"`
	} `json:"params"`

	Raw []byte `json:"-"`

	id     string                  // as idOf gives it
	offers *mcp.ClientCapabilities // those in _meta, if they are well formed
}

// Input is a line of stdio or the body of a POST.
type Input struct {
	Messages []*Message
	IsBatch  bool
}

// Parse reads a message or a batch. The refusal, if there is one, is the whole response.
func Parse(text []byte, version string) (in Input, refusal []byte) {
	all := []json.RawMessage{text}
	if in.IsBatch = bytes.HasPrefix(bytes.TrimSpace(text), []byte("[")); in.IsBatch {
		var first [maxBatch + 1]json.RawMessage // an array drops what is beyond it
		switch err := json.Unmarshal(text, &first); {
		case err != nil:
			return in, Refusal(mcp.PARSE_ERROR, "Parse error")
		case version >= mcp.ProtocolVersion20250618:
			return in, Refusal(mcp.INVALID_REQUEST, noBatches)
		case first[0] == nil || first[maxBatch] != nil:
			return in, Refusal(mcp.INVALID_REQUEST, fmt.Sprintf("a batch must have 1 to %d messages", maxBatch))
		}
		all = first[:]
	}
	for _, raw := range all {
		if raw != nil {
			in.Messages = append(in.Messages, readMessage(raw))
		}
	}
	if in.IsBatch && slices.ContainsFunc(in.Messages, func(m *Message) bool { return mcp.IsModernProtocol(m.Params.Meta.ProtocolVersion) }) {
		return Input{}, Refusal(mcp.INVALID_REQUEST, noBatches)
	}
	return in, nil
}

func readMessage(raw []byte) *Message {
	m := &Message{Raw: raw}
	_ = json.Unmarshal(raw, m)
	m.id = idOf(m.ID)
	if json.Unmarshal(m.Params.Meta.Capabilities, &m.offers) != nil {
		m.offers = nil
	}
	return m
}

// idOf returns a request id in the form in which equal ids are equal, or "" for none.
func idOf(raw json.RawMessage) string {
	var id mcp.RequestId
	if json.Unmarshal(raw, &id) != nil || id.IsNil() {
		return ""
	}
	return id.String()
}

// Error is a JSON-RPC error.
type Error struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
	Data    any    `json:"data,omitempty"`
}

// Refusal is the response to what has no id.
func Refusal(code int, message string) []byte {
	return response(nil, nil, &Error{Code: code, Message: message})
}

func response(id json.RawMessage, result any, fault *Error) []byte {
	encoded, err := json.Marshal(struct {
		JSONRPC string          `json:"jsonrpc"`
		ID      json.RawMessage `json:"id"`
		Result  any             `json:"result,omitempty"`
		Error   *Error          `json:"error,omitempty"`
	}{mcp.JSONRPC_VERSION, id, result, fault})
	if err != nil {
		return response(id, nil, &Error{Code: mcp.INTERNAL_ERROR, Message: err.Error()})
	}
	return encoded
}
