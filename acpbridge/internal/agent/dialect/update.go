package dialect

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"unicode/utf8"

	acp "github.com/coder/acp-go-sdk"
)

const (
	messageChunk = "agent_message_chunk"
	thoughtChunk = "agent_thought_chunk"
)

// Why a session/update, or a part of one, was not read.
var (
	ErrAnswer   = errors.New("it may have been a part of the answer")
	ErrProgress = errors.New("it is no chunk of the answer")
	ErrUnknown  = errors.New("it is of a kind that this version of ACP does not have")
	ErrForeign  = errors.New("it is for another session")
)

// Updates reads the updates of one session. The zero value is ready.
type Updates struct {
	// halves hold the start of a character with which the last chunk of each kind ended, as JSON text.
	halves map[string][]byte
	lastID *acp.MessageId // of the answer's last chunk
}

// Read takes the params of a session/update. It may return updates along with an
// error. An empty session, here or in the params, stands for any.
func (u *Updates) Read(params json.RawMessage, session acp.SessionId) ([]acp.SessionUpdate, error) {
	// Nearly all are chunks of text, which are read in one go: the SDK's types parse each level several times.
	var usual struct {
		SessionID acp.SessionId
		Update    struct {
			SessionUpdate string
			MessageID     *acp.MessageId
			SnakeCaseID   json.RawMessage `json:"message_id"`
			Content       struct {
				Type string
				Text json.RawMessage
			}
		}
	}
	if c := &usual.Update; json.Unmarshal(params, &usual) == nil && usual.SessionID == session && session != "" && c.SnakeCaseID == nil &&
		isChunk(c.SessionUpdate) && c.Content.Type == "text" && isText(c.Content.Text) {
		return []acp.SessionUpdate{u.chunk(c.SessionUpdate, c.MessageID, u.text(c.SessionUpdate, c.Content.Text))}, nil
	}

	outer := objectOf(Respell(params))
	if named := textOf(outer["sessionId"]); named != "" && session != "" && named != string(session) {
		return nil, ErrForeign
	}
	var updates []acp.SessionUpdate
	var faults error
	if outer["update"] == nil { // its members stand beside the session's id
		outer = object{"update": encode(outer)}
	}
	for _, item := range listOf(outer["update"]) {
		read, err := u.update(objectOf(item))
		updates, faults = append(updates, read...), worse(faults, err)
	}
	return updates, faults
}

func worse(a, b error) error {
	if errors.Is(b, ErrAnswer) {
		return b
	}
	return cmp.Or(a, b)
}

// SessionOf returns the session that the params of a request name, if they name one.
func SessionOf(params json.RawMessage) acp.SessionId {
	var named struct{ SessionID acp.SessionId }
	_ = json.Unmarshal(params, &named)
	return named.SessionID
}

func (u *Updates) update(members object) ([]acp.SessionUpdate, error) {
	for name, others := range standIns {
		for _, other := range others {
			if !present(members[name]) && present(members[other]) {
				members[name] = respell(name, members[other], maxDepth)
			}
		}
	}
	kind := textOf(members["sessionUpdate"])
	switch {
	case kind == "":
		return nil, ErrAnswer
	case isChunk(kind):
		return u.chunks(kind, members)
	case (kind == "tool_call" || kind == "tool_call_update") && present(members["content"]):
		members["content"] = toolContent(members["content"])
	}
	var update acp.SessionUpdate
	switch err := json.Unmarshal(encode(members), &update); {
	case err == nil:
		return []acp.SessionUpdate{update}, nil
	case words["sessionUpdate"][fold(kind)] != "" || present(members["content"]):
		return nil, ErrProgress
	}
	return nil, ErrUnknown
}

