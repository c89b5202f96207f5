package trace

import (
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/ambassy/ambassy/shared/safetext"
	"github.com/ambassy/ambassy/wiretap/internal/capture"
	"github.com/ambassy/ambassy/wiretap/internal/wire"
)

// The most that a record keeps of a summary, and of a name or id.
const (
	maxText = 400
	maxName = 200
)

// An account is what has been learnt of an exchange.
type account struct {
	call, taskID, contextID string
	credentials             []string         // from its headers and query, in case it repeats them
	masker                  *safetext.Masker // that knows them; nil while there are none
	frames                  int
	size                    int64
	check                   streamCheck
}

func (x *Exchange) describeRequest(s *step) {
	query := x.hideQuery(x.query)
	r := &Record{Type: TypeRequest, Method: x.method, Headers: x.maskHeaders(x.requestHeader)}
	path := x.mask(x.path)
	r.URL = path
	if query != "" {
		r.URL += "?" + x.mask(query)
	}
	call := wire.ReadCall(x.method, path, x.keepBody(r, s.sample, x.requestHeader))
	x.call = clip(call.Name)
	x.learn(call.TaskID, call.ContextID)
	x.check.existing = call.TaskID != "" || r.Truncated
	r.Version, r.Text = call.Version, call.Text
	x.emit(s, r)
	x.emitFault(s, checkVersion(call, x.requestHeader, x.query))
}

func (x *Exchange) describeResponse(s *step) {
	r := &Record{Type: TypeResponse, Status: x.status, Stream: x.stream, Outcome: s.outcome, Cause: x.mask(s.text)}
	r.Headers = x.maskHeaders(x.responseHeader)
	if x.keepEvent(r, x.keepBody(r, s.sample, x.responseHeader)).Kind == "" && x.status >= http.StatusBadRequest {
		r.Text = strings.TrimSpace(r.Body)
	}
	x.emit(s, r)
}

func (x *Exchange) describeFrame(s *step) {
	x.frames++
	x.size += s.sample.Size
	r := &Record{Type: TypeFrame}
	payload, hasData := capture.Payload(x.keepBody(r, s.sample, nil))
	if !hasData || payload == "" {
		r.Text = strings.TrimSpace(r.Body)
		x.emit(s, r)
		if r.Truncated {
			x.check.event(wire.Event{}, true)
		}
		return
	}
	event := x.keepEvent(r, payload)
	if event.Kind == "" {
		r.Text = payload
	}
	x.emit(s, r)
	x.emitFault(s, x.check.event(event, r.Truncated))
}

func (x *Exchange) describeEnd(s *step) {
	r := &Record{Type: TypeEnd, Frames: x.frames, Outcome: s.outcome, Cause: x.mask(s.text)}
	x.keepBody(r, s.sample, nil)
	r.Size += x.size
	if s.outcome == Complete || s.outcome == Broken { // else it was not the agent that stopped
		x.emitFault(s, x.check.end(s.sample.Size > 0))
	}
	x.emit(s, r)
}

func (x *Exchange) describeNotice(s *step) {
	x.emit(s, &Record{Type: TypeNotice, Text: x.mask(s.text)})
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
	masked := x.mask(body)
	if r.Truncated {
		// Masking shortens the text, which must not pull the lookahead into view.
		limit -= max(len(body)-len(masked), 0)
	}
	r.Body = masked
	if len(masked) > limit {
		r.Body, r.Truncated = safetext.Head(masked, limit), true
	}
	if r.Truncated {
		return wire.Mend(r.Body)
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

func (x *Exchange) emitFault(s *step, found []fault) {
	for _, f := range found {
		x.emit(s, &Record{Type: TypeFault, Fault: f.code, Text: f.text})
	}
}

func (x *Exchange) emit(s *step, r *Record) {
	r.Exchange, r.Time, r.Elapsed = x.id, s.at, s.at.Sub(x.start)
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
