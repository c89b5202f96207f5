package policy

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"mvdan.cc/sh/v3/syntax"
)

const (
	// maxScriptBytes bounds the parser's work, and the depth of its recursion.
	maxScriptBytes = 64 << 10
	maxWrappers    = 3
)

var (
	shells    = []string{"sh", "bash", "dash", "zsh"}
	shellDirs = []string{"", "/bin/", "/usr/bin/", "/usr/local/bin/", "/opt/homebrew/bin/"}
	// cosmeticVariables change how output looks. Others, such as PATH, GOFLAGS or
	// GIT_PAGER, change what runs.
	cosmeticVariables = []string{"CI", "CLICOLOR", "COLUMNS", "FORCE_COLOR", "LANG", "LC_ALL", "NO_COLOR", "TERM"}

	escaped         = regexp.MustCompile(`(?s)\\(.)`)
	escapedInQuotes = regexp.MustCompile(`\\([$\x60"\\])`)
)

// Commands is the value of ACP_ALLOW_COMMANDS. An entry covers each command that
// starts with its words: "go test" covers "go test ./...".
type Commands [][]string

// Decode reads a comma-separated list, such as "go test,git status".
func (c *Commands) Decode(value string) error {
	var list Commands
	for entry := range strings.SplitSeq(value, ",") {
		if strings.TrimSpace(entry) == "" {
			continue
		}
		commands, err := parseScript(entry)
		if err != nil || len(commands) != 1 || commands[0].expands {
			return fmt.Errorf("%s is not a plain command: list the first words of each, as in \"go test,git status\"", quote(strings.TrimSpace(entry)))
		}
		list = append(list, commands[0].words)
	}
	*c = list
	return nil
}

// String returns the list as Decode reads it.
func (c Commands) String() string {
	entries := make([]string, len(c))
	for i, words := range c {
		entries[i] = joinWords(words)
	}
	return strings.Join(entries, ",")
}

// cover fails unless the list covers every command in script.
func (c Commands) cover(script string, env []string) error {
	if len(c) == 0 {
		return errors.New("ACP_ALLOW_COMMANDS is empty")
	}
	for _, variable := range env {
		if !isCosmetic(variable) {
			name, _, _ := strings.Cut(variable, "=")
			return fmt.Errorf("ACP_ALLOW_COMMANDS does not cover a command that sets %s", quote(name))
		}
	}
	return c.coverScript(script, maxWrappers)
}

func isCosmetic(variable string) bool {
	name, _, _ := strings.Cut(variable, "=")
	return slices.Contains(cosmeticVariables, name)
}

func (c Commands) coverScript(script string, wrappers int) error {
	commands, err := parseScript(script)
	if err != nil {
		return fmt.Errorf("ACP_ALLOW_COMMANDS does not cover %w", err)
	}
	for _, command := range commands {
		if slices.ContainsFunc(c, command.startsWith) {
			continue
		}
		inner, wrapped := command.unwrap()
		if !wrapped || wrappers == 0 {
			return fmt.Errorf("ACP_ALLOW_COMMANDS does not cover %s", quote(joinWords(command.words)))
		}
		if err := c.coverScript(inner, wrappers-1); err != nil {
			return err
		}
	}
	return nil
}

// command is a simple command, with its quotes removed.
type command struct {
	words []string
	// expands says that a word holds a glob or braces, so the shell may pass on
	// other words than these.
	expands bool
}

func (c command) startsWith(prefix []string) bool {
	return len(c.words) >= len(prefix) && slices.Equal(c.words[:len(prefix)], prefix)
}

// unwrap returns the script of a command like bash -lc 'script'.
func (c command) unwrap() (string, bool) {
	dir, name := path.Split(c.words[0])
	if len(c.words) < 3 || c.expands || !slices.Contains(shells, name) || !slices.Contains(shellDirs, dir) {
		return "", false
	}
	last := len(c.words) - 1
	switch strings.Join(c.words[1:last], "\x00") {
	case "-c", "-lc", "-l\x00-c":
		return c.words[last], true
	}
	return "", false
}

// parseScript returns the commands of a script that is nothing but plain words,
// joined by ;, &&, || or |. For any other script, the error names what is in it.
func parseScript(script string) ([]command, error) {
	if len(script) > maxScriptBytes {
		return nil, errors.New("a command this long")
	}
	// The parser takes a carriage return for white space, and shells do not.
	if strings.ContainsFunc(script, func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }) {
		return nil, errors.New("control characters")
	}
	file, err := syntax.NewParser(syntax.KeepComments(true)).Parse(strings.NewReader(script), "")
	if err != nil {
		return nil, errors.New("a command that does not parse as shell")
	}
	var commands []command
	for node := range syntax.Preorder(file) {
		if construct := forbidden(node); construct != "" {
			return nil, errors.New(construct)
		}
		if call, ok := node.(*syntax.CallExpr); ok {
			commands = append(commands, unquote(call.Args))
		}
	}
	if len(commands) == 0 {
		return nil, errors.New("an empty command")
	}
	return commands, nil
}

// forbidden names the construct that node is, unless it is known to be plain.
func forbidden(node syntax.Node) string {
	const expansion = "a substitution or an expansion"
	switch node := node.(type) {
	case *syntax.File, *syntax.Word, *syntax.Lit:
		return ""
	case *syntax.Stmt:
		if node.Background || node.Coprocess {
			return "a background command"
		}
	case *syntax.BinaryCmd:
		if node.Op == syntax.PipeAll {
			return "a redirection"
		}
	case *syntax.CallExpr:
		if len(node.Assigns) > 0 {
			return "a variable assignment"
		}
	case *syntax.SglQuoted:
		if node.Dollar {
			return expansion
		}
	case *syntax.DblQuoted:
		if node.Dollar {
			return expansion
		}
	case *syntax.Redirect:
		return "a redirection"
	case *syntax.Comment: // shells disagree on where one starts and ends
		return "a comment"
	case syntax.WordPart:
		return expansion
	default:
		return "a compound command"
	}
	return ""
}

// unquote reads words as a shell would. It skips the parts that forbidden names.
func unquote(words []*syntax.Word) command {
	var c command
	for _, word := range words {
		var text strings.Builder
		for _, part := range word.Parts {
			switch part := part.(type) {
			case *syntax.Lit:
				c.expands = c.expands || strings.ContainsAny(part.Value, "*?[{")
				text.WriteString(escaped.ReplaceAllString(part.Value, "$1"))
			case *syntax.SglQuoted:
				text.WriteString(part.Value)
			case *syntax.DblQuoted:
				for _, inner := range part.Parts {
					if lit, ok := inner.(*syntax.Lit); ok {
						text.WriteString(escapedInQuotes.ReplaceAllString(lit.Value, "$1"))
					}
				}
			}
		}
		c.words = append(c.words, text.String())
	}
	return c
}

// joinWords writes an argument list as the shell command that would pass it.
func joinWords(words []string) string {
	needsQuotes := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_./:@%+=", r)
	}
	quoted := make([]string, len(words))
	for i, word := range words {
		if word == "" || strings.ContainsFunc(word, needsQuotes) || i == 0 && strings.Contains(word, "=") {
			word = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
		quoted[i] = word
	}
	return strings.Join(quoted, " ")
}
