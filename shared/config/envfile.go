package config

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	maxFileBytes  = 1 << 20
	maxFileFaults = 10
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
	data, err := io.ReadAll(io.LimitReader(f, maxFileBytes+1))
	if err != nil {
		return "", err
	}
	if len(data) > maxFileBytes {
		return "", fmt.Errorf("%s is larger than 1 MiB", path)
	}

	text := string(data)
	switch { // Windows PowerShell writes UTF-16.
	case bytes.HasPrefix(data, []byte{0xFF, 0xFE}):
		text = fromUTF16(data, binary.LittleEndian)
	case bytes.HasPrefix(data, []byte{0xFE, 0xFF}):
		text = fromUTF16(data, binary.BigEndian)
	}
	if strings.ContainsRune(text, 0) {
		return "", fmt.Errorf("%s is not UTF-8 text", path)
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n", "\uFEFF", "").Replace(text), nil
}

func fromUTF16(data []byte, order binary.ByteOrder) string {
	units := make([]uint16, len(data)/2)
	for i := range units {
		units[i] = order.Uint16(data[2*i:])
	}
	return string(utf16.Decode(units))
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
	left, right, found := strings.Cut(line, "=")
	words := strings.Fields(left)
	if len(words) == 2 && words[0] == "export" {
		words = words[1:]
	}
	if !found || len(words) != 1 || !isName(words[0]) {
		return "", "", rest, errors.New("a line of the env file is not NAME=value; mend it, or put # before it")
	}
	name = words[0]

	start := strings.TrimLeftFunc(right, unicode.IsSpace)
	if first, _ := utf8.DecodeRuneInString(start); strings.ContainsRune("“”„‘’", first) {
		return name, "", rest, errors.New(`starts with a curly quote, as word processors type them; use " or '`)
	}
	if start == "" || start[0] != '"' && start[0] != '\'' {
		return name, cutComment(right), rest, nil
	}
	value, after, closed := unquote(text[len(line)-len(start):])
	tail, next, _ := strings.Cut(after, "\n")
	if !closed || !isBlankOrComment(tail) {
		return name, "", rest, errors.New("has quotes that do not pair up; put one pair round the whole value, single ones if it holds double ones")
	}
	return name, value, next, nil
}

func isBlankOrComment(s string) bool {
	s = strings.TrimSpace(s)
	return s == "" || s[0] == '#'
}

func isName(s string) bool {
	for i, r := range s {
		if r != '_' && (r < 'A' || r > 'Z') && (r < 'a' || r > 'z') && (i == 0 || r < '0' || r > '9') {
			return false
		}
	}
	return s != ""
}

// cutComment ends an unquoted value at a # that follows white space. One inside
// a word, or inside the quotes of a JSON string or a command's argument, stays.
func cutComment(s string) string {
	for i := 0; i < len(s); i++ {
		switch c := s[i]; {
		case c == '#' && i > 0 && (s[i-1] == ' ' || s[i-1] == '\t'):
			return strings.TrimSpace(s[:i])
		case c == '"' || c == '\'' && i > 0 && s[i-1] == ' ':
			if _, after, closed := unquote(s[i:]); closed {
				i = len(s) - len(after) - 1
			}
		}
	}
	return strings.TrimSpace(s)
}

// unquote reads the quoted string that s starts with. As in a shell, nothing is
// special between single quotes, and between double ones a backslash escapes
// only ", \ and $, so a Windows path survives.
func unquote(s string) (value, after string, closed bool) {
	quote := s[0]
	var b strings.Builder
	for i := 1; i < len(s); i++ {
		if s[i] == quote {
			return b.String(), s[i+1:], true
		}
		if quote == '"' && s[i] == '\\' && i+1 < len(s) && strings.IndexByte(`"\$`, s[i+1]) >= 0 {
			i++
		}
		b.WriteByte(s[i])
	}
	return "", "", false
}
