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
	"strings"

	"github.com/tidwall/gjson"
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

// A Call is what a request asks for. It is the zero Call if that is not A2A.
type Call struct {
	Name      string // the JSON-RPC method as sent, or the operation of a REST route
	Operation string // the 1.0 name, if the call is a known one
	Version   string // the generation that the method or route belongs to
	TaskID    string
	ContextID string
	Text      string // of the message, if one is sent
}

// An operation is one row of the specification's method table. In a route, *
// is the task's id and + another.
type operation struct {
	name, name03, verb, route string
}

var operations = []operation{
	{"SendMessage", "message/send", http.MethodPost, "message:send"},
	{"SendStreamingMessage", "message/stream", http.MethodPost, "message:stream"},
	{"CancelTask", "tasks/cancel", http.MethodPost, "tasks/*:cancel"},
	{"SubscribeToTask", "tasks/resubscribe", "", "tasks/*:subscribe"},
	{"GetTaskPushNotificationConfig", "tasks/pushNotificationConfig/get", http.MethodGet, "tasks/*/pushNotificationConfigs/+"},
	{"DeleteTaskPushNotificationConfig", "tasks/pushNotificationConfig/delete", http.MethodDelete, "tasks/*/pushNotificationConfigs/+"},
	{"CreateTaskPushNotificationConfig", "tasks/pushNotificationConfig/set", http.MethodPost, "tasks/*/pushNotificationConfigs"},
	{"ListTaskPushNotificationConfigs", "tasks/pushNotificationConfig/list", http.MethodGet, "tasks/*/pushNotificationConfigs"},
	{"GetTask", "tasks/get", http.MethodGet, "tasks/*"},
	{"ListTasks", "tasks/list", http.MethodGet, "tasks"},
	{OpExtendedCard, "agent/getAuthenticatedExtendedCard", http.MethodGet, "extendedAgentCard"},
	{OpExtendedCard, "agent/getAuthenticatedExtendedCard", http.MethodGet, "v1/card"},
}

// ReadCall reads a request from its method, escaped path and body.
func ReadCall(verb, path, body string) Call {
	for _, cardPath := range CardPaths {
		if strings.HasSuffix(path, cardPath) && (verb == http.MethodGet || verb == http.MethodHead) {
			return Call{Name: OpCard, Operation: OpCard}
		}
	}
	var method string
	var params gjson.Result
	root := gjson.Parse(body)
	each(root, func(key string, value gjson.Result) {
		switch key {
		case "method":
			method = value.Str
		case "params":
			params = value
		}
	})
	call := Call{Name: method}
	if method == "" {
		call, params = restCall(verb, path), root
	}
	for _, op := range operations {
		switch method {
		case op.name:
			call.Operation, call.Version = op.name, V1
		case op.name03:
			call.Operation, call.Version = op.name, V03
		}
	}
	if call.Operation != "" {
		call.readParams(params)
	}
	return call
}

func (c *Call) readParams(params gjson.Result) {
	var named string
	each(params, func(key string, value gjson.Result) {
		switch key {
		case "message", "request":
			message := readObject(value)
			c.TaskID, c.ContextID, c.Text = message.taskID, message.contextID, summarise(message.parts)
		case "taskId":
			named = whole(value)
		case "id": // beside a taskId, it is that of a push config
			named = cmp.Or(named, whole(value))
		case "contextId":
			c.ContextID = whole(value)
		}
	})
	c.TaskID = cmp.Or(c.TaskID, named)
}

// restCall matches the end of the path, as an agent may sit under any prefix.
func restCall(verb, path string) Call {
	segments := strings.Split(path, "/")
	for _, op := range operations {
		route := strings.Split(op.route, "/")
		from := len(segments) - len(route)
		if from < 1 || op.verb != "" && op.verb != verb {
			continue
		}
		if taskID, ok := matchRoute(route, segments[from:]); ok {
			call := Call{Name: op.name, Operation: op.name, Version: V1, TaskID: taskID}
			if segments[from-1] == "v1" || route[0] == "v1" {
				call.Version = V03
			}
			return call
		}
	}
	return Call{}
}

func matchRoute(route, segments []string) (taskID string, ok bool) {
	for i, want := range route {
		got, err := url.PathUnescape(segments[i])
		if err != nil || got == "" {
			return "", false
		}
		if action, isID := strings.CutPrefix(want, "*"); isID {
			if taskID, ok = strings.CutSuffix(got, action); !ok {
				return "", false
			}
		} else if want != "+" && want != got {
			return "", false
		}
	}
	return taskID, true
}
