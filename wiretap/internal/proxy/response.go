package proxy

import (
	"context"
	"errors"
	"io"
	"maps"
	"net/http"

	"github.com/ambassy/ambassy/wiretap/internal/capture"
	"github.com/ambassy/ambassy/wiretap/internal/trace"
)

// A download is both ends of ReverseProxy's copy of a response, since
// ReverseProxy does not say which of them failed.
type download struct {
	http.ResponseWriter // to the client
	io.ReadCloser       // from the agent; nil until it has answered

	trace             *trace.Exchange
	readErr, writeErr error
	chunked           bool
	body              capture.Buffer
	frames            *capture.Splitter // instead of body, for a stream
}

// begin reports the start of a response, and has its body read through d.
func (d *download) begin(response *http.Response, limit int) {
	d.ReadCloser, response.Body, d.body.Limit = response.Body, d, limit
	switch {
	case !capture.IsStream(response.Header):
	case capture.Coding(response.Header) == "":
		d.frames = capture.NewSplitter(limit)
	default:
		d.trace.Notice("the stream is compressed: it is passed on as it comes, but shown only at its end")
	}
	d.trace.Response(response.StatusCode, maps.Clone(response.Header), d.frames != nil)

	// ReverseProxy is kept from seeing a stream by its type or its length. It would
	// send the headers and the end in writes of their own, at a tenth more CPU time.
	// A nil header keeps the server from making one up.
	d.Header()["Content-Type"], d.Header()["Date"] = response.Header["Content-Type"], nil
	delete(response.Header, "Content-Type")
	if d.chunked = response.ContentLength < 0; d.chunked {
		d.Header().Set("Transfer-Encoding", "chunked")
		response.ContentLength = 0
	}
}

func (d *download) Read(p []byte) (n int, err error) {
	n, d.readErr = d.ReadCloser.Read(p)
	return n, d.readErr
}

// Write passes a chunk on at once, and then captures it. The last one leaves
// with the end of the response.
func (d *download) Write(p []byte) (n int, err error) {
	if n, d.writeErr = d.ResponseWriter.Write(p); d.writeErr == nil && d.readErr == nil {
		d.writeErr = d.FlushError()
	}
	if d.frames != nil {
		d.frames.Add(p, d.trace.Frame)
	} else {
		d.body.Add(p)
	}
	return n, d.writeErr
}

func (d *download) FlushError() error { return http.NewResponseController(d.ResponseWriter).Flush() }

// end reports how the response ended, if there was one. ctx is the request's.
func (d *download) end(ctx context.Context) {
	if d.ReadCloser == nil {
		return
	}
	rest := d.body.Take()
	complete := errors.Is(d.readErr, io.EOF) && d.writeErr == nil
	if d.frames != nil {
		if complete {
			d.frames.Finish(d.trace.Frame)
		}
		rest = d.frames.Rest()
	}
	switch {
	case complete:
		d.trace.End(trace.Complete, "", rest)
		return
	case errors.Is(context.Cause(ctx), errStopping):
		// A comment between two frames is the one thing that can be said without forging an event.
		if d.frames != nil && d.frames.HasComments() && rest.Size == 0 && d.writeErr == nil && d.chunked {
			_, _ = io.WriteString(d.ResponseWriter, ": "+errStopping.Error()+"\n\n")
		}
		d.trace.End(trace.Stopped, errStopping.Error(), rest)
	case d.writeErr != nil || ctx.Err() != nil:
		d.trace.End(trace.ClientLeft, "the client left", rest)
	default:
		d.trace.End(trace.Broken, "the agent broke off: "+d.readErr.Error(), rest)
	}
	_ = d.FlushError() // ReverseProxy's panic would drop what is buffered
}
