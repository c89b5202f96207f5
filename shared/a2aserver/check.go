package a2aserver

import (
	"context"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
)

const (
	// A context id is repeated in every event of its tasks.
	maxContextIDBytes = 128 << 10
	// These bound the names that a message carries beside its content.
	maxNameBytes = 1024
	maxNames     = 100
)

// check is checkCall for an operation on one task.
func (h *handler) check(ctx context.Context, id a2a.TaskID) error {
	if err := h.checkCall(ctx); err != nil {
		return err
	}
	if id == "" {
		return errorf(a2a.ErrInvalidParams, "the task's id is missing")
	}
	return nil
}

// checkCall checks the service parameters: the version and the extensions.
func (h *handler) checkCall(ctx context.Context) error {
	call, ok := a2asrv.CallContextFrom(ctx)
	if !ok {
		return nil
	}
	asked, _ := call.ServiceParams().Get(a2a.SvcParamVersion)
	if err := checkVersion(strings.Join(asked, ","), call.ProtocolVersion); err != nil {
		return err
	}
	for _, uri := range h.card.Load().requiredExtensions {
		declared := strings.Split(strings.Join(call.Extensions().RequestedURIs(), ","), ",")
		if !slices.ContainsFunc(declared, func(d string) bool { return strings.TrimSpace(d) == uri }) {
			return errorf(a2a.ErrExtensionSupportRequired, `this agent needs an extension; add the header "A2A-Extensions: %s"`, uri)
		}
	}
	return nil
}

// versionIn returns the version of the transport that brought a request.
func versionIn(ctx context.Context) a2a.ProtocolVersion {
	if call, ok := a2asrv.CallContextFrom(ctx); ok {
		return call.ProtocolVersion
	}
	return a2a.Version
}

// versionOf reads an A2A-Version. None means 0.3, and a patch number does not count.
func versionOf(header string) a2a.ProtocolVersion {
	if header == "" {
		return a2av0.Version
	}
	if numbers := strings.Split(header, "."); len(numbers) == 3 && strings.Trim(numbers[2], "0123456789") == "" {
		header = numbers[0] + "." + numbers[1]
	}
	return a2a.ProtocolVersion(header)
}

// checkVersion compares a request's A2A-Version with the version that its
// method or path belongs to.
func checkVersion(header string, needed a2a.ProtocolVersion) error {
	switch asked := versionOf(header); {
	case asked == needed:
		return nil
	case header == "":
		return errorf(a2a.ErrVersionNotSupported,
			`this is an A2A %s request, but with no version it counts as 0.3; add the header "A2A-Version: %[1]s"`, needed)
	case asked == a2a.Version || asked == a2av0.Version:
		return errorf(a2a.ErrVersionNotSupported, `this is an A2A %s request marked as %s; send the header "A2A-Version: %[1]s"`, needed, asked)
	}
	return errorf(a2a.ErrVersionNotSupported, `this agent speaks A2A 1.0 and 0.3, not %s; send the header "A2A-Version: %s"`, quote(header), needed)
}

// checkMessage passes a message with no parts: the executor decides what to ask for.
func checkMessage(req *a2a.SendMessageRequest, card *card) error {
	invalid := func(format string, args ...any) error { return errorf(a2a.ErrInvalidParams, format, args...) }
	message := req.Message
	switch {
	case message == nil:
		return invalid("message is missing")
	case message.ID == "" || len(message.ID) > maxNameBytes:
		return invalid("message.messageId must have 1 to %d bytes; use a new UUID", maxNameBytes)
	case message.Role != a2a.MessageRoleUser:
		return invalid("message.role must be ROLE_USER, or user in A2A 0.3")
	case len(message.ContextID) > maxContextIDBytes:
		return invalid("message.contextId may have at most %d bytes", maxContextIDBytes)
	case !fewAndShort(message.Extensions) || !fewAndShort(message.ReferenceTasks):
		return invalid("message.extensions and message.referenceTaskIds may each have %d entries of %d bytes", maxNames, maxNameBytes)
	case !isPlain(message.Metadata, maxDepth) || !isPlain(req.Metadata, maxDepth):
		return invalid("metadata must be JSON that nests at most %d levels deep", maxDepth)
	}
	for i, part := range message.Parts {
		if isHollow(part) {
			return invalid("message.parts[%d] has no content; give it one of text, raw, url and data", i)
		}
		if !isPlain(part.Data(), maxDepth) || !isPlain(part.Metadata, maxDepth) {
			return invalid("message.parts[%d] must be JSON that nests at most %d levels deep", i, maxDepth)
		}
		if mediaType, ok := card.takes(part); !ok {
			name := ""
			if part.Filename != "" {
				name = " (" + quote(part.Filename) + ")"
			}
			return errorf(a2a.ErrUnsupportedContentType, "message.parts[%d]%s is %s, and this agent takes %s",
				i, name, quote(mediaType), strings.Join(card.inputModes, ", "))
		}
	}
	return nil
}

func fewAndShort[S ~string](names []S) bool {
	return len(names) <= maxNames && !slices.ContainsFunc(names, func(name S) bool { return len(name) > maxNameBytes })
}
