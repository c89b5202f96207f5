package acpagent

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// Say sends a chunk of the answer.
func Say(text string) Step { return Step{spec{Do: "say", Text: text}} }

// SayIn sends a chunk of the message with this id.
func SayIn(messageID, text string) Step { return Step{spec{Do: "say", ID: messageID, Text: text}} }

// SayResult says {{result}} on a line of its own. For a call to the client that
// is the JSON of its result, or "error" and the JSON of its error. It shows a
// test what happened where the agent cannot write its record.
func SayResult() Step { return Say("{{result}}\n") }

// Think sends a chunk of thought.
func Think(text string) Step { return Step{spec{Do: "think", Text: text}} }

// Flood sends count chunks of the answer as fast as they are read: "0\n", "1\n"
// and so on. The record has one entry for all of them.
func Flood(count int) Step { return Step{spec{Do: "flood", Count: count}} }

// Update sends any session/update. The value is the "update" member.
func Update(update any) Step { return Step{spec{Do: "update", Params: rawJSON(update)}} }

// Notify sends any notification. The session's id is added to params that lack one.
func Notify(method string, params any) Step {
	return Step{spec{Do: "notify", Method: method, Params: rawJSON(params)}}
}

// Request sends any request, as [Notify] would, and waits for the {{result}}.
func Request(method string, params any) Step {
	return Step{spec{Do: "request", Method: method, Params: rawJSON(params)}}
}

// SwitchMode changes the mode on the agent's own accord, and tells the client.
func SwitchMode(mode string) Step { return Step{spec{Do: "mode", ID: mode}} }

// PlanEntry is a line of a plan. Its status is "pending" unless set.
type PlanEntry struct{ Content, Status string }

// Plan sends the whole plan.
func Plan(entries ...PlanEntry) Step {
	list := []object{}
	for _, entry := range entries {
		list = append(list, object{"content": entry.Content, "priority": "medium", "status": cmp.Or(entry.Status, "pending")})
	}
	return Update(object{"sessionUpdate": "plan", "entries": list})
}

// Tokens is the usage of one turn. Total is the sum of the rest unless set.
type Tokens struct {
	Input       int64 `json:"inputTokens"`
	Output      int64 `json:"outputTokens"`
	CachedRead  int64 `json:"cachedReadTokens,omitempty"`
	CachedWrite int64 `json:"cachedWriteTokens,omitempty"`
	Thought     int64 `json:"thoughtTokens,omitempty"`
	Total       int64 `json:"totalTokens"`
}

// Usage sets the usage that the prompt's response will carry.
func Usage(t Tokens) Step {
	t.Total = cmp.Or(t.Total, t.Input+t.Output+t.CachedRead+t.CachedWrite+t.Thought)
	return Step{spec{Do: "usage", Params: mustJSON(t)}}
}

// UsageUpdate reports how full the context is and, unless zero, the cost so far.
func UsageUpdate(used, size int64, costUSD float64) Step {
	update := object{"sessionUpdate": "usage_update", "used": used, "size": size}
	if costUSD != 0 {
		update["cost"] = object{"amount": costUSD, "currency": "USD"}
	}
	return Update(update)
}

// Tool describes a tool call. Fields that are not set are left off the wire.
type Tool struct {
	ID, Title string
	// Kind is "read", "edit", "execute" and so on.
	Kind   string
	Status string
	// Paths are the locations.
	Paths []string
	// Input is the rawInput, and Content the list of content, diffs included.
	Input, Content any
}

// EditTool is a call that writes a file, in the shape that Claude gives it.
func EditTool(id, path, text string) Tool {
	full := absolute(path)
	return Tool{
		ID: id, Title: "Write " + path, Kind: "edit", Paths: []string{path},
		Input:   object{"file_path": full, "content": text},
		Content: []object{{"type": "diff", "path": full, "oldText": nil, "newText": text}},
	}
}

// ShellTool is a call that runs a command line. Like real ones, it has no locations.
func ShellTool(id, line string) Tool {
	return Tool{ID: id, Title: line, Kind: "execute", Input: object{"command": line}}
}

// fields gives the tool call as a session/update of this kind, or bare for "".
func (t Tool) fields(update string) object {
	fields := object{"toolCallId": t.ID}
	for key, value := range map[string]string{"sessionUpdate": update, "title": t.Title, "kind": t.Kind, "status": t.Status} {
		if value != "" {
			fields[key] = value
		}
	}
	for key, value := range (object{"rawInput": t.Input, "content": t.Content}) {
		if value != nil {
			fields[key] = rawJSON(value)
		}
	}
	var locations []object
	for _, path := range t.Paths {
		locations = append(locations, object{"path": absolute(path)})
	}
	if locations != nil {
		fields["locations"] = locations
	}
	return fields
}

// absolute does not clean the path: a test may want its ".." on the wire.
func absolute(path string) string {
	if strings.HasPrefix(path, "/") || strings.HasPrefix(path, "{{") {
		return path
	}
	return "{{cwd}}/" + path
}

// ToolCall announces a tool call, which is "pending" unless it has a status.
func ToolCall(tool Tool) Step {
	tool.Status, tool.Title = cmp.Or(tool.Status, "pending"), cmp.Or(tool.Title, tool.ID)
	return Update(tool.fields("tool_call"))
}

