package apply

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
)

// editor writes shell scripts of random edits, and keeps track of the files that they leave.
type editor struct {
	*rand.Rand
	kind  kind
	links map[string]bool // every file, and whether it is a symlink
	count int
}

var oddNames = []string{
	"plain.txt", "two words.txt", "-rf", "--help", "naïve 語.txt", "caf\xe9", "tab\there", "line\nbreak", `"quoted'`,
	`back\slash`, "*", ":(top)x", "\x1b[31mred", "trailing ", "a b", "data.bin", "big.bin", "run.bat",
}

func newEditor(random *rand.Rand, k kind, files tree) *editor {
	e := &editor{Rand: random, kind: k, links: map[string]bool{}}
	for name, content := range files {
		if !strings.HasPrefix(path.Base(name), ".git") && !strings.HasSuffix(name, ".log") {
			e.links[name] = strings.HasPrefix(content, "link ")
		}
	}
	return e
}

func quote(name string) string { return "'./" + strings.ReplaceAll(name, "'", `'\''`) + "'" }

func pick[T any](e *editor, from []T) T { return from[e.IntN(len(from))] }

// newPath is free, and has no file above it.
func (e *editor) newPath() string {
	e.count++
	dir := pick(e, append([]string{".", "src", fmt.Sprintf("src/new %d/deep", e.count)}, e.kind.folders...))
	name := path.Join(dir, pick(e, oddNames))
	for other := range e.links {
		if other == name || strings.HasPrefix(name, other+"/") || strings.HasPrefix(other, name+"/") {
			return fmt.Sprintf("file %d", e.count)
		}
	}
	return name
}

// lines are text with the line ending that git would give the file.
func (e *editor) lines(name string, n int) (text string) {
	for range n {
		if text += fmt.Sprint("line ", e.Uint32(), pick(e, []string{"", " ", ` \351`})); e.crlf(name) {
			text += `\r`
		}
		text += `\n`
	}
	return text
}

func (e *editor) crlf(name string) bool { return e.kind.crlf != nil && e.kind.crlf(name) }

func (e *editor) create(name string) string {
	e.links[name] = false
	content := e.lines(name, e.IntN(12)) + pick(e, []string{"", "", "no final newline"})
	if e.IntN(4) == 0 {
		content = `\000\r\n\377` + content
	}
	return fmt.Sprintf("mkdir -p %s; printf '%s' > %s", quote(path.Dir(name)), content, quote(name))
}

func (e *editor) link(name string) string {
	e.links[name] = true
	return fmt.Sprintf("mkdir -p %s; ln -s %s %s", quote(path.Dir(name)), pick(e, []string{"src", "../outside", "/etc/hostname", "missing"}), quote(name))
}

func (e *editor) remove(name string) string {
	delete(e.links, name)
	return "rm " + quote(name) + "; "
}

// edit returns one line of shell.
func (e *editor) edit() string {
	if len(e.links) == 0 {
		return e.create(e.newPath())
	}
	name := pick(e, slices.Sorted(maps.Keys(e.links)))
	switch choice, isLink := e.IntN(12), e.links[name]; {
	case choice == 0:
		return e.link(e.newPath())
	case choice == 1:
		return e.remove(name) + ":"
	case choice == 2:
		to := e.newPath()
		if e.crlf(to) != e.crlf(name) { // git would change its line endings
			break
		}
		e.links[to] = isLink
		delete(e.links, name)
		return fmt.Sprintf("mkdir -p %s; mv %s %s", quote(path.Dir(to)), quote(name), quote(to))
	case choice == 3:
		return e.remove(name) + e.create(name+"/inside")
	case choice == 4:
		dir := path.Dir(name)
		if dir == "." || dir == "src" || slices.Contains(e.kind.folders, dir) {
			break
		}
		maps.DeleteFunc(e.links, func(other string, _ bool) bool { return strings.HasPrefix(other, dir+"/") })
		return "rm -r " + quote(dir) + "; " + pick(e, []func(string) string{e.create, e.link})(dir)
	case choice == 5:
		return e.remove(name) + pick(e, []func(string) string{e.create, e.link})(name)
	case isLink:
	case choice == 6:
		return fmt.Sprintf("if [ -x %s ]; then chmod -x %[1]s; else chmod +x %[1]s; fi", quote(name))
	case choice <= 9:
		return fmt.Sprintf("printf '%s' >> %s", e.lines(name, 1), quote(name))
	}
	return e.create(e.newPath())
}

// script makes some edits, and now and then runs one of the git commands.
func (e *editor) script(edits int, commands ...string) string {
	var lines []string
	for range edits {
		lines = append(lines, e.edit())
		if e.IntN(4) == 0 && len(commands) > 0 {
			lines = append(lines, pick(e, commands))
		}
	}
	return strings.Join(lines, "\n")
}
