package policy

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	acp "github.com/coder/acp-go-sdk"
)

// Source is the way by which a request came: an ACP method, or the proxy.
type Source string

// The sources of a request.
const (
	FromPermission Source = "permission"
	FromTerminal   Source = "terminal"
	FromFile       Source = "fs"
	FromNetwork    Source = "network"
)

// Request is something that the agent wants to do. All of its text is the
// agent's own.
type Request struct {
	Source     Source
	ToolCallID string
	Kind       acp.ToolKind
	Title      string
	// Paths is every path that the agent named, in any message about this call.
	Paths []string
	// Command is a shell command, to be run in Cwd with Env (NAME=value) added.
	Command string
	Cwd     string
	Env     []string
	// MCP says that it calls a tool of one of the operator's MCP servers.
	MCP bool
	// Diffs and Input are for the operator to read.
	Diffs []Diff
	Input json.RawMessage

	options    []acp.PermissionOption
	tool       string       // the tool's name, or else its first title
	announced  acp.ToolKind // the kind by which it was first known to touch files or modes
	mode       string       // the destination of a switch_mode, if the input names it
	incomplete bool         // some message about the call was not kept
	size       int          // of what was kept
}

// Diff is a change to one file.
type Diff struct{ Path, Old, New string }

// Terminal describes a terminal/create. With no arguments the command is read
// as a line of shell.
func Terminal(params acp.CreateTerminalRequest) Request {
	r := Request{Source: FromTerminal, Kind: acp.ToolKindExecute, Command: params.Command}
	if len(params.Args) > 0 {
		r.Command = joinWords(append([]string{params.Command}, params.Args...))
	}
	r.Title = r.Command
	if params.Cwd != nil {
		r.Cwd = *params.Cwd
	}
	for _, variable := range params.Env {
		r.Env = append(r.Env, variable.Name+"="+variable.Value)
	}
	return r
}

// Connection describes a connection to a host:port that ACP_NETWORK lacks, with the verdict on it.
func Connection(hostPort string) (Request, Verdict) {
	return Request{Source: FromNetwork, Kind: acp.ToolKindFetch, Title: "Connect to " + hostPort},
		Verdict{Askable: true, Reason: "the sandbox has no way to that host; ACP_NETWORK=" + hostPort + " would allow it"}
}

// WriteFile describes an fs/write_text_file.
func WriteFile(params acp.WriteTextFileRequest) Request {
	return Request{
		Source: FromFile, Kind: acp.ToolKindEdit, Title: "Write " + params.Path,
		Paths: []string{params.Path}, Diffs: []Diff{{Path: params.Path, New: params.Content}},
	}
}

// merge adds a message about the call. In ACP a later list replaces an earlier
// one, but here paths only add up: Codex names the destination of a move in the
// diff of its tool_call, and leaves it out when it asks.
func (r *Request) merge(call acp.ToolCallUpdate) {
	kind := value(call.Kind)
	r.Kind = cmp.Or(kind, r.Kind)
	switch kind {
	case acp.ToolKindRead, acp.ToolKindSearch, acp.ToolKindEdit, acp.ToolKindDelete, acp.ToolKindMove, acp.ToolKindSwitchMode:
		if atMostReads(r.announced) {
			r.announced = kind
		}
	}
	r.Title = cmp.Or(value(call.Title), r.Title)
	r.tool = cmp.Or(value(call.Name), r.tool, r.Title)
	for _, location := range value(call.Locations) {
		r.Paths = append(r.Paths, location.Path)
	}
	if diffs := diffsOf(call); diffs != nil {
		r.Diffs = diffs
		for _, diff := range diffs {
			r.Paths = append(r.Paths, diff.Path)
		}
	}
	r.mergeInput(value(call.RawInput))
}

func atMostReads(kind acp.ToolKind) bool {
	return kind == "" || kind == acp.ToolKindRead || kind == acp.ToolKindSearch
}

func diffsOf(call acp.ToolCallUpdate) (diffs []Diff) {
	for _, content := range value(call.Content) {
		if d := content.Diff; d != nil {
			diffs = append(diffs, Diff{Path: d.Path, Old: value(acp.PatchFromPtr(d.OldText)), New: d.NewText})
		}
	}
	return diffs
}

// mergeInput reads rawInput, whose shape is each tool's own. The model may add keys
// that the tool ignores, so where two keys say the same kind of thing, both count.
func (r *Request) mergeInput(raw json.RawMessage) {
	var input map[string]any
	if len(raw) == 0 || json.Unmarshal(raw, &input) == nil && len(input) == 0 {
		return
	}
	r.Input = raw
	var commands, folders []string
	for _, key := range slices.Sorted(maps.Keys(input)) {
		text, _ := input[key].(string)
		switch normalKey(key) {
		case "command", "cmd":
			commands = append(commands, cmp.Or(text, joinWords(stringsIn(input[key]))))
		case "cwd", "workdir":
			folders = append(folders, text)
		case "env":
			variables, _ := input[key].(map[string]any)
			for _, name := range slices.Sorted(maps.Keys(variables)) {
				value, _ := variables[name].(string)
				r.Env = append(r.Env, name+"="+value)
			}
		case "mode", "modeid":
			r.mode = text
		case "pattern": // to any other tool, a regular expression
			if strings.EqualFold(r.tool, "glob") {
				r.Paths = append(r.Paths, text)
			}
		}
	}
	if commands = distinct(commands); len(commands) > 0 {
		r.Command = strings.Join(commands, "\n")
	}
	if folders = distinct(folders); len(folders) > 0 {
		r.Cwd, r.Paths = folders[0], append(r.Paths, folders[1:]...)
	}
	r.Paths = appendPaths(r.Paths, input)
}

// appendPaths finds, at any depth, the values whose keys say that they are paths.
func appendPaths(paths []string, value any) []string {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			paths = appendPaths(paths, item)
		}
	case map[string]any:
		for key, item := range value {
			if isPathKey(normalKey(key)) {
				paths = append(paths, stringsIn(item)...)
			}
			paths = appendPaths(paths, item)
		}
	}
	return paths
}

func isPathKey(key string) bool {
	switch key {
	case "file", "files", "filename", "dir", "parentdir", "directory", "directories", "source", "destination", "grantroot":
		return true
	}
	return strings.HasSuffix(key, "path") || strings.HasSuffix(key, "paths")
}

// normalKey makes file_path, filePath and filepath one key.
func normalKey(key string) string {
	return strings.ToLower(strings.ReplaceAll(key, "_", ""))
}

// stringsIn returns a string, or the strings of a list.
func stringsIn(value any) []string {
	list, ok := value.([]any)
	if !ok {
		list = []any{value}
	}
	var texts []string
	for _, item := range list {
		if text, ok := item.(string); ok {
			texts = append(texts, text)
		}
	}
	return texts
}

// sizeOf is about the memory that merging a message can add.
func sizeOf(call acp.ToolCallUpdate) int {
	const overhead = 64
	size := len(value(call.Name)) + len(value(call.Title)) + 2*len(value(call.RawInput))
	for _, location := range value(call.Locations) {
		size += overhead + len(location.Path)
	}
	for _, diff := range diffsOf(call) {
		size += overhead + len(diff.Path) + len(diff.Old) + len(diff.New)
	}
	return size
}
