// Package capture keeps a bounded copy of the bytes that pass: the start of a
// body, or the start of each frame of an event stream.
package capture

import (
	"net/http"
	"strings"
)

// A Sample is the start of a body or frame.
type Sample struct {
	Data string
	Size int64 // of the whole, which may be more than len(Data)
}

// A Buffer keeps the first Limit bytes that it is given, and counts the rest.
type Buffer struct {
	Limit int

	kept []byte
	size int64
}

// Add takes the next bytes.
func (b *Buffer) Add(p []byte) {
	b.size += int64(len(p))
	b.kept = append(b.kept, p[:min(len(p), b.Limit-len(b.kept))]...)
}

// Take returns what has been added, and empties the buffer.
func (b *Buffer) Take() Sample {
	sample := Sample{Data: string(b.kept), Size: b.size}
	b.kept, b.size = b.kept[:0], 0
	return sample
}

// Coding returns how a body is compressed, or "" if it is not.
func Coding(header http.Header) string {
	if coding := strings.ToLower(header.Get("Content-Encoding")); coding != "identity" {
		return coding
	}
	return ""
}
