package trace

import (
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/ambassy/ambassy/shared/safetext"
	"github.com/ambassy/ambassy/wiretap/internal/capture"
	"github.com/ambassy/ambassy/wiretap/internal/wire"
)

// The most that a record keeps of a summary, and of a name or id.
const (
	maxText = 400
	maxName = 200
)

// maxUnpacking is how many times the capture limit a body is unpacked for its outline.
const maxUnpacking = 16

// An Exchange is one request with its response. The proxy reports to it in
// order: Request, then Response, then any Frame, then End. Each call only
// queues its arguments, which must not change afterwards.
type Exchange struct {
	recorder *Recorder
	id       uint64
	start    time.Time
	request  *http.Request

	status         int
	responseHeader http.Header
	stream         bool

	// What has been learnt so far. The recorder's goroutine alone touches it.
	at                      time.Time // of the step that is being described
	call, taskID, contextID string
	credentials             []string         // from its headers and query, in case it repeats them
	masker                  *safetext.Masker // that knows them and the token
	frames                  int
	size                    int64
	check                   streamCheck
}

// Begin starts the clock of an exchange.
func (r *Recorder) Begin(request *http.Request) *Exchange {
	x := &Exchange{recorder: r, id: r.lastID.Add(1), start: time.Now(), request: request}
	x.check.exchange = x
	return x
}

// Request reports the request with its body.
func (x *Exchange) Request(body capture.Sample) {
	x.add(body.Data, func() {
		query := x.hideQuery(x.request.URL.RawQuery)
		r := &Record{Type: TypeRequest, Method: x.request.Method, Headers: x.maskHeaders(x.request.Header)}
		r.URL = x.masker.Mask(x.request.URL.EscapedPath())
		start, outline := x.keepBody(r, body, x.request.Header)
		call := wire.ReadCall(r.Method, r.URL, start)
		if r.Truncated {
			call = call.WithOutline(wire.ReadCall(r.Method, r.URL, outline))
		}
		if query != "" {
			r.URL += "?" + x.masker.Mask(query)
		}
		x.call = clip(call.Name)
		x.learn(call.TaskID, call.ContextID)
		x.check.existing = call.TaskID != "" || r.Truncated
		r.Version, r.Sends, r.Message, r.Text = call.Version, wire.Sends(call.Name), call.Message, call.Text
		x.emit(r)
		x.checkVersion(call)
	})
}

// Response reports the status and headers. Unless a stream follows, they are
// recorded at the end, with the body.
func (x *Exchange) Response(status int, header http.Header, stream bool) {
	x.status, x.responseHeader, x.stream = status, header, stream
	if stream {
		x.add("", x.beginStream)
	}
}

func (x *Exchange) beginStream() {
	x.emit(&Record{Type: TypeResponse, Status: x.status, Stream: true, Headers: x.maskHeaders(x.responseHeader)})
}

// Frame reports one frame of a stream.
func (x *Exchange) Frame(frame capture.Sample) {
	x.add(frame.Data, func() { x.frame(frame) })
}

func (x *Exchange) frame(frame capture.Sample) {
	x.frames++
	x.size += frame.Size
	r := &Record{Type: TypeFrame}
	start, outline := x.keepBody(r, frame, nil)
	payload := capture.Payload(start)
	event := x.keepEvent(r, payload, capture.Payload(outline))
	x.emit(r)
	if payload != "" || r.Truncated {
		x.check.event(event, r.Truncated)
	}
}

// Notice reports something that the tap did or could not do.
func (x *Exchange) Notice(text string) {
	x.add("", func() { x.emit(&Record{Type: TypeNotice, Text: x.masker.Mask(text)}) })
}

// End reports how the exchange ended, with the response's body, or with what a
// stream left of an unfinished frame.
func (x *Exchange) End(outcome Outcome, cause string, rest capture.Sample) {
	x.add(rest.Data, func() {
		r := &Record{Outcome: outcome, Cause: x.masker.Mask(cause)}
		if x.stream {
			x.endStream(r, rest)
			return
		}
		r.Type, r.Status, r.Headers = TypeResponse, x.status, x.maskHeaders(x.responseHeader)
		start, outline := x.keepBody(r, rest, x.responseHeader)
		if frames, rest := splitStream(r); len(frames) > 0 {
			x.beginStream()
			for _, frame := range frames {
				x.frame(frame)
			}
			x.endStream(&Record{Outcome: r.Outcome, Cause: r.Cause}, rest)
			return
		}
		x.keepEvent(r, start, outline)
		x.emit(r)
	})
}

