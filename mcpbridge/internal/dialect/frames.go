package dialect

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"strings"

	"github.com/dustin/go-humanize"
)

// MaxBytes bounds one answer, one event of a stream, and one line.
const MaxBytes = 256 << 20

const (
	byteOrderMark = "\uFEFF"
	// padding may stand between two values. The last is the separator of RFC 7464.
	padding = " \t\n\x1e"
)

// A frame is one JSON value of a body, or an SSE event whose data is plain text.
type frame struct {
	name  string // from the event: line
	value any
}

// frames cuts a body into its values: one, several in a row (NDJSON), or in the
// data of server-sent events. It never looks at the media type, which is often wrong.
// A value is given as soon as its line ends, so a missing blank line delays nothing.
func frames(body io.Reader, limit int) iter.Seq2[frame, error] {
	return func(yield func(frame, error) bool) {
		f := framer{limit: limit, yield: yield}
		if err := f.read(body); err != nil && !errors.Is(err, errEnough) {
			yield(frame{}, err)
		}
	}
}

var errEnough = errors.New("the reader wants no more")

type framer struct {
	limit int
	yield func(frame, error) bool

	name  string // of this event
	text  []byte // its data, if that is not JSON
	value cutter
	bare  bool // the value began outside a data: line

	halves joiner

	stray string // the first line that meant nothing
	found bool   // a frame was given
}

func (f *framer) read(body io.Reader) error {
	lines := bufio.NewScanner(body)
	lines.Buffer(nil, f.limit)
	lines.Split(splitLines())
	for lines.Scan() {
		if err := f.line(lines.Bytes()); err != nil {
			return err
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return f.tooLarge()
	case err != nil:
		return err
	}
	if err := f.endEvent(); err != nil || f.found || f.stray == "" {
		return err
	}
	return notA("JSON", f.stray)
}

// splitLines ends a line at CR, LF or CRLF. It looks at each byte once, and does
// not wait to see whether an LF follows a CR.
func splitLines() bufio.SplitFunc {
	seen, afterCR := 0, false
	return func(data []byte, atEOF bool) (int, []byte, error) {
		start := 0
		if afterCR && len(data) > 0 && data[0] == '\n' {
			start = 1
		}
		seen = max(seen, start)
		if at := bytes.IndexAny(data[seen:], "\r\n"); at >= 0 {
			end := seen + at
			seen, afterCR = 0, data[end] == '\r'
			return end + 1, data[start:end], nil
		}
		if seen = len(data); atEOF && len(data) > start {
			seen = 0
			return len(data), data[start:], nil
		}
		return 0, nil, nil
	}
}

func (f *framer) line(line []byte) error {
	if f.bare && f.value.open() {
		return f.addJSON(line)
	}
	line = bytes.TrimLeft(line, padding+byteOrderMark)
	name, rest, _ := bytes.Cut(line, []byte(":"))
	switch {
	case len(line) == 0:
		return f.endEvent()
	case string(name) == "data":
		return f.addData(rest)
	case string(name) == "event":
		f.name = fold(string(rest))
	case len(name) == 0, string(name) == "id", string(name) == "retry":
	case f.value.open() && !isFieldName(name): // JSON of several lines, behind one data:
		return f.addJSON(line)
	case startsValue(line):
		f.bare = true
		return f.addJSON(line)
	case bytes.Contains(line, []byte(`{"`)): // SSE would ignore it, but it may be an event
		return notA("JSON", string(line))
	case f.stray == "":
		f.stray = quote(string(line))
	}
	return nil
}

var isFieldName = regexp.MustCompile(`^[A-Za-z][\w-]*$`).Match

func startsValue(text []byte) bool {
	return len(text) > 0 && (text[0] == '{' || text[0] == '[' && !bytes.EqualFold(text, []byte("[DONE]")))
}

func (f *framer) addData(data []byte) error {
	data = bytes.TrimSpace(data)
	if again, doubled := bytes.CutPrefix(data, []byte("data:")); doubled { // a ready frame, handed to sse-starlette
		data = bytes.TrimSpace(again)
	}
	if f.value.open() || len(f.text) == 0 && startsValue(data) {
		f.bare = false
		return f.addJSON(data)
	}
	if len(data) > 0 {
		f.text = append(append(f.text, data...), '\n')
	}
	if len(f.text) > f.limit {
		return f.tooLarge()
	}
	return nil
}

func (f *framer) addJSON(line []byte) error {
	for len(line) > 0 {
		if !f.value.open() && !startsValue(line) {
			return notA("JSON", string(line))
		}
		if line = f.value.take(line); len(f.value.text) > f.limit {
			return f.tooLarge()
		}
		if f.value.open() {
			break
		}
		value, err := decode(f.halves.join(f.value.text))
		if err != nil {
			return fmt.Errorf("%w (%w)", notA("JSON", string(f.value.text)), err)
		}
		f.value = cutter{}
		if err := f.give(value); err != nil {
			return err
		}
		line = bytes.TrimLeft(line, padding)
	}
	return nil
}

func (f *framer) endEvent() (err error) {
	if f.value.open() {
		return notA("whole", string(f.value.text))
	}
	if len(f.text) > 0 {
		text := strings.TrimSpace(string(f.text))
		_ = json.Unmarshal(f.text, &text) // it may be in quotes
		if inner, undecodable := decode([]byte(text)); undecodable == nil && json.Valid([]byte(text)) {
			err = f.give(inner) // JSON that was encoded twice
		} else {
			err = f.give(text)
		}
	}
	f.name, f.text = "", nil
	return err
}

func (f *framer) give(value any) error {
	f.found = true
	if !f.yield(frame{f.name, value}, nil) {
		return errEnough
	}
	return nil
}

func (f *framer) tooLarge() error {
	return fmt.Errorf("the agent sent an answer or an event of over %s", humanize.IBytes(uint64(f.limit)))
}
