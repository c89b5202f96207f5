package acpclient

import (
	"encoding/json"
	"errors"
	"io"

	acp "github.com/coder/acp-go-sdk"
	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ambassy/ambassy/shared/jsonstream"
)

// A prompt may have many megabytes of text, which the SDK's encoder would copy
// a dozen times. So the SDK writes a prompt's request with no params, and the
// wire sends the line of writePrompt in its place.

// plainPrompt and plainText have none of the SDK's JSON methods.
type (
	plainPrompt acp.PromptRequest
	plainText   acp.ContentBlockText
)

var promptFormat = jsonstream.New(jsonv2.MarshalToFunc(func(e *jsontext.Encoder, block *acp.ContentBlock) error {
	if block.Text == nil {
		return errors.ErrUnsupported // the block's own method does it
	}
	text := plainText(*block.Text)
	text.Type = "text"
	return jsonv2.MarshalEncode(e, &text)
}))

func writePrompt(w io.Writer, id json.RawMessage, method string, prompt acp.PromptRequest) error {
	prompt.Prompt = append([]acp.ContentBlock{}, prompt.Prompt...) // never null
	return promptFormat.WriteLine(w, struct {
		JSONRPC string          `json:"jsonrpc"`
		ID      json.RawMessage `json:"id"`
		Method  string          `json:"method"`
		Params  plainPrompt     `json:"params"`
	}{"2.0", id, method, plainPrompt(prompt)})
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }
