package dialect

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"unicode"
)

// MaxMessageBytes bounds the memory that an agent's output can take.
const MaxMessageBytes = 10 << 20

// ErrTooLong ends the output of an agent that passes [MaxMessageBytes].
var ErrTooLong = errors.New("the agent sent a line of more than 10 MiB, the limit for one ACP message")

// Frame is the next piece of an agent's output.
type Frame struct {
	// Junk is what came before the message, or a line that has none.
	Junk string
	// Damaged says that the junk looks like a message.
	Damaged bool
	// Message may be nil.
	Message *Message
	// Logged says that words stand before the message, as they do in a log.
	Logged bool
	// Loose says that it is logged, in a list or on several lines, as JSON in a command's output may be.
	Loose bool
	// Declared says that it has the member "jsonrpc".
	Declared bool
	// Twice says that the message is a recent one again, and that only one of the two was logged.
	Twice bool
	// Copy says further that it was meant once.
	Copy bool
}

// Reader finds the messages in an agent's output. ACP wants one on each line and nothing else,
// but any program that shares the pipe can write there. So a message is taken wherever it starts and ends.
type Reader struct {
	in     io.Reader
	err    error
	unread []byte
	recent []written
}

// A Reader remembers maxRecent messages, and a large one only until the next.
const maxRecent, maxRecentBytes = 16, 64 << 10

// readBytes is the least room that is made for a read. Every adapter holds that much.
const readBytes = 8 << 10

// written is a message as it stood in the output.
type written struct {
	message json.RawMessage
	logged  bool // words stood before it
	inLog   bool // and they were those of a log
}

// NewReader reads from in, and never further ahead than it must.
func NewReader(in io.Reader) *Reader { return &Reader{in: in} }

// Next returns the next frame, or the reason why there are no more.
func (r *Reader) Next() (Frame, error) {
	for {
		frame := r.scan()
		if errors.Is(r.err, ErrTooLong) {
			return Frame{}, r.err
		}
		if frame.Message != nil || frame.Junk != "" {
			return frame, nil
		}
		if len(r.unread) == 0 && r.err != nil {
			return Frame{}, r.err
		}
	}
}

// scan takes all up to the end of a message or of a line.
func (r *Reader) scan() (frame Frame) {
	at, plain := 0, 0 // unread[plain:at] is not JSON
	for r.has(at+1) && r.unread[at] != '\n' {
		if r.unread[at] != '{' {
			at++
			continue
		}
		value, end := r.objectAt(at)
		if value != nil {
			frame.Damaged = frame.Damaged || messageLike.Match(r.unread[plain:at])
			if frame.Message = value.message(); frame.Message != nil {
				words := wordsIn(r.unread[:at])
				frame.Junk, frame.Logged = string(bytes.TrimSpace(r.unread[:at])), words != nil
				frame.Twice, frame.Copy = r.repeats(written{r.unread[at:end], frame.Logged, isLog(words)}, frame.Message.ID != nil && frame.Message.Method != "")
				frame.Loose = frame.Logged || bytes.Contains(r.unread[at:end], []byte("\n")) || frame.Junk == "[" || frame.Junk == ","
				frame.Declared = value.JSONRPC != nil
				r.discard(end)
				return frame
			}
			frame.Damaged, plain = frame.Damaged || value.damaged() && !logWords.Match(r.unread[:min(at, 200)]), end
		}
		at = end
	}
	if frame.Damaged = frame.Damaged || messageLike.Match(r.unread[plain:at]); frame.Damaged {
		frame.Message = standIn(r.unread[:at])
	}
	frame.Junk = string(bytes.TrimSpace(r.unread[:at]))
	r.discard(min(at+1, len(r.unread)))
	return frame
}

// discard drops n bytes. A buffer that has grown for them goes too, or an idle agent would hold it.
func (r *Reader) discard(n int) {
	if r.unread = r.unread[n:]; n > maxRecentBytes {
		r.unread = append([]byte(nil), r.unread...)
	}
}

// objectAt decodes the object that starts there, and returns its end. If there is
// none, it returns the place from which to look for another.
func (r *Reader) objectAt(start int) (_ *envelope, end int) {
	source := &objectSource{Reader: r, at: start}
	decoder := json.NewDecoder(source)
	var value envelope
	err := decoder.Decode(&value)
	if err == nil {
		return &value, start + int(decoder.InputOffset())
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		// A message that starts inside a broken string is noticed at its third byte.
		return nil, start + max(1, int(syntax.Offset)-len(`{"j`))
	}
	if r.unread[source.at-1] == '\n' {
		return nil, source.at - 1
	}
	return nil, source.at
}

// objectSource is the output from one place on. It ends before a line that starts
// another message, which would otherwise pass for a member of one that was cut off.
type objectSource struct {
	*Reader
	at    int
	begun bool
}

func (s *objectSource) Read(b []byte) (int, error) {
	if !s.has(s.at+1) || s.begun && s.unread[s.at-1] == '\n' && s.unread[s.at] == '{' && s.has(s.at+2) && s.unread[s.at+1] == '"' {
		return 0, io.EOF
	}
	piece := s.unread[s.at:min(s.at+len(b), len(s.unread))]
	if i := bytes.IndexByte(piece, '\n'); i >= 0 {
		piece = piece[:i+1]
	}
	s.at, s.begun = s.at+len(piece), true
	return copy(b, piece), nil
}

// has reads until there are n unread bytes, and reports whether there are.
func (r *Reader) has(n int) bool {
	for len(r.unread) < n && r.err == nil {
		if len(r.unread) > MaxMessageBytes {
			r.err = ErrTooLong
			break
		}
		if len(r.unread) == cap(r.unread) {
			r.unread = slices.Grow(r.unread, max(readBytes, len(r.unread)))
		}
		var got int
		got, r.err = r.in.Read(r.unread[len(r.unread):min(cap(r.unread), MaxMessageBytes+1)])
		r.unread = r.unread[:len(r.unread)+got]
	}
	return len(r.unread) >= n
}

// repeats spots an agent that logs its messages as it sends them. Chunks may well be alike,
// so only a log's words right next to it make one a copy. A request has an id, so it is meant once.
func (r *Reader) repeats(now written, isRequest bool) (twice, copied bool) {
	for i, earlier := range slices.Backward(r.recent) {
		if now.logged == earlier.logged {
			continue
		}
		next, inLog := i == len(r.recent)-1, now.inLog || earlier.inLog
		if !next && !inLog && !isRequest || !bytes.Equal(encode(now.message), encode(earlier.message)) {
			continue
		}
		if twice = true; isRequest || next && inLog {
			r.recent = slices.Delete(r.recent, i, i+1)
			return true, true
		}
		break
	}
	if n := len(r.recent); n > 0 && len(r.recent[n-1].message) > maxRecentBytes {
		r.recent = slices.Delete(r.recent, n-1, n)
	} else if n == maxRecent {
		r.recent = slices.Delete(r.recent, 0, 1)
	}
	r.recent = append(r.recent, now)
	return twice, false
}

// isLog tells the start of a log's line from a note of progress, such as "Writing... ".
func isLog(words []byte) bool {
	return words != nil && logWords.Match(words) && !progressEnd.Match(words)
}

// wordsIn returns junk without its terminal codes, or nil if no words are left.
func wordsIn(junk []byte) []byte {
	if len(junk) == 0 {
		return nil
	}
	if text := terminalCodes.ReplaceAll(junk, nil); bytes.ContainsFunc(text, unicode.IsLetter) || bytes.ContainsAny(text, "<>←→") {
		return text
	}
	return nil
}
