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

	"github.com/ambassy/ambassy/shared/safetext"
	"github.com/ambassy/ambassy/wiretap/internal/capture"
	"github.com/ambassy/ambassy/wiretap/internal/wire"
)

// The most that a record keeps of a summary, and of a name or id.
const (
	maxText = 400
	maxName = 200
)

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
		call := wire.ReadCall(r.Method, r.URL, x.keepBody(r, body, x.request.Header))
		if query != "" {
			r.URL += "?" + x.masker.Mask(query)
		}
		x.call = clip(call.Name)
		x.learn(call.TaskID, call.ContextID)
		x.check.existing = call.TaskID != "" || r.Truncated
		r.Version, r.Text = call.Version, call.Text
		x.emit(r)
		x.checkVersion(call)
	})
}

// Response reports the status and headers. Unless a stream follows, they are
// recorded at the end, with the body.
func (x *Exchange) Response(status int, header http.Header, stream bool) {
	x.status, x.responseHeader, x.stream = status, header, stream
	if stream {
		x.add("", func() {
			x.emit(&Record{Type: TypeResponse, Status: status, Stream: true, Headers: x.maskHeaders(header)})
		})
	}
}

// Frame reports one frame of a stream.
func (x *Exchange) Frame(frame capture.Sample) {
	x.add(frame.Data, func() {
		x.frames++
		x.size += frame.Size
		r := &Record{Type: TypeFrame}
		payload := capture.Payload(x.keepBody(r, frame, nil))
		event := x.keepEvent(r, payload)
		if event.Kind == "" {
			r.Text = cmp.Or(payload, strings.TrimSpace(r.Body))
		}
		x.emit(r)
		if payload != "" || r.Truncated {
			x.check.event(event, r.Truncated)
		}
	})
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
			x.keepBody(r, rest, nil)
			r.Type, r.Frames, r.Size = TypeEnd, x.frames, r.Size+x.size
			if outcome == Complete || outcome == Broken { // else it was not the agent that stopped
				x.check.end(rest.Size > 0)
			}
		} else {
			r.Type, r.Status, r.Headers = TypeResponse, x.status, x.maskHeaders(x.responseHeader)
			if x.keepEvent(r, x.keepBody(r, rest, x.responseHeader)).Kind == "" && x.status >= http.StatusBadRequest {
				r.Text = strings.TrimSpace(r.Body)
			}
		}
		x.emit(r)
	})
}

// keepBody puts a sample into the record, masked and within the limit, and
// returns it in the form to parse.
func (x *Exchange) keepBody(r *Record, sample capture.Sample, header http.Header) string {
	r.Size = sample.Size
	body, limit := sample.Data, x.recorder.limit
	r.Truncated = sample.Size > int64(len(body))
	if coding := capture.Coding(header); coding != "" && body != "" {
		var whole bool
		if body, whole = unpack(body, coding, x.recorder.CaptureLimit()); body == "" {
			r.Body, r.Truncated = fmt.Sprintf("(not shown: the body is encoded as %q)", clip(coding)), false
			return ""
		}
		r.Truncated = !whole
	}
	masked := x.masker.Mask(body)
	if r.Truncated {
		// Masking shortens the text, which must not pull the lookahead into view.
		limit -= max(len(body)-len(masked), 0)
	}
	r.Body = masked
	if len(masked) > limit {
		r.Body, r.Truncated = safetext.Head(masked, limit), true
	}
	if r.Truncated {
		return wire.CloseString(r.Body)
	}
	return r.Body
}

// unpack returns the start of a compressed body, or "" if it cannot be read.
func unpack(packed, coding string, limit int) (body string, whole bool) {
	if coding != "gzip" {
		return "", false
	}
	reader, err := gzip.NewReader(strings.NewReader(packed))
	if err != nil {
		return "", false
	}
	var out strings.Builder
	_, err = io.CopyN(&out, reader, int64(limit))
	return out.String(), errors.Is(err, io.EOF)
}

func (x *Exchange) keepEvent(r *Record, payload string) wire.Event {
	event := wire.ReadEvent(payload)
	x.learn(event.TaskID, event.ContextID)
	r.Kind, r.State, r.Text = event.Kind, clip(event.State), event.Text
	r.Append, r.LastChunk, r.Artifacts = event.Append, event.LastChunk, event.Artifacts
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
