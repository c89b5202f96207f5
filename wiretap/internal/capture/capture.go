// Package capture keeps a bounded copy of the bytes that pass: the start of a
// body, or the start of each frame of an event stream.
package capture

import (
	"net/http"
	"strings"

	"github.com/ambassy/ambassy/wiretap/internal/wire"
)

// A Sample is the start of a body or frame.
type Sample struct {
	Data    string
	Size    int64  // of the whole, which may be more than len(Data)
	Outline string // of the whole, if it is more: see [wire.Outline]
}

// A Buffer keeps the first Limit bytes that it is given, and outlines the whole if there are more.
type Buffer struct {
	Limit int

	kept    []byte
	size    int64
	outline *wire.Outline
}

// Add takes the next bytes.
func (b *Buffer) Add(p []byte) {
	b.size += int64(len(p))
	fits := min(len(p), b.Limit-len(b.kept))
	if b.kept = append(b.kept, p[:fits]...); fits == len(p) {
		return
	}
	if b.outline == nil {
		b.outline = new(wire.Outline)
		b.outline.Add(b.kept)
	}
	b.outline.Add(p[fits:])
}

// Write is Add for an io.Writer.
func (b *Buffer) Write(p []byte) (int, error) {
	b.Add(p)
	return len(p), nil
}

// Take returns what has been added, and empties the buffer.
func (b *Buffer) Take() Sample {
	sample := Sample{Data: string(b.kept), Size: b.size}
	if b.outline != nil {
		sample.Outline = b.outline.String()
	}
	b.kept, b.size, b.outline = b.kept[:0], 0, nil
	return sample
}

// SampleOf is for a body that is in memory.
func SampleOf(body string, limit int) Sample {
	if len(body) <= limit {
		return Sample{Data: body, Size: int64(len(body))}
	}
	b := Buffer{Limit: limit}
	b.Add([]byte(body))
	return b.Take()
}

// Coding returns how a body is compressed, or "" if it is not.
func Coding(header http.Header) string {
	if coding := strings.ToLower(header.Get("Content-Encoding")); coding != "identity" {
		return coding
	}
	return ""
}
