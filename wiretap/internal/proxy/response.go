package proxy

import (
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/ambassy/ambassy/wiretap/internal/capture"
	"github.com/ambassy/ambassy/wiretap/internal/trace"
)

// headerWait is how long a response's headers wait for its first bytes.
const headerWait = time.Millisecond

// A buffer is all of a response that the tap holds at a time. The next read
// waits for the last write, so a slow client slows the agent.
type buffer [32 << 10]byte

// relay passes a response on, and reports it.
func (p *Proxy) relay(ctx context.Context, w http.ResponseWriter, response *http.Response, x *trace.Exchange) {
	header := w.Header()
	closing := header["Connection"]
	header["Content-Type"], header["Date"] = nil, nil // or the server would make them up
	maps.Copy(header, response.Header)
	dropHopByHop(header)
	if closing != nil {
		header["Connection"] = closing
	}
	for name := range response.Trailer {
		header.Add("Trailer", name)
	}
	if response.ContentLength < 0 {
		header.Set("Transfer-Encoding", "chunked") // or the server would give a short body a length, and drop its trailers
	}
	w.WriteHeader(response.StatusCode)

	body := capture.Buffer{Limit: p.Recorder.CaptureLimit()}
	watch, rest := body.Add, body.Take
	var frames *capture.Splitter
	if isEventStream(response.Header) {
		if coding := response.Header.Get("Content-Encoding"); coding == "" || coding == "identity" {
			frames = capture.NewSplitter(body.Limit)
			watch, rest = func(chunk []byte) { frames.Add(chunk, x.Frame) }, frames.Rest
		} else {
			x.Notice("the stream is compressed: it is passed on as it comes, but shown as one body at its end")
		}
	}
	x.Response(response.StatusCode, response.Header, frames != nil)

	readErr, writeErr := p.pump(w, response, watch)
	switch {
	case readErr == nil && writeErr == nil:
		for name, values := range response.Trailer {
			header[http.TrailerPrefix+name] = values
			delete(header, name)
		}
		x.End(trace.Complete, "", rest())
		return
	case errors.Is(context.Cause(ctx), errStopping):
		// A comment is the one thing that can be said without forging an event.
		if frames != nil && frames.Between() && writeErr == nil && response.ContentLength < 0 {
			_, _ = io.WriteString(w, ": "+errStopping.Error()+"\n\n")
		}
		x.End(trace.Stopped, errStopping.Error(), rest())
	case writeErr != nil || ctx.Err() != nil:
		x.End(trace.ClientLeft, "the client left", rest())
	default:
		x.End(trace.Broken, "the agent broke off: "+readErr.Error(), rest())
	}
	// Returning would close the response in good order, and the client would
	// take a part for the whole.
	_ = http.NewResponseController(w).Flush()
	panic(http.ErrAbortHandler)
}

// pump copies the body, and shows watch each chunk once the client has it.
func (p *Proxy) pump(w http.ResponseWriter, response *http.Response, watch func([]byte)) (readErr, writeErr error) {
	control := http.NewResponseController(w)
	takeHeaders := func() {}
	if response.ContentLength < 0 { // the first bytes may be long in coming
		takeHeaders = flushSoon(control)
	}
	buf, _ := p.buffers.Get().(*buffer)
	defer p.buffers.Put(buf)
	for readErr == nil && writeErr == nil {
		var n int
		n, readErr = response.Body.Read(buf[:])
		if takeHeaders(); n == 0 {
			continue
		}
		// The last chunk leaves with the end of the response.
		if _, writeErr = w.Write(buf[:n]); writeErr == nil && readErr == nil {
			writeErr = control.Flush()
		}
		watch(buf[:n])
	}
	if errors.Is(readErr, io.EOF) {
		readErr = nil
	}
	return readErr, writeErr
}

// flushSoon sends the headers alone, unless takeBack is called first. Usually the
// first bytes came with them, and one write does for both.
func flushSoon(control *http.ResponseController) (takeBack func()) {
	flushed := make(chan struct{})
	timer := time.AfterFunc(headerWait, func() {
		defer close(flushed)
		_ = control.Flush() // the next write fails too
	})
	return sync.OnceFunc(func() {
		if !timer.Stop() {
			<-flushed
		}
	})
}

func isEventStream(header http.Header) bool {
	mediaType, _, _ := strings.Cut(header.Get("Content-Type"), ";")
	return strings.EqualFold(strings.TrimSpace(mediaType), "text/event-stream")
}
