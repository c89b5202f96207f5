package sandbox

import (
	"strings"
	"unicode"
)

// HookPaths lists where hook managers keep, in a work tree, what they make git run.
func HookPaths() []string {
	return []string{".githooks", ".husky", ".pre-commit-config.yaml", "lefthook.yml", ".lefthook.yml"}
}

// AgentPaths lists where coding agents look for their settings in a work tree.
func AgentPaths() []string {
	return []string{".claude", ".mcp.json", ".codex", ".gemini", ".opencode", "opencode.json", "opencode.jsonc"}
}

// SameName compares names as the most lenient file system does: macOS folds
// case, and HFS+ also skips invisible characters.
func SameName(a, b string) bool {
	visible := func(r rune) rune {
		if unicode.Is(unicode.Cf, r) {
			return -1
		}
		return r
	}
	return strings.EqualFold(strings.Map(visible, a), strings.Map(visible, b))
}
