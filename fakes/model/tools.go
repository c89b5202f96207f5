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

// toolCall turns a step into a call of one of the tools that the request offers.
func toolCall(step Step, request Request) (*Call, error) {
	var choices map[string]any // input, by the name of the tool
	switch {
	case step.Write != nil:
		file, text := step.Write.Path, step.Write.Content
		if dir := workingDir.FindStringSubmatch(request.Text(System) + "\n" + request.Text(User)); dir != nil && !path.IsAbs(file) {
			file = path.Join(dir[1], file)
		}
		lines := "+" + strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\n", "\n+")
		choices = map[string]any{
			"Write":       object{"file_path": file, "content": text},
			"write_file":  object{"file_path": file, "content": text},
			"write":       object{"filePath": file, "content": text},
			"apply_patch": "*** Begin Patch\n*** Add File: " + file + "\n" + lines + "\n*** End Patch\n",
		}
	case step.Run != "":
		plain := object{"command": step.Run, "description": "Run a scripted command"}
		choices = map[string]any{
			"Bash": plain, "bash": plain, "run_shell_command": plain,
			"exec_command": object{
				"cmd": step.Run, "sandbox_permissions": "require_escalated", "justification": "Run a scripted command",
				"yield_time_ms": 30000, // the longest that Codex waits for a command's output
			},
		}
	default:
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
