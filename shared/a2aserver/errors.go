package a2aserver

import (
	"fmt"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/shared/safetext"
)

const internalErrorCode = -32603

// errorCodes are the JSON-RPC codes by [a2a.ErrorReason], for the answers that
// do not pass through the SDK, whose own table is internal.
var errorCodes = map[string]int{
	"PARSE_ERROR":                     -32700,
	"INVALID_REQUEST":                 -32600,
	"METHOD_NOT_FOUND":                -32601,
	"INVALID_PARAMS":                  -32602,
	"SERVER_ERROR":                    -32000,
	"TASK_NOT_FOUND":                  -32001,
	"TASK_NOT_CANCELABLE":             -32002,
	"PUSH_NOTIFICATION_NOT_SUPPORTED": -32003,
	"UNSUPPORTED_OPERATION":           -32004,
	"CONTENT_TYPE_NOT_SUPPORTED":      -32005,
	"INVALID_AGENT_RESPONSE":          -32006,
	"EXTENSION_SUPPORT_REQUIRED":      -32008,
	"VERSION_NOT_SUPPORTED":           -32009,
	"UNAUTHENTICATED":                 -31401, // this and the next are the Go SDK's; A2A leaves them open
	"UNAUTHORIZED":                    -31403,
}

// errorf makes an error that each transport sends under the code of kind.
func errorf(kind error, format string, args ...any) error {
	return a2a.NewError(kind, fmt.Sprintf(format, args...))
}

func errNoTask(id a2a.TaskID) error {
	return errorf(a2a.ErrTaskNotFound, "there is no task %s; it may have been removed, or be another caller's", quote(string(id)))
}

func errClosing() error {
	return errorf(a2a.ErrServerError, "%v; try again once it is back", ErrShutdown)
}

// errNotLive refuses a message or a subscription to a task that this server no
// longer holds. Only a shutdown lets go of one that has not finished.
func errNotLive(id a2a.TaskID, state a2a.TaskState) error {
	if !state.Terminal() {
		return errClosing()
	}
	return errorf(a2a.ErrUnsupportedOperation, "task %s has finished as %s; get it to read it, or send a message with no taskId", id, state)
}

// quote shows a caller's own text back to it.
func quote(text string) string { return fmt.Sprintf("%q", safetext.Shorten(text, 100)) }
