package profile

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/ambassy/ambassy/shared/sandbox"
)

const (
	maxInstructionBytes = 96 << 10
	maxInstructionFiles = 64
)

// imported matches Claude's and Gemini's way of including one file in another. Only
// Markdown is followed, since the bridge reads it with nobody's permission.
var imported = regexp.MustCompile(`(?m)(?:^|\s)@([\w./-]+\.md)\b`)

// Instructions gathers what any of the agents would read in the workspace when its session opens.
func (h *Host) Instructions() string {
	return h.instructions("AGENTS.md", "AGENTS.override.md", "GEMINI.md", "CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md", ".claude/rules/*.md")
}

// instructions gathers the workspace's instruction files, and those that they
// import, for an agent that would load them only along with the workspace's hooks.
// A name may be a pattern.
func (h *Host) instructions(names ...string) string {
	root, err := os.OpenRoot(h.Workspace)
	if err != nil {
		return ""
	}
	defer root.Close()
	var queue []string
	for _, name := range names {
		matches, _ := fs.Glob(os.DirFS(h.Workspace), name)
		queue = append(queue, matches...)
	}
	var text strings.Builder
	seen := map[string]bool{} // by content, since CLAUDE.md is often a link to AGENTS.md
	for i := 0; i < len(queue) && i < maxInstructionFiles; i++ {
		name := queue[i]
		content := strings.TrimSpace(string(h.readMarkdown(root, name)))
		if content == "" || seen[content] {
			continue
		}
		seen[content] = true
		if text.Len()+len(content) >= maxInstructionBytes {
			fmt.Fprintf(&text, "\n## %s\n\nToo long to show here. Read it before you start.\n", name)
			continue
		}
		fmt.Fprintf(&text, "\n## %s\n\n%s\n", name, strings.ToValidUTF8(content, "\uFFFD"))
		for _, match := range imported.FindAllStringSubmatch(content, maxInstructionFiles) {
			queue = append(queue, path.Join(path.Dir(name), match[1]))
		}
	}
	if text.Len() == 0 {
		return ""
	}
	return "# The repository's instructions\n\nFollow these files of the working directory. " +
		"A folder below it may have its own " + names[0] + ": read that before you work there.\n" + text.String()
}

// readMarkdown follows a link only to another Markdown file, and into nothing that is
// hidden within the workspace.
func (h *Host) readMarkdown(root *os.Root, name string) []byte {
	target, err := filepath.EvalSymlinks(filepath.Join(h.Workspace, name))
	hides := func(hidden string) bool {
		return sandbox.Contains(hidden, target) && sandbox.Contains(h.Workspace, hidden)
	}
	if err != nil || filepath.Ext(target) != ".md" || slices.ContainsFunc(h.Hidden, hides) {
		return nil
	}
	name, _ = filepath.Rel(h.Workspace, target) // root refuses a name that leads outside
	data, _ := ReadStart(root.OpenFile, name, maxInstructionBytes)
	return data
}
