package acpclient

import (
	acp "github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/dialect"
)

// unattributed reports whether nothing shows that an update or a request is the agent's own, and not a command's output.
func unattributed(frame dialect.Frame) bool {
	m := frame.Message
	return m != nil && (frame.Logged && m.Method == acp.ClientMethodSessionUpdate || frame.Loose && m.ID != nil) && m.Sessionless()
}

// isQuote spots what only looks like a message for the bridge. The agent's log may quote a request
// of the bridge's, and an answer in its log or a record in a command's output may have the id of the prompt.
func (w *wire) isQuote(frame dialect.Frame) bool {
	if !frame.Loose {
		return false
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	switch message, prompt := frame.Message, w.openCall(acp.AgentMethodSessionPrompt); {
	case message.Method != "":
		return frame.Logged && w.openCall(message.Method) != nil
	case prompt == nil || prompt.id != string(message.ID) || message.EndsTurn():
		return false
	case message.Error != nil && frame.Declared:
		return frame.Logged && message.Error.Message == prompt.refusal
	}
	return frame.Logged || !frame.Declared
}