// endStream reads an unfinished frame too: an agent may only have left out the last blank line.
func (x *Exchange) endStream(r *Record, rest capture.Sample) {
	start, outline := x.keepBody(r, rest, nil)
	if payload := capture.Payload(start); gjson.Valid(payload) || gjson.Valid(capture.Payload(outline)) {
		x.keepEvent(r, payload, capture.Payload(outline))
	}
	r.Type, r.Frames, r.Size = TypeEnd, x.frames, r.Size+x.size
	if r.Outcome == Complete || r.Outcome == Broken { // else it was not the agent that stopped
		x.check.end(rest.Size > 0)
	}
	x.emit(r)
}

// splitStream finds the frames of a response that proves to be a stream of
// events, though it was compressed or had another media type.
func splitStream(r *Record) (frames []capture.Sample, rest capture.Sample) {
	if r.Truncated || gjson.Valid(strings.TrimPrefix(r.Body, "\ufeff")) {
		return nil, rest
	}
	isA2A := false
	add := func(frame capture.Sample) {
		payload := capture.Payload(frame.Data)
		frames, isA2A = append(frames, frame), isA2A || gjson.Valid(payload) && wire.ReadEvent(payload).Kind != ""
	}
	splitter := capture.NewSplitter(len(r.Body))
	splitter.Add([]byte(r.Body), add)
	if splitter.Finish(add); !isA2A {
		return nil, rest
	}
	return frames, splitter.Rest()
}

// keepBody puts a sample into the record, masked and within the limit. It returns
// that in the form to parse, and if it is cut, a form that has the end as well.
func (x *Exchange) keepBody(r *Record, sample capture.Sample, header http.Header) (start, outline string) {
	r.Size = sample.Size
	r.Truncated = sample.Size > int64(len(sample.Data))
	if coding := capture.Coding(header); coding != "" && sample.Data != "" {
		var whole bool
		if sample, whole = unpack(sample.Data, coding, x.recorder.CaptureLimit()); sample.Data == "" {
			r.Body, r.Truncated = fmt.Sprintf("(not shown: the body is encoded as %q)", clip(coding)), false
			return "", ""
		}
		r.Truncated = !whole
	}
	masked, limit := x.masker.Mask(sample.Data), x.recorder.limit
	if r.Truncated {
		// Masking shortens the text, which must not pull the lookahead into view.
		limit -= max(len(sample.Data)-len(masked), 0)
		outline = x.masker.Mask(sample.Outline)
	} else if len(masked) > limit {
		outline = capture.SampleOf(masked, limit).Outline
	}
	r.Body = masked
	if len(masked) > limit {
		r.Body, r.Truncated = safetext.Head(masked, limit), true
	}
	if r.Truncated {
		return wire.CloseString(r.Body), outline
	}
	return r.Body, ""
}

// unpack samples a compressed body. The sample is empty if that cannot be read.
func unpack(packed, coding string, limit int) (sample capture.Sample, whole bool) {
	if coding != "gzip" {
		return sample, false
	}
	reader, err := gzip.NewReader(strings.NewReader(packed))
	if err != nil {
		return sample, false
	}
	out := capture.Buffer{Limit: limit}
	size, err := io.CopyN(&out, reader, int64(limit)*maxUnpacking)
	return out.Take(), errors.Is(err, io.EOF) && size <= int64(limit)
}

func (x *Exchange) keepEvent(r *Record, payload, outline string) wire.Event {
	event := wire.ReadEvent(payload)
	if outline != "" {
		event = event.WithOutline(wire.ReadEvent(outline))
	}
	x.learn(event.TaskID, event.ContextID)
	x.recorder.learnKeyNames(event.KeyNames)
	r.setEvent(event)
	r.quoteUnread(payload)
	return event
}

func (x *Exchange) learn(taskID, contextID string) {
	if taskID != x.taskID {
		x.taskID = cmp.Or(clip(taskID), x.taskID)
	}
	if contextID != x.contextID {
		x.contextID = cmp.Or(clip(contextID), x.contextID)
	}
}

func (x *Exchange) emit(r *Record) {
	x.recorder.lastNumber++
	r.Run, r.Number = x.recorder.run, x.recorder.lastNumber
	r.Exchange, r.Time, r.Elapsed = x.id, x.at, x.at.Sub(x.start)
	r.Call, r.TaskID, r.ContextID = x.call, x.taskID, x.contextID
	r.Text = safetext.Shorten(r.Text, maxText)
	for _, sink := range x.recorder.sinks {
		sink(r)
	}
}

// clip copies, so that a short name does not keep its whole body in memory.
func clip(text string) string {
	return strings.Clone(safetext.Shorten(text, maxName))
}
