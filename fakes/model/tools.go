package model

import (
	"encoding/json"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
)

// workingDir matches where Claude Code, opencode and Codex state their directory.
// Gemini CLI takes relative paths.
var workingDir = regexp.MustCompile(`(?:[Ww]orking directory: |<cwd>)(/[^\n<]*)`)

// inputs gives the input that does a step for each tool that can, by the tool's name.
func inputs(step Step, request Request) object {
	resolve := func(file string) string {
		if dir := workingDir.FindStringSubmatch(request.Text(System) + "\n" + request.Text(User)); dir != nil && !path.IsAbs(file) {
			return path.Join(dir[1], file)
		}
		return file
	}
	switch {
	case step.Read != "":
		file := resolve(step.Read)
		return object{
			"Read": object{"file_path": file}, "read_file": object{"file_path": file}, "read": object{"filePath": file},
			"exec_command": execCommand("cat " + quote(file)),
		}
	case step.Search != "":
		return object{
			"Bash":        object{"command": "grep -rnE -e " + quote(step.Search) + " ."},
			"grep_search": object{"pattern": step.Search}, "grep": object{"pattern": step.Search},
			"exec_command": execCommand("rg -n -e " + quote(step.Search) + " ."),
		}
	case step.Write != nil:
		file, text := resolve(step.Write.Path), step.Write.Content
		return object{
			"Write":       object{"file_path": file, "content": text},
			"write_file":  object{"file_path": file, "content": text},
			"write":       object{"filePath": file, "content": text},
			"apply_patch": "*** Begin Patch\n*** Add File: " + file + "\n" + marked("+", text) + "*** End Patch\n",
		}
	case step.Edit != nil:
		file, before, after := resolve(step.Edit.Path), step.Edit.Old, step.Edit.New
		return object{
			"Edit":        object{"file_path": file, "old_string": before, "new_string": after},
			"replace":     object{"file_path": file, "old_string": before, "new_string": after, "instruction": "Make a scripted edit"},
			"edit":        object{"filePath": file, "oldString": before, "newString": after},
			"apply_patch": "*** Begin Patch\n*** Update File: " + file + "\n@@\n" + marked("-", before) + marked("+", after) + "*** End Patch\n",
		}
	case step.Run != "", step.Shell != "":
		const purpose = "Run a scripted command"
		plain, codex := object{"command": step.Run + step.Shell, "description": purpose}, execCommand(step.Run+step.Shell)
		if step.Run != "" {
			codex["sandbox_permissions"], codex["justification"] = "require_escalated", purpose
		}
		return object{"Bash": plain, "bash": plain, "run_shell_command": plain, "exec_command": codex}
	}
	return nil
}

// execCommand has Codex wait for the output as long as it can.
func execCommand(command string) object { return object{"cmd": command, "yield_time_ms": 30000} }

func quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

// marked puts a patch's mark before each line.
func marked(mark, text string) string {
	return mark + strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\n", "\n"+mark) + "\n"
}

// toolCall turns a step into a call of one of the tools that the request offers.
func toolCall(step Step, request Request) (*Call, error) {
	choices := inputs(step, request)
	if choices == nil {
		return step.Call, nil
	}
	for _, tool := range request.Tools {
		if input, ok := choices[tool]; ok {
			return &Call{Tool: tool, Input: encode(input)}, nil
		}
	}
	// Codex's newer models reach its tools through one that runs JavaScript.
	for _, tool := range []string{"apply_patch", "exec_command"} {
		if input, ok := choices[tool]; ok && slices.Contains(request.Tools, "exec") {
			code := fmt.Sprintf("// @exec: {\"yield_time_ms\": 600000}\ntext(await tools.%s(%s));", tool, encode(input))
			return &Call{Tool: "exec", Input: encode(code)}, nil
		}
	}
	return nil, fmt.Errorf("none of the tools %v is known to do this step; name one with call", request.Tools)
}

// encode is for strings and objects of them, and cannot fail.
func encode(v any) json.RawMessage {
	data, _ := json.Marshal(v)
	return data
}
