package acpclient

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"io"

	acp "github.com/coder/acp-go-sdk"
	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ambassy/ambassy/shared/jsonstream"
)

const rpcVersion = "2.0"

// outgoing is a JSON-RPC request, notification or response from the bridge.
type outgoing struct {
	JSONRPC string            `json:"jsonrpc"`
	ID      json.RawMessage   `json:"id,omitempty"`
	Method  string            `json:"method,omitempty"`
	Params  any               `json:"params,omitempty"`
	Result  any               `json:"result,omitempty"`
	Error   *acp.RequestError `json:"error,omitempty"`
}

func encodeLine(message outgoing) ([]byte, error) {
	message.JSONRPC = rpcVersion
	line, err := json.Marshal(message)
	return append(line, '\n'), err
}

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

// writeRequest writes a prompt a piece at a time, since it may have many megabytes
// of text, which the SDK's JSON methods would copy a dozen times.
func writeRequest(w io.Writer, request outgoing) error {
	prompt, isPrompt := request.Params.(acp.PromptRequest)
	if !isPrompt {
		line, err := encodeLine(request)
		if err == nil {
			_, err = w.Write(line)
		}
		return err
	}
	prompt.Prompt = append([]acp.ContentBlock{}, prompt.Prompt...) // never null
	request.JSONRPC, request.Params = rpcVersion, plainPrompt(prompt)
	buffered := bufio.NewWriter(w) // so that a short one takes one write
	err := promptFormat.WriteLine(buffered, request)
	return cmp.Or(buffered.Flush(), err) // a failed write stays with the buffer
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }
