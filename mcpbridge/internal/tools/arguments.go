package tools

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/ambassy/ambassy/mcpbridge/internal/arguments"
	"github.com/ambassy/ambassy/mcpbridge/internal/relay"
	"github.com/ambassy/ambassy/mcpbridge/internal/result"
	"github.com/ambassy/ambassy/shared/options"
	"github.com/ambassy/ambassy/shared/parts"
	"github.com/ambassy/ambassy/shared/safetext"
)

// maxIDBytes keeps ids, which are logged, remembered and repeated in every
// page, from crowding out a result.
const maxIDBytes = 1024

// maxIgnoredBytes does the same for the names of ignored arguments.
const maxIgnoredBytes = 100

type askArguments struct {
	result.IDs
	options.Options
	Text        *string        `json:"text" argument:"verbatim"`
	WaitSeconds *float64       `json:"waitSeconds"`
	Files       []fileArgument `json:"files"`
	Data        any            `json:"data" argument:"verbatim"`
}

type fileArgument struct {
	Name      string  `json:"name" jsonschema:"The file's name."`
	Content   *string `json:"content" argument:"verbatim" jsonschema:"The file's content."`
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

// allArguments are those of the four tools together.
var allArguments = append(arguments.Names[askArguments](), arguments.Names[taskArguments]()...)

// decode reads a call's arguments. The note tells of those that it ignored.
func decode(request mcp.CallToolRequest, into any, ids *result.IDs) (note string, err error) {
	ignored, err := arguments.Read(request.Params.RawArguments, into, allArguments)
	if max(len(ids.Agent), len(ids.TaskID), len(ids.ContextID), len(ids.RequestID)) > maxIDBytes {
		*ids = result.IDs{}
		return "", fmt.Errorf("an id or an alias is longer than %d bytes", maxIDBytes)
	}
	if len(ignored) > 0 {
		note = "Ignored, because the tool has no such argument: " + safetext.Shorten(strings.Join(ignored, ", "), maxIgnoredBytes) + "."
	}
	return note, err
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
	if isEmpty(a.Data) && (a.Text != nil || len(a.Files) > 0) {
		a.Data = nil // a placeholder, unless it is the whole message
	}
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

func isEmpty(data any) bool {
	object, isObject := data.(map[string]any)
	list, isList := data.([]any)
	return (isObject || isList) && len(object)+len(list) == 0
}

func (f fileArgument) bytes() ([]byte, error) {
	if f.Name == "" || f.Content == nil {
		return nil, errors.New(`needs "name" and "content": files are sent inline, and no path is ever read`)
	}
	switch strings.ToLower(strings.TrimSpace(f.Encoding)) {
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