// ToolUpdate changes the fields of a tool call that are set.
func ToolUpdate(tool Tool) Step { return Update(tool.fields("tool_call_update")) }

// ToolStatus changes a tool call's status: "in_progress", "completed" or "failed".
func ToolStatus(id, status string) Step { return ToolUpdate(Tool{ID: id, Status: status}) }

// Option is a choice in a permission request.
type Option struct {
	ID   string `json:"optionId"`
	Name string `json:"name"`
	// Kind is "allow_once", "allow_always", "reject_once" or "reject_always".
	Kind string `json:"kind"`
}

// The lasting choice comes first, to catch a client that takes the first "allow".
var usualOptions = []Option{
	{ID: "allow-always", Name: "Always", Kind: "allow_always"},
	{ID: "allow-once", Name: "Yes", Kind: "allow_once"},
	{ID: "reject", Name: "No", Kind: "reject_once"},
}

// Permission asks whether a tool call may go ahead; branch with [Step.Then] and
// [Step.Else]. The {{answer}} is the chosen option's id, or "cancelled". Without
// options, "allow-always", "allow-once" and "reject" are offered.
//
// Outside the mode that asks, the agent approves itself and sends nothing, as
// real ones do. The {{answer}} is then "unasked".
func Permission(tool Tool, options ...Option) Step {
	params := object{"toolCall": tool.fields("")}
	if len(options) > 0 {
		params["options"] = options
	}
	return Step{spec{Do: "permission", Params: mustJSON(params)}}
}

// UseTool is a tool call from start to end: it is announced and asked about,
// then the work runs and it completes, or it is refused and fails.
func UseTool(tool Tool, work ...Step) Step {
	return Steps(ToolCall(tool), Permission(tool).
		Then(ToolStatus(tool.ID, "in_progress"), Steps(work...), ToolStatus(tool.ID, "completed")).
		Else(ToolStatus(tool.ID, "failed")))
}

// Ask puts a question as a form with one required field, "answer": one of the
// choices, or free text if there are none. Unless it is given branches, it then
// says the {{answer}}, which is "decline" or "cancel" where none was given.
func Ask(question string, choices ...string) Step {
	field := object{"type": "string", "title": "Answer"}
	var oneOf []object
	for _, choice := range choices {
		oneOf = append(oneOf, object{"const": choice, "title": choice})
	}
	if oneOf != nil {
		field["oneOf"] = oneOf
	}
	return AskForm(question, object{"type": "object", "properties": object{"answer": field}, "required": []string{"answer"}})
}

// AskForm is like [Ask] with any schema. Unless the reply is one string, the
// {{answer}} is the JSON of the filled form.
func AskForm(question string, schema any) Step {
	return Step{spec{Do: "ask", Text: question, Params: rawJSON(schema)}}
}

// ReadFile calls fs/read_text_file.
func ReadFile(path string) Step { return Request("fs/read_text_file", object{"path": absolute(path)}) }

// ReadLines calls fs/read_text_file for limit lines, from line on.
func ReadLines(path string, line, limit int) Step {
	return Request("fs/read_text_file", object{"path": absolute(path), "line": line, "limit": limit})
}

// WriteFile calls fs/write_text_file.
func WriteFile(path, text string) Step {
	return Request("fs/write_text_file", object{"path": absolute(path), "content": text})
}

// Terminal describes a terminal to create.
type Terminal struct {
	Command         string
	Args            []string
	Env             map[string]string
	Cwd             string
	OutputByteLimit int
}

// CreateTerminal calls terminal/create. The other terminal steps use the id that it gets.
func CreateTerminal(t Terminal) Step {
	env := []object{}
	for _, name := range slices.Sorted(maps.Keys(t.Env)) {
		env = append(env, object{"name": name, "value": t.Env[name]})
	}
	params := object{"command": t.Command, "args": append([]string{}, t.Args...), "env": env}
	if t.Cwd != "" {
		params["cwd"] = absolute(t.Cwd)
	}
	if t.OutputByteLimit != 0 {
		params["outputByteLimit"] = t.OutputByteLimit
	}
	return Request("terminal/create", params)
}

// ShellTerminal creates a terminal for a line of sh.
func ShellTerminal(line string) Step {
	return CreateTerminal(Terminal{Command: "sh", Args: []string{"-c", line}})
}

func onTerminal(method string) Step { return Request(method, object{"terminalId": "{{terminal}}"}) }

// TerminalOutput calls terminal/output.
func TerminalOutput() Step { return onTerminal("terminal/output") }

// AwaitOutput calls terminal/output until the output holds text. It fails if
// the call does, or if the command ends first.
func AwaitOutput(text string) Step { return Step{spec{Do: "awaitOutput", Text: text}} }

// WaitForTerminal calls terminal/wait_for_exit.
func WaitForTerminal() Step { return onTerminal("terminal/wait_for_exit") }

// KillTerminal calls terminal/kill.
func KillTerminal() Step { return onTerminal("terminal/kill") }

// ReleaseTerminal calls terminal/release.
func ReleaseTerminal() Step { return onTerminal("terminal/release") }
