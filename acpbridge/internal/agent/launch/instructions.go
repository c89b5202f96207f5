package launch

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
)

const (
	maxInstructionBytes = 96 << 10
	maxInstructionFiles = 64
)

// imported matches Claude's and Gemini's way of including one file in another. Only
// Markdown is followed, since the bridge reads it with nobody's permission.
var imported = regexp.MustCompile(`(?m)(?:^|\s)@([\w./-]+\.md)\b`)

// instructions gathers the workspace's instruction files, and those that they
// import, for an agent that would load them only along with the workspace's hooks.
// A name may be a pattern. Nothing is read from the hidden paths.
func instructions(dir string, names, hidden []string) string {
	var queue []string
	for _, name := range names {
		matches, _ := fs.Glob(os.DirFS(dir), name)
		queue = append(queue, matches...)
	}
	var text strings.Builder
	seen := map[string]bool{} // by content, since CLAUDE.md is often a link to AGENTS.md
	for i := 0; i < len(queue) && i < maxInstructionFiles; i++ {
		name := queue[i]
		content := strings.TrimSpace(string(readMarkdown(dir, name, hidden)))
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

// readMarkdown follows a link only to another Markdown file.
func readMarkdown(dir, name string, hidden []string) []byte {
	target, err := filepath.EvalSymlinks(filepath.Join(dir, name))
	if err != nil || filepath.Ext(target) != ".md" || within(target, hidden) {
		return nil
	}
	if name, err = filepath.Rel(dir, target); err != nil {
		return nil
	}
	return readSmall(dir, name)
}

// readSmall returns the start of a regular file inside dir, or nothing.
func readSmall(dir, name string) []byte {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil
	}
	defer root.Close()
	// Opening a FIFO would otherwise wait for a writer.
	f, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	data, _ := io.ReadAll(io.LimitReader(f, maxInstructionBytes))
	return data
}
