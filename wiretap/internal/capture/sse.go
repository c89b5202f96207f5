package capture

import (
	"bytes"
	"strings"
)

// A Splitter finds the frames of a text/event-stream, however the stream is
// broken into reads. A frame is everything up to and including the blank line
// that ends it; a line ends with LF, CRLF or CR.
//
// The SDK's parser will not do: it keeps a whole frame in memory, gives up at
// 10 MiB, and drops comments and field names, which a tap is there to show.
type Splitter struct {
	frame   Buffer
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
		if s.inFrame && !s.inLine {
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

// Rest returns the frame that has begun and not ended. Its Size is 0 if there is none.
func (s *Splitter) Rest() Sample {
	if !s.inFrame {
		return Sample{}
	}
	return s.frame.Take()
}

// Payload returns the data lines of a frame, joined as a client would join
// them. A frame with none, such as a keep-alive comment, gives "".
func Payload(frame string) string {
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
