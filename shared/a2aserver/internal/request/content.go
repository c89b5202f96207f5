package request

import (
	"cmp"
	"errors"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/shared/a2aserver/internal/a2aerr"
)

// Content is the caller's own share of a request. It goes round the SDK, which
// would round its integers and keep several copies of it until the request ends.
type Content struct {
	parts                     a2a.ContentParts
	messageMetadata, metadata map[string]any
}

// TakeContent removes the content from what [Params] returned. legacy says that it came as A2A 0.3.
func TakeContent(params map[string]any, legacy bool) (c Content, err error) {
	message, _ := params["message"].(map[string]any)
	c.metadata, c.messageMetadata = take[map[string]any](params, "metadata"), take[map[string]any](message, "metadata")
	list := take[[]any](message, "parts")
	c.parts = make(a2a.ContentParts, len(list))
	for i, members := range list {
		if c.parts[i], err = readPart(members.(map[string]any), legacy); err != nil {
			return c, a2aerr.New(a2a.ErrInvalidParams, "message.parts[%d] %v", i, err)
		}
	}
	return c, nil
}

// PutInto completes the request that the SDK has read from the rest.
func (c Content) PutInto(req *a2a.SendMessageRequest) {
	if req.Metadata = c.metadata; req.Message != nil {
		req.Message.Parts, req.Message.Metadata = c.parts, c.messageMetadata
	}
}

// readPart takes the part of 1.0, and that of 0.3, which has a kind and keeps a file in an object of its own.
func readPart(members map[string]any, legacy bool) (*a2a.Part, error) {
	file, kind := take[map[string]any](members, "file"), take[string](members, "kind")
	part := &a2a.Part{
		Filename:  cmp.Or(take[string](members, "filename"), take[string](file, "name")),
		MediaType: cmp.Or(take[string](members, "mediaType"), take[string](file, "mimeType")),
		Metadata:  take[map[string]any](members, "metadata"),
	}
	var contents []a2a.PartContent
	add := func(partKind string, content a2a.PartContent, given, empty bool) {
		if given && (!empty || kind == "" || kind == partKind) { // some clients fill in the other kinds with empty values
			contents = append(contents, content)
		}
	}
	words, given := members["text"].(string)
	add("text", a2a.Text(words), given, words == "")
	value := members["data"]
	wrapper, isObject := value.(map[string]any)
	if legacy && part.Metadata["data_part_compat"] == true { // how the SDKs carry data that is no object in 0.3
		if inner, wrapped := wrapper["value"]; wrapped && len(wrapper) == 1 {
			value = inner
		}
		delete(part.Metadata, "data_part_compat")
	}
	add("data", a2a.Data{Value: value}, value != nil, isObject && len(wrapper) == 0)
	for _, source := range []struct{ raw, url any }{{members["raw"], members["url"]}, {file["bytes"], file["uri"]}} {
		address, _ := source.url.(string)
		add("file", a2a.URL(address), address != "", false)
		raw, given := source.raw.([]byte)
		add("file", a2a.Raw(raw), given && (len(raw) > 0 || address == ""), len(raw) == 0)
	}
	switch len(contents) {
	case 0:
		return nil, errors.New("has no content; give it one of text, raw, url and data, and not as null")
	case 1:
		part.Content = contents[0]
		return part, nil
	}
	return nil, errors.New("must have exactly one of text, raw, url and data")
}

// take removes a member. [Params] has checked its type.
func take[T any](members map[string]any, name string) T {
	value, _ := members[name].(T)
	delete(members, name)
	return value
}