// chunks takes content that is one block, bare text, or a list of either.
func (u *Updates) chunks(kind string, members object) (updates []acp.SessionUpdate, err error) {
	var id *acp.MessageId
	if text := textOf(members["messageId"]); text != "" {
		id = new(acp.MessageId(text))
	}
	for _, item := range listOf(members["content"]) {
		var block acp.ContentBlock
		if text := bareText(item); text != nil {
			block = u.text(kind, text)
		} else if string(item) == "null" || string(objectOf(item)["text"]) == "null" {
			continue
		} else if json.Unmarshal(item, &block) != nil || block.Text != nil {
			err = map[string]error{messageChunk: ErrAnswer, thoughtChunk: ErrProgress}[kind]
			continue
		}
		updates = append(updates, u.chunk(kind, id, block))
	}
	return updates, err
}

// toolContent wraps text as ACP does for a tool call.
func toolContent(content json.RawMessage) json.RawMessage {
	items := listOf(content)
	for i, item := range items {
		inner := item
		if members := objectOf(item); textOf(members["type"]) == "content" {
			inner = members["content"]
		}
		if text := bareText(inner); text != nil {
			items[i] = encode(acp.ToolContent(acp.TextBlock(textOf(text))))
		}
	}
	return encode(items)
}

// bareText returns the JSON string in a piece of text, or nil for other content.
func bareText(content json.RawMessage) json.RawMessage {
	if isText(content) {
		return content
	}
	if members := objectOf(content); isText(members["text"]) && cmp.Or(textOf(members["type"]), "text") == "text" {
		return members["text"]
	}
	return nil
}

func listOf(value json.RawMessage) (items []json.RawMessage) {
	if !bytes.HasPrefix(value, []byte("[")) || json.Unmarshal(value, &items) != nil {
		return []json.RawMessage{value}
	}
	return items
}

func isText(value json.RawMessage) bool { return bytes.HasPrefix(value, []byte(`"`)) }

func isChunk(kind string) bool { return kind == messageChunk || kind == thoughtChunk }

func (u *Updates) chunk(kind string, id *acp.MessageId, content acp.ContentBlock) acp.SessionUpdate {
	if kind == thoughtChunk {
		return acp.SessionUpdate{AgentThoughtChunk: &acp.SessionUpdateAgentThoughtChunk{Content: content, MessageId: id}}
	}
	u.lastID = id
	return acp.SessionUpdate{AgentMessageChunk: &acp.SessionUpdateAgentMessageChunk{Content: content, MessageId: id}}
}

// text decodes a JSON string. An agent that cuts its text by bytes, or by UTF-16
// units as JavaScript does, may leave half a character for the next chunk to complete.
func (u *Updates) text(kind string, quoted json.RawMessage) acp.ContentBlock {
	body := quoted[1 : len(quoted)-1]
	if u.halves[kind] == nil && wholeCharacters(body) == len(body) {
		return acp.TextBlock(textOf(quoted))
	}
	body = slices.Concat(u.halves[kind], body)
	delete(u.halves, kind)
	if whole := wholeCharacters(body); whole < len(body) {
		if u.halves == nil {
			u.halves = map[string][]byte{}
		}
		body, u.halves[kind] = body[:whole], bytes.Clone(body[whole:])
	}
	return acp.TextBlock(textOf(slices.Concat([]byte(`"`), body, []byte(`"`))))
}

var highSurrogate = regexp.MustCompile(`^\\u[dD][89abAB]..$`)

// wholeCharacters returns the length of a JSON string's body without half a character at its end.
func wholeCharacters(body []byte) int {
	if at := len(body) - len(`\ud83d`); at >= 0 && body[at] == '\\' && highSurrogate.Match(body[at:]) {
		if backslashes := at - len(bytes.TrimRight(body[:at], `\`)); backslashes%2 == 0 {
			return at
		}
	}
	for at := max(0, len(body)-utf8.UTFMax+1); at < len(body); at++ {
		if !utf8.FullRune(body[at:]) {
			return at
		}
	}
	return len(body)
}

// End is for the end of a turn. It gives U+FFFD for half a character that was never completed.
func (u *Updates) End() (rest []acp.SessionUpdate) {
	if u.halves[messageChunk] != nil {
		rest = append(rest, u.chunk(messageChunk, u.lastID, acp.TextBlock(string(utf8.RuneError))))
	}
	clear(u.halves)
	return rest
}
