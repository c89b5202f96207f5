package binding

import (
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/errordetails"
)

// errorCodes are the codes by [a2a.ErrorReason] for the answers that do not
// pass through the SDK, whose own table is internal.
var errorCodes = map[string]int{
	"PARSE_ERROR":                        -32700,
	"INVALID_REQUEST":                    -32600,
	"METHOD_NOT_FOUND":                   -32601,
	"INVALID_PARAMS":                     -32602,
	"INTERNAL_ERROR":                     -32603,
	"SERVER_ERROR":                       -32000,
	"TASK_NOT_FOUND":                     -32001,
	"TASK_NOT_CANCELABLE":                -32002,
	"PUSH_NOTIFICATION_NOT_SUPPORTED":    -32003,
	"UNSUPPORTED_OPERATION":              -32004,
	"CONTENT_TYPE_NOT_SUPPORTED":         -32005,
	"INVALID_AGENT_RESPONSE":             -32006,
	"EXTENDED_AGENT_CARD_NOT_CONFIGURED": -32007,
	"EXTENSION_SUPPORT_REQUIRED":         -32008,
	"VERSION_NOT_SUPPORTED":              -32009,
	"UNAUTHENTICATED":                    -31401, // this and the next are the Go SDK's; A2A leaves them open
	"UNAUTHORIZED":                       -31403,
}

// writeRPCError refuses a call that the request handler has not seen.
func writeRPCError(w http.ResponseWriter, status int, id json.RawMessage, err error) {
	writeJSON(w, status, rpcError(id, err, errorDetails(err)))
}

func rpcError(id json.RawMessage, err error, details []any) any {
	return map[string]any{"jsonrpc": "2.0", "id": id, "error": map[string]any{
		"code": errorCodes[a2a.ErrorReason(err)], "message": err.Error(), "data": details,
	}}
}

// handlerDetails are those that the SDK sends with an error of the request handler:
// what an executor has attached to it, and the reason with the time.
func handlerDetails(err error) (details []any) {
	metadata := map[string]string{"timestamp": time.Now().UTC().Format(time.RFC3339)}
	if attached, ok := errors.AsType[*a2a.Error](err); ok {
		if len(attached.Details) > 0 {
			details = append(details, errordetails.NewFromStruct(attached.Details))
		}
		for _, detail := range attached.TypedDetails {
			if detail.TypeURL == errordetails.ErrorInfoType {
				maps.Copy(metadata, texts(detail.Value["metadata"]))
			} else {
				details = append(details, detail)
			}
		}
	}
	details = append(details, errordetails.NewErrorInfo(a2a.ErrorReason(err), a2a.ProtocolDomain, metadata))
	if _, fault := json.Marshal(details); fault != nil { // the error must arrive all the same
		return errorDetails(err)
	}
	return details
}

// texts returns the members of an object that are strings.
func texts(object any) map[string]string {
	members, ok := object.(map[string]any)
	if !ok {
		found, _ := object.(map[string]string)
		return found
	}
	found := map[string]string{}
	for name, value := range members {
		if text, ok := value.(string); ok {
			found[name] = text
		}
	}
	return found
}
