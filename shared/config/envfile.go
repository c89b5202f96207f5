package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxFileBytes  = 1 << 20
	maxFileFaults = 10
)

var (
	statementHead = regexp.MustCompile(`^[\s\pZ]*(?:export[\s\pZ]+)?([A-Za-z_]\w*)[\s\pZ]*=[\s\pZ]*`)
	// As in a shell, nothing is special between single quotes, and between double
	// ones a backslash escapes only ", \ and $, so a Windows path survives.
	quotedString = regexp.MustCompile(`(?s)^(?:'[^']*'|"(?:[^"\\]|\\.)*")`)
	escapes      = strings.NewReplacer(`\"`, `"`, `\\`, `\`, `\$`, `$`)
)

// assignment is one NAME=value of an env file.
type assignment struct {
	value string
	line  int
}

// readFile returns the file as UTF-8 with no byte order mark and \n line ends.
func readFile(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	// Windows PowerShell writes UTF-16.
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(f, unicode.BOMOverride(transform.Nop)), maxFileBytes+1))
	if err != nil {
		return "", err
	}
	if len(data) > maxFileBytes {
		return "", fmt.Errorf("%s is larger than 1 MiB", path)
	}
	if bytes.ContainsRune(data, 0) {
		return "", fmt.Errorf("%s is not UTF-8 text", path)
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n", "\uFEFF", "").Replace(string(data)), nil
}

// parseFile reads NAME=value lines; the last one for a name wins. A fault gives
// the line's number and never its text, which may be a secret.
//
// godotenv v1.5.1 does not fit: it drops "$AB" from the middle of an unquoted
// token, and its syntax error quotes the rest of the file.
func parseFile(text, path string) (map[string]assignment, []Fault) {
	vars := map[string]assignment{}
	var faults []Fault
	for line := 1; text != "" && len(faults) < maxFileFaults; {
		name, value, rest, err := parseStatement(text)
		if !utf8.ValidString(value) {
			err = errors.New("is not UTF-8; save the file in that encoding")
		}
		if err != nil {
			faults = append(faults, Fault{Setting: name, Problem: err.Error(), Where: fmt.Sprintf("%s:%d", path, line)})
		} else if name != "" {
			vars[name] = assignment{value, line}
		}
		line += strings.Count(text[:len(text)-len(rest)], "\n")
		text = rest
	}
	return vars, faults
}

// parseStatement consumes one line, or several if a quoted value spans them.
// The name is empty for a blank line or a comment.
func parseStatement(text string) (name, value, rest string, err error) {
	line, rest, _ := strings.Cut(text, "\n")
	if isBlankOrComment(line) {
		return "", "", rest, nil
	}
	head := statementHead.FindStringSubmatch(line)
	if head == nil {
		return "", "", rest, errors.New("a line of the env file is not NAME=value; mend it, or put # before it")
	}
	name, start := head[1], len(head[0])

	first, _ := utf8.DecodeRuneInString(line[start:])
	if strings.ContainsRune("“”„‘’", first) {
		return name, "", rest, errors.New(`starts with a curly quote, as word processors type them; use " or '`)
	}
	if first != '"' && first != '\'' {
		_, right, _ := strings.Cut(line, "=")
		return name, cutComment(right), rest, nil
	}
	quoted := quotedString.FindString(text[start:])
	tail, next, _ := strings.Cut(text[start+len(quoted):], "\n")
	if quoted == "" || !isBlankOrComment(tail) {
		return name, "", rest, errors.New("has quotes that do not pair up; put one pair round the whole value, single ones if it holds double ones")
	}
	value = quoted[1 : len(quoted)-1]
	if first == '"' {
		value = escapes.Replace(value)
	}
	return name, value, next, nil
}

func isBlankOrComment(s string) bool {
	s = strings.TrimSpace(s)
	return s == "" || s[0] == '#'
}

// cutComment ends an unquoted value at a # that follows white space. One inside
// a word, or inside the quotes of a JSON string or a command's argument, stays.
func cutComment(s string) string {
	for i := 0; i < len(s); i++ {
		switch c := s[i]; {
		case c == '#' && i > 0 && (s[i-1] == ' ' || s[i-1] == '\t'):
			return strings.TrimSpace(s[:i])
		case c == '"' || c == '\'' && i > 0 && s[i-1] == ' ':
			i += max(len(quotedString.FindString(s[i:]))-1, 0)
		}
	}
	return strings.TrimSpace(s)
}
