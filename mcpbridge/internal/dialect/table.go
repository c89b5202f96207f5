// Package dialect reads what A2A agents really send, over JSON-RPC and REST.
//
// It goes by the shape of an answer, not by the version, binding or media type
// that was promised. Where the meaning is plain, it reads it. Where it is not, it
// says so: what it cannot read is an error, or a data part that holds it as sent.
//
// This file is the table of who sends what. The others only apply it.
package dialect

import (
	"regexp"
	"strings"
	"time"
	"unicode"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// fold drops what tells spellings of one name apart: case and separators. So
// contextId is also context_id (ProtoJSON, Python's model_dump) and ContextId
// (.NET), and input-required is also INPUT_REQUIRED (Java). The tables hold folded names.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		switch r {
		case '_', '-', '.', ' ', '+', '/':
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// A field lists the names that it goes by. The first that has a value counts.
type field []string

// The fields that have more names than folding gives. The first is that of A2A 1.0 or 0.3.
var (
	fieldKind       = field{"kind", "type"}                                     // type: 0.1, and gateways that kept it
	fieldTaskID     = field{"taskid", "id"}                                     // id: a task's own, and in the events of 0.1
	fieldContextID  = field{"contextid", "sessionid"}                           // sessionId: 0.1
	fieldMessageID  = field{"messageid", "id"}                                  // id: hand-written servers
	fieldArtifactID = field{"artifactid", "id"}                                 // likewise
	fieldState      = field{"state", "status"}                                  // likewise
	fieldHistory    = field{"history", "messages"}                              // likewise
	fieldParts      = field{"parts", "content", "text"}                         // content: the protobuf of 0.3
	fieldMessage    = field{"message", "update"}                                // update: a status in that protobuf
	fieldText       = field{"text", "content"}                                  // content: python-a2a
	fieldBytes      = field{"raw", "bytes", "filewithbytes"}                    // 1.0, 0.3, the protobuf of 0.3
	fieldURL        = field{"url", "uri", "filewithuri"}                        // likewise
	fieldFilename   = field{"filename", "name"}                                 // 1.0, 0.3
	fieldMediaType  = field{"mediatype", "mimetype"}                            // 1.0, 0.3
	fieldInterfaces = field{"supportedinterfaces", "interfaces"}                // interfaces: hand-written cards
	fieldBinding    = field{"protocolbinding", "transport", "protocol", "type"} // transport: 0.3, and drafts of 1.0
	fieldErrorText  = field{"message", "detail", "title", "error"}              // detail: FastAPI and RFC 9457

	// fieldStray is where hand-written servers put an answer that A2A has no place for.
	fieldStray = field{"result", "output", "response", "error", "parts"}
)

// states are named without the TASK_STATE_ of 1.0. The numbers are those of the
// protobuf enum. "done" and "finished" are missing on purpose: they do not say how it went.
var states = map[string]a2a.TaskState{
	"": a2a.TaskStateUnspecified, "0": a2a.TaskStateUnspecified, "unspecified": a2a.TaskStateUnspecified,

	"submitted": a2a.TaskStateSubmitted, "1": a2a.TaskStateSubmitted,
	"working": a2a.TaskStateWorking, "2": a2a.TaskStateWorking,
	"completed": a2a.TaskStateCompleted, "3": a2a.TaskStateCompleted,
	"failed": a2a.TaskStateFailed, "4": a2a.TaskStateFailed,
	"canceled": a2a.TaskStateCanceled, "5": a2a.TaskStateCanceled,
	"inputrequired": a2a.TaskStateInputRequired, "6": a2a.TaskStateInputRequired,
	"rejected": a2a.TaskStateRejected, "7": a2a.TaskStateRejected,
	"authrequired": a2a.TaskStateAuthRequired, "8": a2a.TaskStateAuthRequired,

	"cancelled": a2a.TaskStateCanceled, // the protobuf of 0.3

	// Servers that pass on the words of their own job queue
	"queued": a2a.TaskStateSubmitted, "running": a2a.TaskStateWorking, "inprogress": a2a.TaskStateWorking,
	"complete": a2a.TaskStateCompleted, "succeeded": a2a.TaskStateCompleted, "success": a2a.TaskStateCompleted,
	"error": a2a.TaskStateFailed, "failure": a2a.TaskStateFailed,
}

// roles are named without the ROLE_ of 1.0.
var roles = map[string]a2a.MessageRole{
	"user": a2a.MessageRoleUser, "1": a2a.MessageRoleUser,
	"agent": a2a.MessageRoleAgent, "2": a2a.MessageRoleAgent,
	"assistant": a2a.MessageRoleAgent, "model": a2a.MessageRoleAgent, // passed on from a model's API
}

type kind int

const (
	kindUnknown kind = iota
	kindTask
	kindMessage
	kindStatus
	kindArtifact
)

// kinds name an event: as the key that wraps it (1.0), or as its kind (0.3).
var kinds = map[string]kind{
	"task": kindTask, "message": kindMessage, "statusupdate": kindStatus, "artifactupdate": kindArtifact,

	"msg": kindMessage, // the protobuf of 0.3

	// The names of the types in the spec
	"taskstatusupdate": kindStatus, "taskstatusupdateevent": kindStatus,
	"taskartifactupdate": kindArtifact, "taskartifactupdateevent": kindArtifact,
}

// fillers carry no news: as an event's name or kind, or as the whole of its data.
var fillers = map[string]bool{
	"ping": true, "heartbeat": true, "keepalive": true, // sse-starlette, gateways
	"connected": true, "open": true,
	"[done]": true, "done": true, "end": true, "close": true, // [DONE]: after OpenAI's streams
}

// timeLayouts are tried in turn. A time without a zone is taken for UTC.
var timeLayouts = []string{
	time.RFC3339Nano,
	"2006-01-02T15:04:05",       // Python's isoformat, Java's LocalDateTime
	"2006-01-02 15:04:05Z07:00", // Python's str
	"2006-01-02 15:04:05",
}

// nonNumbers are what Python's json.dumps writes for floats that JSON lacks. They are read as strings.
var nonNumbers = []string{"NaN", "Infinity", "-Infinity"}

// bindings are the names that cards give a binding.
var bindings = map[string]a2a.TransportProtocol{
	"jsonrpc": a2a.TransportProtocolJSONRPC, "httpjson": a2a.TransportProtocolHTTPJSON, "grpc": a2a.TransportProtocolGRPC,

	"":          a2a.TransportProtocolJSONRPC, // the default of 0.3
	"jsonrpc20": a2a.TransportProtocolJSONRPC, "jsonrpc2": a2a.TransportProtocolJSONRPC, "jsonrpchttp": a2a.TransportProtocolJSONRPC,
	"rest": a2a.TransportProtocolHTTPJSON, "httprest": a2a.TransportProtocolHTTPJSON,
}

// errorCodes are the errors by their JSON-RPC code. REST names them by [a2a.ErrorReason].
var errorCodes = map[string]error{
	"-32700": a2a.ErrParseError, "-32600": a2a.ErrInvalidRequest, "-32601": a2a.ErrMethodNotFound,
	"-32602": a2a.ErrInvalidParams, "-32603": a2a.ErrInternalError, "-32000": a2a.ErrServerError,
	"-32001": a2a.ErrTaskNotFound, "-32002": a2a.ErrTaskNotCancelable, "-32003": a2a.ErrPushNotificationNotSupported,
	"-32004": a2a.ErrUnsupportedOperation, "-32005": a2a.ErrUnsupportedContentType, "-32006": a2a.ErrInvalidAgentResponse,
	"-32007": a2a.ErrExtendedCardNotConfigured, "-32008": a2a.ErrExtensionSupportRequired, "-32009": a2a.ErrVersionNotSupported,

	"-31401": a2a.ErrUnauthenticated, "-31403": a2a.ErrUnauthorized, // a2a-go
}

// unknownMethodText is how the Python SDK of 0.2 words a method that it lacks, under the code -32600.
const unknownMethodText = "Request payload validation error"

// noSuchTaskText is how REST servers that give no reason word a task that they lack.
var noSuchTaskText = regexp.MustCompile(`(?i)^task( \S+)? not found`)

// wrappedDataKey is how the SDKs mark data that they wrapped as {"value": …}, since 0.3 takes only objects.
const wrappedDataKey = "data_part_compat"

// labels are the fields of a message, an artifact or a part that are never its content.
var labels = []string{
	"kind", "type", "id", "messageid", "artifactid", "taskid", "contextid", "sessionid", "role", "name", "description", "timestamp", "createdat",
	"metadata", "extensions", "referencetaskids", "index", "append", "lastchunk", "mediatype", "mimetype", "filename",
}
