package config

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/google/renameio/v2/maybe"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

// A Draft is an env file that a program is changing. The lines that the program
// writes end in a comment, its mark. All other lines are kept byte for byte.
type Draft struct {
	path, mark string
	original   []byte
	encoding   encoding.Encoding
	newline    string
	statements []statement
}

// A statement is an assignment, a comment or a blank line, with its line end.
type statement struct{ name, value, text string }

var (
	rawLine    = regexp.MustCompile(`[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+`)
	plainValue = regexp.MustCompile(`^[\w/.,:=@+~*-][\w/.,:=@+~* -]*$`)

	byteOrderMarks = map[string]encoding.Encoding{
		"\xef\xbb\xbf": unicode.UTF8BOM,
		"\xff\xfe":     unicode.UTF16(unicode.LittleEndian, unicode.UseBOM),
		"\xfe\xff":     unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	}
)

// NewDraft reads an env file, which need not exist.
func NewDraft(path, mark string) (*Draft, error) {
	if path == "" {
		return nil, errNoHome
	}
	text, err := readFile(path)
	d := &Draft{path: path, mark: "  # " + mark, encoding: encoding.Nop, newline: "\n"}
	if err == nil {
		d.original, err = os.ReadFile(path)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the env file cannot be read: %w", err)
	}
	if _, faults := parseFile(text, path); faults != nil {
		return nil, &Error{Faults: faults}
	}
	for bom, enc := range byteOrderMarks {
		if bytes.HasPrefix(d.original, []byte(bom)) {
			d.encoding = enc
		}
	}
	decoded, _ := d.encoding.NewDecoder().String(string(d.original)) // these decoders replace what is damaged
	if strings.Contains(decoded, "\r\n") {
		d.newline = "\r\n"
	}
	for lines := rawLine.FindAllString(decoded, -1); len(lines) > 0; {
		name, value, rest, _ := parseStatement(text)
		count := len(lines)
		if rest != "" {
			count = min(count, strings.Count(text[:len(text)-len(rest)], "\n"))
		}
		d.statements = append(d.statements, statement{name, strings.TrimSpace(value), strings.Join(lines[:count], "")})
		lines, text = lines[count:], rest
	}
	return d, nil
}

func (d *Draft) marked(s statement) bool {
	return s.name != "" && strings.HasSuffix(strings.TrimSpace(s.text), strings.TrimSpace(d.mark))
}

// Lookup returns the value that the file gives a name, and whether that line has the mark.
func (d *Draft) Lookup(name string) (value string, marked bool) {
	for _, s := range slices.Backward(d.statements) {
		if s.name == name {
			return s.value, d.marked(s)
		}
	}
	return "", false
}

// Set has a marked line give the name its value.
func (d *Draft) Set(name, value string) {
	line := statement{name, value, name + "=" + quote(value) + d.mark + d.newline}
	if _, marked := d.Lookup(name); marked {
		for i, s := range d.statements {
			if s.name == name && d.marked(s) {
				d.statements[i] = line
			}
		}
		return
	}
	d.statements = slices.DeleteFunc(d.statements, func(s statement) bool { return s.name == name && d.marked(s) })
	if last := len(d.statements) - 1; last >= 0 && strings.TrimRight(d.statements[last].text, "\r\n") == d.statements[last].text {
		d.statements[last].text += d.newline
	}
	d.statements = append(d.statements, line)
}

func quote(value string) string {
	switch {
	case plainValue.MatchString(value):
		return value
	case !strings.Contains(value, "'"):
		return "'" + value + "'"
	}
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, `$`, `\$`).Replace(value) + `"`
}

// RemoveMarked removes the marked lines, and returns their names.
func (d *Draft) RemoveMarked() (names []string) {
	for _, s := range d.statements {
		if d.marked(s) {
			names = append(names, s.name)
		}
	}
	d.statements = slices.DeleteFunc(d.statements, d.marked)
	return names
}

// Env lays environ over the file as it would be saved.
func (d *Draft) Env(environ ...string) *Env {
	e := NewEnv(environ...)
	e.path, e.file = d.path, map[string]assignment{}
	line := 1
	for _, s := range d.statements {
		e.file[s.name] = assignment{s.value, line}
		line += len(rawLine.FindAllString(s.text, -1))
	}
	return e
}

// Save writes the file in one step, for its owner alone. A link to it stays a link.
func (d *Draft) Save() error {
	if now, _ := os.ReadFile(d.path); !bytes.Equal(now, d.original) {
		return fmt.Errorf("%s was changed meanwhile, and is left as it is; try again", d.path)
	}
	var text strings.Builder
	for _, s := range d.statements {
		text.WriteString(s.text)
	}
	content, err := d.encoding.NewEncoder().Bytes([]byte(text.String()))
	if err != nil {
		return err
	}
	path := d.path
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
		if err := os.Chmod(path, 0o600); err != nil { // the new file takes the old one's mode
			return err
		}
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return maybe.WriteFile(path, content, 0o600)
}
