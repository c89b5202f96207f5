package translate

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strconv"
	"strings"

	acp "github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/shared/safetext"
)

// geminiTrailer ends what Gemini, started with --debug, shows of a command that ran to its end.
// It names no code for 0.
var geminiTrailer = regexp.MustCompile(`(?:\nExit Code: (\d{1,9}))?(\nSignal: \w+)?(?:\nBackground PIDs: [\d, ]+)?\nProcess Group PGID: \d+$`)

// exitCode returns the exit code that an update of a tool call reports, or nil.
// ACP has no member for it, so each adapter has a place of its own.
func exitCode(kind acp.ToolKind, change *acp.SessionToolCallUpdate) *int {
	var terminal struct { // Claude and Codex
		Code *int `json:"exit_code"`
	}
	var output struct {
		Code     *int `json:"exit_code"` // Codex, for a command that it shows as a read or a search
		Metadata struct {
			Exit *int `json:"exit"` // opencode
		} `json:"metadata"`
	}
	if valueOf(change.Meta).Get("terminal_exit", &terminal) == nil {
		return terminal.Code
	}
	if json.Unmarshal(valueOf(change.RawOutput), &output) == nil {
		return cmp.Or(output.Code, output.Metadata.Exit)
	}
	if kind != acp.ToolKindExecute {
		return nil
	}

	match := geminiTrailer.FindStringSubmatch(safetext.Tail(firstText(change), 4<<10))
	if match == nil || match[1] == "" && match[2] != "" {
		return nil
	}
	code, _ := strconv.Atoi(match[1])
	return &code
}

// printed returns the output of a command that an update carries for a terminal of the adapter's own.
func printed(change *acp.SessionToolCallUpdate) string {
	var terminal struct {
		Data string `json:"data"`
	}
	if meta := valueOf(change.Meta); meta.Get("terminal_output", &terminal) != nil {
		_ = meta.Get("terminal_output_delta", &terminal) // Codex
	}
	return terminal.Data
}

// errorText returns what an update says of why a call failed: its content, or else its raw output.
func errorText(change *acp.SessionToolCallUpdate) string {
	if text := strings.TrimSpace(firstText(change)); text != "" {
		return strings.TrimSuffix(strings.TrimPrefix(text, "```\n"), "\n```") // Claude's fence
	}
	var output any
	_ = json.Unmarshal(valueOf(change.RawOutput), &output)
	return textIn(output)
}

// textIn looks where the tools of agents and of MCP servers put an error.
func textIn(output any) string {
	switch output := output.(type) {
	case string:
		return strings.TrimSpace(output)
	case []any:
		if len(output) > 0 {
			return textIn(output[0])
		}
	case map[string]any:
		for _, key := range []string{"error", "message", "stderr", "output", "formatted_output", "result", "content", "text"} {
			if text := textIn(output[key]); text != "" {
				return text
			}
		}
	}
	return ""
}

func firstText(change *acp.SessionToolCallUpdate) string {
	for _, c := range valueOf(change.Content) {
		if c.Content != nil && c.Content.Content.Text != nil && c.Content.Content.Text.Text != "" {
			return c.Content.Content.Text.Text
		}
	}
	return ""
}

// TerminalExited notes how a command of terminal/create ended, for the tool call that shows that terminal.
func (t *Task) TerminalExited(id acp.TerminalId, code int) {
	if _, known := t.exits[id]; !known && t.spend(eventCost) {
		t.exits[id] = code
	}
}

func valueOf[T any](patch acp.Patch[T]) T {
	value, _ := patch.Value()
	return value
}
