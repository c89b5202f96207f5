// Package check holds what comes into a task to the rules of A2A: the requests
// of callers, and the events of the executor.
package check

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/ambassy/ambassy/shared/a2aserver/internal/a2aerr"
	"github.com/ambassy/ambassy/shared/parts"
)

const (
	// A context id is repeated in every event of its tasks.
	maxContextIDBytes = 128 << 10
	// MaxNameBytes and maxNames bound the names that a message carries beside its content.
	MaxNameBytes = 1024
	maxNames     = 100
)

// Call checks the service parameters: the version and the extensions.
func Call(call *a2asrv.CallContext, requiredExtensions []string) error {
	asked, _ := call.ServiceParams().Get(a2a.SvcParamVersion)
	if err := Version(strings.Join(asked, ","), call.ProtocolVersion); err != nil {
		return err
	}
	for _, uri := range requiredExtensions {
		if !slices.Contains(call.Extensions().ActivatedURIs(), uri) {
			return a2aerr.New(a2a.ErrExtensionSupportRequired, `this agent needs an extension; add the header "A2A-Extensions: %s"`, uri)
		}
	}
	return nil
}

// VersionIn returns the version of the binding that brought a request.
func VersionIn(ctx context.Context) a2a.ProtocolVersion {
	if call, ok := a2asrv.CallContextFrom(ctx); ok {
		return call.ProtocolVersion
	}
	return a2a.Version
}

// ParseVersion reads an A2A-Version. None means 0.3, and a patch number does not count.
func ParseVersion(header string) a2a.ProtocolVersion {
	if header == "" {
		return a2av0.Version
	}
	if numbers := strings.Split(header, "."); len(numbers) == 3 && strings.Trim(numbers[2], "0123456789") == "" {
		header = numbers[0] + "." + numbers[1]
	}
	return a2a.ProtocolVersion(header)
}

// Version compares a request's A2A-Version with the version that its
// method or path belongs to.
func Version(header string, needed a2a.ProtocolVersion) error {
	switch asked := ParseVersion(header); {
	case asked == needed:
		return nil
	case header == "":
		return a2aerr.New(a2a.ErrVersionNotSupported,
			`this is an A2A %s request, but with no version it counts as 0.3; add the header "A2A-Version: %[1]s"`, needed)
	case asked == a2a.Version || asked == a2av0.Version:
		return a2aerr.New(a2a.ErrVersionNotSupported, `this is an A2A %s request marked as %s; send the header "A2A-Version: %[1]s"`, needed, asked)
	}
	return a2aerr.New(a2a.ErrVersionNotSupported, `this agent speaks A2A 1.0 and 0.3, not %s; send the header "A2A-Version: %s"`, a2aerr.Quote(header), needed)
}

// Message returns a copy of a request's message that can be stored. It passes
// one with no parts: the executor decides what to ask for.
func Message(req *a2a.SendMessageRequest, inputModes []string) (*a2a.Message, error) {
	invalid := func(format string, args ...any) (*a2a.Message, error) {
		return nil, a2aerr.New(a2a.ErrInvalidParams, format, args...)
	}
	message := req.Message
	switch {
	case message == nil:
		return invalid("message is missing")
	case message.ID == "" || len(message.ID) > MaxNameBytes:
		return invalid("message.messageId must have 1 to %d bytes; use a new UUID", MaxNameBytes)
	case message.Role != a2a.MessageRoleUser:
		return invalid("message.role must be ROLE_USER, or user in A2A 0.3")
	case len(message.ContextID) > maxContextIDBytes:
		return invalid("message.contextId may have at most %d bytes", maxContextIDBytes)
	case !fewAndShort(message.Extensions) || !fewAndShort(message.ReferenceTasks):
		return invalid("message.extensions and message.referenceTaskIds may each have %d entries of %d bytes", maxNames, MaxNameBytes)
	case !isPlain(message.Metadata, MaxDepth) || !isPlain(req.Metadata, MaxDepth):
		return invalid("metadata must be JSON that nests at most %d levels deep, with no number beyond 1e308", MaxDepth)
	}
	var n normalizer
	out := *message
	if out.Parts = n.parts(out.Parts); n.err != nil {
		return invalid("message.%v", n.err)
	}
	for i, part := range out.Parts {
		if mediaType, ok := takes(inputModes, part); !ok {
			name := ""
			if part.Filename != "" {
				name = " (" + a2aerr.Quote(part.Filename) + ")"
			}
			return nil, a2aerr.New(a2a.ErrUnsupportedContentType, "message.parts[%d]%s is %s, and this agent takes %s",
				i, name, a2aerr.Quote(mediaType), strings.Join(inputModes, ", "))
		}
	}
	return &out, nil
}

func fewAndShort[S ~string](names []S) bool {
	return len(names) <= maxNames && !slices.ContainsFunc(names, func(name S) bool { return len(name) > MaxNameBytes })
}

// takes reports whether a card admits a part, and as what media type. Any
// text part passes as text/plain, any data part as application/json, and any
// file as application/octet-stream. A card that lists nothing takes everything.
func takes(inputModes []string, part *a2a.Part) (mediaType string, ok bool) {
	general := "application/octet-stream"
	switch part.Content.(type) {
	case a2a.Text:
		general = parts.MediaText
	case a2a.Data:
		general = parts.MediaJSON
	}
	mediaType = bareType(cmp.Or(part.MediaType, general))
	family, _, _ := strings.Cut(mediaType, "/")
	return mediaType, len(inputModes) == 0 || slices.ContainsFunc(inputModes, func(mode string) bool {
		mode = bareType(mode)
		return mode == mediaType || mode == general || mode == "*/*" || mode == family || mode == family+"/*"
	})
}

func bareType(mediaType string) string {
	mediaType, _, _ = strings.Cut(mediaType, ";")
	return strings.ToLower(strings.TrimSpace(mediaType))
}
