package model

import (
	"encoding/json"
	"net/http"
	"strings"
)

// API names the protocol of a request. It is empty for any other path.
type API string

// The protocols that the model speaks.
const (
	Anthropic API = "anthropic"
	OpenAI    API = "openai"
	Gemini    API = "gemini"
)

// Role says whose words a message holds.
type Role string

// The roles, the same for every API.
const (
	System    Role = "system"
	User      Role = "user"
	Assistant Role = "assistant"
	Tool      Role = "tool" // the result of a tool call
)

// Message is the text of one entry in the history that an agent sent.
type Message struct {
	Role Role   `json:"role"`
	Text string `json:"text"`
}

// Request is what an agent sent.
type Request struct {
	API      API         `json:"api"`
	Path     string      `json:"path"`
	Header   http.Header `json:"header"`
	Model    string      `json:"model"`
	Tools    []string    `json:"tools"`
	Messages []Message   `json:"messages"`
	Side     bool        `json:"side"`   // not of the main loop; it used no step
	Script   string      `json:"script"` // the When of the script that it followed
	Body     string      `json:"-"`

	stream bool
}

// Text joins the messages of one role, oldest first.
func (r Request) Text(role Role) string {
	var texts []string
	for _, message := range r.Messages {
		if message.Role == role {
			texts = append(texts, message.Text)
		}
	}
	return strings.Join(texts, "\n")
}

func (r *Request) add(role Role, text string) {
	if text != "" {
		r.Messages = append(r.Messages, Message{role, text})
	}
}

// content is a list of blocks, for which Anthropic and OpenAI also take a string.
type content []block

type block struct {
	Type    string  `json:"type"`
	Text    string  `json:"text"`
	Content content `json:"content"`
}

func (c *content) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) == nil {
		*c = content{{Text: text}}
		return nil
	}
	if data[0] != '[' {
		return nil // the result of a tool that the service runs itself
	}
	return json.Unmarshal(data, (*[]block)(c))
}

func (c content) text() string {
	var texts []string
	for _, b := range c {
		if b.Text != "" {
			texts = append(texts, b.Text)
		}
	}
	return strings.Join(texts, "\n")
}
