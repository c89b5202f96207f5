package capture

import (
	"bytes"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"
)

// streamTypes are the media types of streams: SSE, and the names of one JSON value a line.
var streamTypes = []string{
	"text/event-stream", "application/x-ndjson", "application/ndjson", "application/jsonl",
	"application/jsonlines", "application/x-jsonlines", "application/json-seq",
}

// IsStream reports whether a response says that it is a stream.
func IsStream(header http.Header) bool {
	mediaType, _, _ := strings.Cut(header.Get("Content-Type"), ";")
	return slices.Contains(streamTypes, strings.ToLower(strings.TrimSpace(mediaType)))
}

// beforeValue may stand before a line's JSON. 0x1e is the separator of json-seq.
const beforeValue = "\ufeff\x1e \t\r\n"

// A Splitter finds the frames of a stream, however the stream is broken into
// reads. A line ends with LF, CRLF or CR. In SSE, a frame is everything up to
// and including a blank line. If the stream starts with a JSON object, each
// line is a frame, whatever its media type says.
//
// The SDK's parser will not do: it keeps a whole frame in memory, gives up at
// 10 MiB, and drops comments and field names, which a tap is there to show.
type Splitter struct {
	frame   Buffer
	started bool // it is known whether byLine holds
	byLine  bool
	inFrame bool // some line of this frame has content
	inLine  bool // the current line has
	afterCR bool // an LF now is the rest of a CRLF
}

// NewSplitter returns a Splitter that keeps limit bytes of each frame.
func NewSplitter(limit int) *Splitter {
	return &Splitter{frame: Buffer{Limit: limit}}
}

// Add takes the next bytes and calls emit for each frame that they complete.
// Spare blank lines, and an LF that comes a read later than its CR, count
// toward the next frame.
func (s *Splitter) Add(p []byte, emit func(Sample)) {
	if !s.started {
		// What is not ASCII may be a BOM in pieces.
		if at := slices.IndexFunc(p, func(c byte) bool { return c > ' ' && c < utf8.RuneSelf }); at >= 0 {
			s.started, s.byLine = true, p[at] == '{'
		}
	}
	start := 0
	for i := 0; i < len(p); {
		if n := runLength(p[i:]); n > 0 {
			s.inFrame, s.inLine, s.afterCR = true, true, false
			i += n
			continue
		}
		restOfCRLF := s.afterCR && p[i] == '\n'
		s.afterCR = p[i] == '\r'
		i++
		if restOfCRLF {
			continue
		}
		if s.inFrame && (s.byLine || !s.inLine) {
			if s.afterCR && i < len(p) && p[i] == '\n' {
				s.afterCR = false
				i++
			}
			s.frame.Add(p[start:i])
			emit(s.frame.Take())
			s.inFrame, start = false, i
		}
		s.inLine = false
	}
	s.frame.Add(p[start:])
}

// runLength counts bytes that end no line. Two searches for one byte are many
// times faster than one for either; the window bounds what the first can waste.
func runLength(p []byte) int {
	const window = 4 << 10
	p = p[:min(len(p), window)]
	if n := bytes.IndexByte(p, '\n'); n >= 0 {
		p = p[:n]
	}
	if n := bytes.IndexByte(p, '\r'); n >= 0 {
		return n
	}
	return len(p)
}

// Finish is for a stream that has ended in good order. Its last line of JSON needs no line ending.
func (s *Splitter) Finish(emit func(Sample)) {
	if s.byLine && s.inFrame {
		s.inFrame = false
		emit(s.frame.Take())
	}
}

// HasComments reports whether the stream is SSE, as far as can be told.
func (s *Splitter) HasComments() bool { return !s.byLine }

// Rest returns the frame that has begun and not ended. Its Size is 0 if there is none.
func (s *Splitter) Rest() Sample {
	if !s.inFrame {
		return Sample{}
	}
	return s.frame.Take()
}

// Payload returns a line of JSON, or the data lines of a frame, joined as a
// client would join them. A frame with none, such as a keep-alive comment, gives "".
func Payload(frame string) string {
	if value := strings.Trim(frame, beforeValue); strings.HasPrefix(value, "{") {
		return value
	}
	var lines []string
	for byLF := range strings.SplitSeq(strings.TrimPrefix(frame, "\ufeff"), "\n") {
		for line := range strings.SplitSeq(byLF, "\r") {
			if name, value, _ := strings.Cut(line, ":"); name == "data" {
				lines = append(lines, strings.TrimPrefix(value, " "))
			}
		}
	}
	return strings.Join(lines, "\n")
}
