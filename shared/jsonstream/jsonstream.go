// Package jsonstream writes JSON with no copy of its long strings.
//
// An encoder holds each string whole before it writes it, and a message may be
// one string of many megabytes. So the encoder is given a marker in place of a
// long string, and the writer behind it replaces the marker, a piece at a time.
package jsonstream

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	stdjson "encoding/json"
	"errors"
	"io"
	"sync"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

// pieceBytes is a multiple of three, so that base64 pads only the last piece.
const pieceBytes = 48 << 10

// marker is never written out, so no content can have it.
var marker = rand.Text()

// splicers has the *splicer of each *jsontext.Encoder that is at work.
var splicers sync.Map

// A Format writes what encoding/json would, with no escapes for HTML.
type Format struct{ options json.Options }

// New returns a format in which the marshalers take the place of their types' own methods.
func New(marshalers ...*json.Marshalers) Format {
	return Format{json.JoinOptions(jsonv1.DefaultOptionsV1(), jsontext.EscapeForHTML(false), json.WithMarshalers(json.JoinMarshalers(
		json.JoinMarshalers(marshalers...),
		json.MarshalToFunc(func(e *jsontext.Encoder, n *stdjson.Number) error { return e.WriteValue(jsontext.Value(*n)) }),
		json.MarshalToFunc(func(e *jsontext.Encoder, text *string) error { return standIn(e, len(*text), long{text: *text}) }),
		json.MarshalToFunc(func(e *jsontext.Encoder, raw *[]byte) error { return standIn(e, len(*raw), long{raw: *raw}) }),
	)))}
}

// Marshal returns the JSON of a value.
func (f Format) Marshal(value any) ([]byte, error) { return json.Marshal(value, f.options) }

// WriteLine writes the JSON of a value, and a newline.
func (f Format) WriteLine(w io.Writer, value any) error {
	s := &splicer{w: w}
	e := jsontext.NewEncoder(s, f.options)
	splicers.Store(e, s)
	defer splicers.Delete(e)
	return json.MarshalEncode(e, value)
}

// A long is a string, or else bytes.
type long struct {
	text string
	raw  []byte
}

func standIn(e *jsontext.Encoder, length int, value long) error {
	if length > pieceBytes {
		inside, tokens := e.StackIndex(e.StackDepth())
		if s, streaming := splicers.Load(e); streaming && (inside != '{' || tokens%2 == 1) { // names are sorted, so they stay
			s.(*splicer).waiting = append(s.(*splicer).waiting, value)
			return e.WriteToken(jsontext.String(marker))
		}
	}
	return errors.ErrUnsupported // the encoder does it as usual
}

type splicer struct {
	w       io.Writer
	waiting []long
	buffer  []byte
}

// Write gets whole tokens, so a marker is never cut.
func (s *splicer) Write(encoded []byte) (int, error) {
	rest := encoded
	for len(s.waiting) > 0 {
		before, after, found := bytes.Cut(rest, []byte(marker))
		if !found {
			break
		}
		if _, err := s.w.Write(before); err != nil {
			return 0, err
		}
		for next := &s.waiting[0]; next.text != "" || len(next.raw) > 0; {
			if _, err := s.w.Write(s.takePiece(next)); err != nil {
				return 0, err
			}
		}
		rest, s.waiting = after, s.waiting[1:]
	}
	_, err := s.w.Write(rest)
	return len(encoded), err
}

// takePiece removes the start of a value, and returns it as it stands between JSON's quotes.
func (s *splicer) takePiece(value *long) []byte {
	if n := min(len(value.raw), pieceBytes); n > 0 {
		s.buffer, value.raw = base64.StdEncoding.AppendEncode(s.buffer[:0], value.raw[:n]), value.raw[n:]
		return s.buffer
	}
	n := min(len(value.text), pieceBytes)
	for n < len(value.text) && n < pieceBytes+utf8.UTFMax && !utf8.RuneStart(value.text[n]) {
		n++
	}
	s.buffer, _ = jsontext.AppendQuote(s.buffer[:0], value.text[:n]) // it replaces what is not UTF-8, and says so
	value.text = value.text[n:]
	piece := s.buffer[1 : len(s.buffer)-1]
	for _, separator := range [][2]string{{"\u2028", `\u2028`}, {"\u2029", `\u2029`}} { // JavaScript may end a line there
		if bytes.Contains(piece, []byte(separator[0])) {
			piece = bytes.ReplaceAll(piece, []byte(separator[0]), []byte(separator[1]))
		}
	}
	return piece
}
