package tools

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/ambassy/ambassy/mcpbridge/internal/relay"
	"github.com/ambassy/ambassy/mcpbridge/internal/result"
	"github.com/ambassy/ambassy/shared/options"
	"github.com/ambassy/ambassy/shared/parts"
)

// maxIDBytes keeps ids, which are logged, remembered and repeated in every
// page, from crowding out a result.
const maxIDBytes = 1024

type askArguments struct {
	result.IDs
	options.Options
	Text        *string        `json:"text"`
	WaitSeconds *float64       `json:"waitSeconds"`
	Files       []fileArgument `json:"files"`
	Data        any            `json:"data"`
}

type fileArgument struct {
	Name      string  `json:"name" jsonschema:"The file's name."`
	Content   *string `json:"content" jsonschema:"The file's content."`
	Encoding  string  `json:"encoding,omitempty" jsonschema:"How content is written. Default: utf-8."`
	MediaType string  `json:"mediaType,omitempty" jsonschema:"Default: guessed from the name and the content."`
}

// taskArguments takes all the ids, as a2a_cancel does, although it needs fewer:
// a model that copies them from a result has done nothing wrong.
type taskArguments struct {
	result.IDs
	WaitSeconds *float64 `json:"waitSeconds"`
	Artifact    string   `json:"artifact"`
	Cursor      string   `json:"cursor"`
}

// decode refuses unknown keys, because a misspelt taskId would otherwise start
// new work without a word.
func decode(request mcp.CallToolRequest, into any, ids *result.IDs) error {
	if len(request.Params.RawArguments) == 0 {
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(request.Params.RawArguments))
	decoder.DisallowUnknownFields()
	decoder.UseNumber() // large integers in data stay exact
	err := decoder.Decode(into)
	if max(len(ids.Agent), len(ids.TaskID), len(ids.ContextID), len(ids.RequestID)) > maxIDBytes {
		*ids = result.IDs{}
		return fmt.Errorf("an id or an alias is longer than %d bytes", maxIDBytes)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("argument %q cannot be a JSON %s; see the tool's input schema", strings.TrimPrefix(strings.TrimPrefix(mismatch.Field, "IDs."), "Options."), mismatch.Value)
	}
	if err != nil {
		return fmt.Errorf("bad arguments: %.200s; see the tool's input schema", strings.TrimPrefix(err.Error(), "json: "))
	}
	return nil
}

func waitOf(seconds *float64, otherwise time.Duration) (time.Duration, error) {
	switch {
	case seconds == nil:
		return otherwise, nil
	case *seconds < 0:
		return 0, errors.New("waitSeconds cannot be negative")
	case *seconds >= relay.Forever.Seconds():
		return relay.Forever, nil
	default:
		return time.Duration(*seconds * float64(time.Second)), nil
	}
}

// parts returns the message's content. An empty text alone is sent as it is:
// what to make of it is for the agent to say.
func (a *askArguments) parts() ([]*a2a.Part, error) {
	var list []*a2a.Part
	attachments := len(a.Files) > 0 || a.Data != nil
	switch {
	case a.Text == nil && !attachments:
		return nil, errors.New(`"text" is required: it is the request for the agent`)
	case a.Text != nil && (*a.Text != "" || !attachments):
		list = append(list, parts.Text(*a.Text))
	}
	if a.Data != nil {
		list = append(list, &a2a.Part{Content: a2a.Data{Value: a.Data}, MediaType: parts.MediaJSON})
	}
	for i, file := range a.Files {
		content, err := file.bytes()
		if err != nil {
			return nil, fmt.Errorf("files[%d] %w", i, err)
		}
		list = append(list, relay.File(file.Name, file.MediaType, content))
	}
	return list, nil
}

func (f fileArgument) bytes() ([]byte, error) {
	if f.Name == "" || f.Content == nil {
		return nil, errors.New(`needs "name" and "content": files are sent inline, and no path is ever read`)
	}
	switch strings.ToLower(f.Encoding) {
	case "", "utf-8", "utf8":
		return []byte(*f.Content), nil
	case "base64":
		content, err := base64.StdEncoding.DecodeString(*f.Content)
		if err != nil {
			return nil, fmt.Errorf("is not base64: %w", err)
		}
		return content, nil
	default:
		return nil, errors.New(`has an unknown encoding; use "utf-8" or "base64"`)
	}
}
