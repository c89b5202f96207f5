// Package a2ajson writes A2A's types as the SDK does, but in one pass and with no escapes for HTML.
//
// The SDK's types have JSON methods of their own, so it encodes a part, and then
// copies and checks it again for each type round it. types.go takes the place of those methods.
package a2ajson

import (
	"bufio"
	"bytes"
	"cmp"
	"io"
	"sync"

	"github.com/a2aproject/a2a-go/v2/a2a"
	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ambassy/ambassy/shared/jsonstream"
)

// An encoder holds no more than its buffer, however long a text or a file is.
// It keeps the first error, so its methods return none.
type encoder struct {
	out   *bufio.Writer
	first bool // the open object or list has nothing in it yet
	depth int
	err   error
}

var encoders = sync.Pool{New: func() any { return &encoder{out: bufio.NewWriterSize(nil, 32<<10)} }}

// Write writes the JSON of a value between two texts. A small value takes one write.
func Write(w io.Writer, before string, value any, after string) error {
	e := encoders.Get().(*encoder)
	e.out.Reset(w)
	e.raw(before)
	e.value(value)
	e.raw(after)
	err := e.err
	if err == nil {
		err = e.out.Flush()
	}
	e.out.Reset(nil)
	*e = encoder{out: e.out}
	encoders.Put(e)
	return err
}

// Marshal returns the JSON of a value.
func Marshal(value any) ([]byte, error) {
	var encoded bytes.Buffer
	if err := Write(&encoded, "", value, ""); err != nil {
		return nil, err
	}
	return encoded.Bytes(), nil
}

// byReflection writes all other types. It hands back those of A2A that have JSON methods.
var byReflection jsonstream.Format

func init() { // as the variable's own value, this would refer to itself
	byReflection = jsonstream.New(
		handBack(func(v *a2a.StreamResponse) any { return *v }),
		handBack(func(v *a2a.TaskStatus) any { return *v }),
		handBack(func(v *a2a.ContentParts) any { return *v }),
		handBack(func(v *a2a.Part) any { return v }),
	)
}

func handBack[T any](asValue func(*T) any) *jsonv2.Marshalers {
	return jsonv2.MarshalToFunc(func(e *jsontext.Encoder, v *T) error {
		encoded, err := Marshal(asValue(v))
		if err != nil {
			return err
		}
		return e.WriteValue(encoded)
	})
}

func (e *encoder) other(value any) {
	encoded, err := byReflection.Marshal(value)
	e.fail(err)
	_, _ = e.out.Write(encoded) // Flush returns the error
}

func (e *encoder) fail(err error) { e.err = cmp.Or(e.err, err) }

func (e *encoder) raw(text string) { _, _ = e.out.WriteString(text) } // Flush returns the error

// open begins an object or a list, and close ends it.
func (e *encoder) open(bracket string) {
	e.raw(bracket)
	e.first = true
	e.depth++
}

func (e *encoder) close(bracket string) {
	e.raw(bracket)
	e.first = false
	e.depth--
}

// next comes before each item of a list, and each member of an object.
func (e *encoder) next() {
	if !e.first {
		e.raw(",")
	}
	e.first = false
}

// field begins a member whose name needs no escapes.
func (e *encoder) field(name string) *encoder {
	e.next()
	e.raw(`"`)
	e.raw(name)
	e.raw(`":`)
	return e
}

func list[T any](e *encoder, items []T, write func(*encoder, T)) {
	if items == nil {
		e.raw("null")
		return
	}
	e.open("[")
	for _, item := range items {
		e.next()
		write(e, item)
	}
	e.close("]")
}

// These leave out a member that is empty.

func (e *encoder) optionalText(name, text string) {
	if text != "" {
		e.field(name).text(text)
	}
}

func (e *encoder) optionalFlag(name string, set bool) {
	if set {
		e.field(name).raw("true")
	}
}

func (e *encoder) metadata(members map[string]any) {
	if len(members) > 0 {
		e.field("metadata").object(members)
	}
}

func optionalList[T any](e *encoder, name string, items []T, write func(*encoder, T)) {
	if len(items) > 0 {
		list(e.field(name), items, write)
	}
}
