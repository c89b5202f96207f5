package dialect

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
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

var stringOrNonNumber = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|` + strings.Join(nonNumbers, "|"))

// decode keeps numbers as they were written.
func decode(text []byte) (value any, err error) {
	read := func(text []byte) error {
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber()
		return decoder.Decode(&value)
	}
	if err = read(text); err != nil && slices.ContainsFunc(nonNumbers, func(name string) bool { return bytes.Contains(text, []byte(name)) }) {
		err = read(stringOrNonNumber.ReplaceAllFunc(text, func(found []byte) []byte {
			if found[0] == '"' {
				return found
			}
			return fmt.Appendf(nil, "%q", found)
		}))
	}
	return value, err
}
