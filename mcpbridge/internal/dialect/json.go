package dialect

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A cutter finds the end of a JSON object or array that comes line by line.
type cutter struct {
	text             []byte
	depth            int
	quoted, escaping bool
}

func (c *cutter) open() bool { return c.depth > 0 }

// take adds a line, up to the end of the value, and returns the rest.
func (c *cutter) take(line []byte) (rest []byte) {
	for i, b := range line {
		switch {
		case c.escaping:
			c.escaping = false
		case b == '"':
			c.quoted = !c.quoted
		case c.quoted:
			c.escaping = b == '\\'
		case b == '{' || b == '[':
			c.depth++
		case b == '}' || b == ']':
			if c.depth--; c.depth == 0 {
				c.text = append(c.text, line[:i+1]...)
				return line[i+1:]
			}
		}
	}
	c.text = append(append(c.text, line...), '\n')
	return nil
}

// A joiner mends a character that was cut in two. JavaScript and Java count text
// in UTF-16, so a chunk can end with the first half of an emoji, and the next
// begin with the second. Decoded apart, both would be lost.
type joiner struct{ first []byte }

// A surrogate is half of a character, as JSON writes it: \ud83c, then \udf0a.
const surrogateLength = len(`\ud83c`)

// join moves a first half from the end of its string to the second half.
func (j *joiner) join(text []byte) []byte {
	var joined []byte
	copied := 0
	for i := 1; i+surrogateLength < len(text); i++ {
		if text[i] != '\\' {
			continue
		}
		escape, after := text[i:i+surrogateLength], i+surrogateLength
		surrogate := escape[1] == 'u' && (escape[2] == 'd' || escape[2] == 'D')
		switch {
		case surrogate && strings.ContainsRune("89abAB", rune(escape[3])) && text[after] == '"':
			joined, copied, j.first = append(joined, text[copied:i]...), after, bytes.Clone(escape)
			i = after
		case surrogate && strings.ContainsRune("cdefCDEF", rune(escape[3])) && text[i-1] == '"':
			joined, copied, j.first = append(append(joined, text[copied:i]...), j.first...), i, nil
			i++
		default:
			i++ // what is escaped may be a backslash
		}
	}
	if copied == 0 {
		return text
	}
	return append(joined, text[copied:]...)
}

var stringOrNonNumber = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|` + strings.Join(nonNumbers, "|"))

// lenient takes what encoding/json takes.
var lenient = jsonv2.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// decode keeps numbers as they were written.
func decode(text []byte) (value any, err error) {
	read := func(text []byte) (any, error) {
		return readValue(jsontext.NewDecoder(bytes.NewBuffer(text), lenient))
	}
	if value, err = read(text); err != nil && slices.ContainsFunc(nonNumbers, func(name string) bool { return bytes.Contains(text, []byte(name)) }) {
		value, err = read(stringOrNonNumber.ReplaceAllFunc(text, func(found []byte) []byte {
			if found[0] == '"' {
				return found
			}
			return fmt.Appendf(nil, "%q", found)
		}))
	}
	return value, err
}

// readValue gives what a [json.Decoder] gives after UseNumber, in one pass where that makes two.
func readValue(d *jsontext.Decoder) (any, error) {
	token, err := d.ReadToken()
	switch token.Kind() {
	case '"':
		return token.String(), nil
	case '0':
		return json.Number(token.String()), nil
	case 't', 'f':
		return token.Bool(), nil
	case '[':
		return readArray(d)
	case '{':
		return readObject(d)
	}
	return nil, err
}

func readArray(d *jsontext.Decoder) ([]any, error) {
	items := []any{}
	for d.PeekKind() != ']' {
		item, err := readValue(d)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	_, err := d.ReadToken()
	return items, err
}

func readObject(d *jsontext.Decoder) (map[string]any, error) {
	members := map[string]any{}
	for {
		token, err := d.ReadToken()
		if err != nil || token.Kind() == '}' {
			return members, err
		}
		key := token.String()
		if members[key], err = readValue(d); err != nil {
			return nil, err
		}
	}
}
