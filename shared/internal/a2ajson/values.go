package a2ajson

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// maxDepth is that of encoding/json's decoder. It stops a value that contains itself.
const maxDepth = 10_000

var errTooDeep = errors.New("a value nests too deeply to be written as JSON")

func (e *encoder) value(value any) {
	if e.depth > maxDepth {
		e.fail(errTooDeep)
	}
	if e.err != nil {
		return
	}
	switch v := value.(type) {
	case nil:
		e.raw("null")
	case bool:
		e.raw(strconv.FormatBool(v))
	case string:
		e.text(v)
	case float64:
		e.number(v)
	case []any:
		list(e, v, (*encoder).value)
	case map[string]any:
		e.object(v)
	case a2a.StreamResponse:
		e.event(v.Event)
	case *a2a.ListTasksResponse:
		e.page(v)
	case *a2a.Task:
		e.task(v)
	case a2a.TaskStatus:
		e.status(v)
	case *a2a.Message:
		e.message(v)
	case *a2a.Artifact:
		e.artifact(v)
	case a2a.ContentParts:
		list(e, v, (*encoder).part)
	case *a2a.Part:
		e.part(v)
	default:
		e.other(v)
	}
}

// object sorts the names, so that equal values have equal digests.
func (e *encoder) object(members map[string]any) {
	if members == nil {
		e.raw("null")
		return
	}
	names := make([]string, 0, 8)
	for name := range members {
		names = append(names, name)
	}
	slices.Sort(names)
	e.open("{")
	for _, name := range names {
		e.next()
		e.text(name)
		e.raw(":")
		e.value(members[name])
	}
	e.close("}")
}

func (e *encoder) number(n float64) {
	if size := math.Abs(n); size == 0 || size >= 1e-6 && size < 1e21 {
		_, _ = e.out.Write(strconv.AppendFloat(e.out.AvailableBuffer(), n, 'f', -1, 64))
	} else { // it has an exponent, or is no number
		e.other(n)
	}
}

func (e *encoder) bytes(content []byte) {
	if content == nil {
		e.raw("null")
		return
	}
	e.raw(`"`)
	for piece := range slices.Chunk(content, 3<<10) { // a multiple of three, so that only the last is padded
		_, _ = e.out.Write(base64.StdEncoding.AppendEncode(e.room(4<<10), piece))
	}
	e.raw(`"`)
}

// room returns an empty slice of the buffer that takes so many bytes.
func (e *encoder) room(bytes int) []byte {
	if e.out.Available() < bytes {
		_ = e.out.Flush() // the last Flush returns the error too
	}
	return e.out.AvailableBuffer()
}

// asciiEscapes has what stands in a string for an ASCII character, or "" if that is the character itself.
// isPlain says which bytes are such characters.
var asciiEscapes, isPlain = func() (escapes [utf8.RuneSelf]string, plain [256]bool) {
	for c := range ' ' {
		escapes[c] = fmt.Sprintf(`\u%04x`, c)
	}
	escapes['"'], escapes['\\'] = `\"`, `\\`
	escapes['\b'], escapes['\f'], escapes['\n'], escapes['\r'], escapes['\t'] = `\b`, `\f`, `\n`, `\r`, `\t`
	for c, escape := range escapes {
		plain[c] = escape == ""
	}
	return escapes, plain
}()

func (e *encoder) text(text string) {
	e.raw(`"`)
	for text != "" {
		at, escape, size := nextEscape(text)
		e.raw(text[:at])
		e.raw(escape)
		text = text[at+size:]
	}
	e.raw(`"`)
}

// nextEscape finds the first character that cannot stand for itself, or else the text's end.
func nextEscape(text string) (at int, escape string, size int) {
	for at < len(text) {
		if isPlain[text[at]] {
			at++
			continue
		}
		r, size := utf8.DecodeRuneInString(text[at:])
		switch {
		case r < utf8.RuneSelf:
			return at, asciiEscapes[r], size
		case r == '\u2028': // JavaScript may end a line at this and the next
			return at, `\u2028`, size
		case r == '\u2029':
			return at, `\u2029`, size
		case r == utf8.RuneError:
			return at, "\uFFFD", size
		}
		at += size
	}
	return at, "", 0
}

func anyText[T ~string](e *encoder, text T) { e.text(string(text)) }
