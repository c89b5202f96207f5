// Package wire reads A2A from captured bytes: 1.0 and 0.3, JSON-RPC and REST.
//
// It does not use the SDK's types. They refuse what is malformed or cut short,
// and those are the messages that somebody starts a tap to see. gjson reads as
// far as it can, and builds nothing that is not asked for.
package wire

import (
	"cmp"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
)

// The generations of A2A.
const (
	V1  = "1.0"
	V03 = "0.3"
)

// The operations that other packages ask about, by their 1.0 names. Fetching
// the public card has no name in the specification.
const (
	OpCard         = "GetAgentCard"
	OpExtendedCard = "GetExtendedAgentCard"
)

// CardPaths are where an agent shows its card; the second is from before 0.3.
var CardPaths = []string{"/.well-known/agent-card.json", "/.well-known/agent.json"}

// A Call is what a request asks for. It has no Operation if that is not A2A.
type Call struct {
	Name      string // the JSON-RPC method as sent, or the operation of a REST route
	Operation string // the 1.0 name, if the call is a known one
	Version   string // the generation that the method or route belongs to
	TaskID    string
	ContextID string
	Message   Parts  // if one is sent
	Text      string // its summary
}

// An operation is one row of the specification's method table. Its route is a
// pattern for [path.Match].
type operation struct {
	name, name03, verb, route string
}

var operations = []operation{
	{"SendMessage", "message/send", http.MethodPost, "message:send"},
	{"SendStreamingMessage", "message/stream", http.MethodPost, "message:stream"},
	{"CancelTask", "tasks/cancel", http.MethodPost, "tasks/?*:cancel"},
	{"SubscribeToTask", "tasks/resubscribe", "", "tasks/?*:subscribe"},
	{"GetTaskPushNotificationConfig", "tasks/pushNotificationConfig/get", http.MethodGet, "tasks/?*/pushNotificationConfigs/?*"},
	{"DeleteTaskPushNotificationConfig", "tasks/pushNotificationConfig/delete", http.MethodDelete, "tasks/?*/pushNotificationConfigs/?*"},
	{"CreateTaskPushNotificationConfig", "tasks/pushNotificationConfig/set", http.MethodPost, "tasks/?*/pushNotificationConfigs"},
	{"ListTaskPushNotificationConfigs", "tasks/pushNotificationConfig/list", http.MethodGet, "tasks/?*/pushNotificationConfigs"},
	{"GetTask", "tasks/get", http.MethodGet, "tasks/?*"},
	{"ListTasks", "tasks/list", http.MethodGet, "tasks"},
	{OpExtendedCard, "agent/getAuthenticatedExtendedCard", http.MethodGet, "extendedAgentCard"},
	{OpExtendedCard, "agent/getAuthenticatedExtendedCard", http.MethodGet, "v1/card"},
}

// ReadCall reads a request from its method, escaped path and body.
func ReadCall(verb, escapedPath, body string) Call {
	for _, cardPath := range CardPaths {
		if strings.HasSuffix(escapedPath, cardPath) && (verb == http.MethodGet || verb == http.MethodHead) {
			return Call{Name: OpCard, Operation: OpCard}
		}
	}
	root := parse(body)
	method, params := root.Get("method").Str, root.Get("params")
	call := Call{Name: method}
	if method == "" {
		if call = restCall(verb, escapedPath); call.Operation != "" {
			params = root
		}
	}
	for _, op := range operations {
		switch method {
		case op.name:
			call.Operation, call.Version = op.name, V1
		case op.name03:
			call.Operation, call.Version = op.name, V03
		}
	}
	message := Member(params, "message", "request")
	if call.Operation != "" || call.Name == "" { // the method may lie beyond the end of the capture
		call.Message = readParts(message)
	}
	if call.Operation == "" {
		return call
	}
	call.Text = call.Message.summary()
	// Beside a taskId, an id is that of a push config.
	call.TaskID = cmp.Or(call.TaskID, whole(Member(message, "taskid")), whole(Member(params, "taskid", "id")))
	call.ContextID = cmp.Or(whole(Member(message, "contextid")), whole(Member(params, "contextid")))
	return call
}

// WithOutline completes a call that was cut short from a reading of its [Outline].
func (c Call) WithOutline(outline Call) Call {
	if outline.Operation == "" {
		return c
	}
	if outline.Message.outlined = true; !c.Message.IsZero() {
		outline.Message, outline.Text = c.Message, c.Message.summary()
	}
	return outline
}

// Sends reports whether the call of this name sends a message.
func Sends(name string) bool {
	return slices.ContainsFunc(operations, func(op operation) bool {
		return strings.HasPrefix(op.route, "message:") && (name == op.name || name == op.name03)
	})
}

// restCall matches the end of the path, as an agent may sit under any prefix.
func restCall(verb, escapedPath string) Call {
	segments := strings.Split(strings.ReplaceAll(escapedPath, "%3A", ":"), "/")
	for _, op := range operations {
		from := len(segments) - strings.Count(op.route, "/") - 1
		if from < 1 || op.verb != "" && op.verb != verb {
			continue
		}
		if matches, _ := path.Match(op.route, strings.Join(segments[from:], "/")); !matches { // the routes are well formed
			continue
		}
		call := Call{Name: op.name, Operation: op.name, Version: V1}
		if segments[from-1] == "v1" || segments[from] == "v1" {
			call.Version = V03
		}
		if action, hasID := strings.CutPrefix(op.route, "tasks/?*"); hasID {
			call.TaskID, _ = url.PathUnescape(strings.TrimSuffix(segments[from+1], action)) // "" if it is malformed
		}
		return call
	}
	return Call{}
}
