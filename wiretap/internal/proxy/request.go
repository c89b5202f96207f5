package proxy

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/ambassy/ambassy/wiretap/internal/capture"
	"github.com/ambassy/ambassy/wiretap/internal/trace"
)

// smallBody is the size up to which a body is read before it is sent. It then
// leaves in one write with its headers, and needs no watching.
const smallBody = 32 << 10

// A requestBody is a request's body on its way to the agent. The transport reads
// it on a goroutine of its own, which may outlast the response.
type requestBody struct {
	small string // the whole body, if it was read first; all else is then unused

	source   io.Reader
	control  *http.ResponseController
	exchange *trace.Exchange
	reading  sync.Mutex // held during a read of source

	mu       sync.Mutex
	seen     capture.Buffer
	err      error // that ended source
	reported bool
	released bool
}

// attachBody gives out the body of in, and sees to it that x hears of the request.
func (p *Proxy) attachBody(w http.ResponseWriter, in, out *http.Request, x *trace.Exchange) (*requestBody, error) {
	out.ContentLength = in.ContentLength
	limit := p.Recorder.CaptureLimit()
	if in.ContentLength < 0 || in.ContentLength > smallBody {
		b := &requestBody{source: in.Body, control: http.NewResponseController(w), exchange: x, seen: capture.Buffer{Limit: limit}}
		_ = b.control.EnableFullDuplex() // an agent may answer before it has read everything; HTTP/2 always can
		out.Body, out.Trailer = io.NopCloser(b), in.Trailer
		return b, nil
	}
	data := make([]byte, in.ContentLength)
	n, err := io.ReadFull(in.Body, data)
	body := string(data[:n])
	x.Request(capture.Sample{Data: body[:min(n, limit)], Size: int64(n)})
	if n > 0 {
		// With GetBody, the transport tries again if an idle connection proves dead
		// before anything was written to it.
		out.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(body)), nil }
		out.Body = io.NopCloser(strings.NewReader(body))
	}
	return &requestBody{small: body}, err
}

func (b *requestBody) Read(p []byte) (int, error) {
	b.reading.Lock()
	defer b.reading.Unlock()
	b.mu.Lock()
	released, ended := b.released, b.err
	b.mu.Unlock()
	if ended != nil {
		return 0, ended
	}
	if released {
		return 0, http.ErrBodyReadAfterClose
	}

	n, err := b.source.Read(p)

	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.reported {
		b.seen.Add(p[:n])
	}
	if err != nil {
		b.err = err
		b.report()
	}
	return n, err
}

func (b *requestBody) report() {
	if !b.reported {
		b.reported = true
		b.exchange.Request(b.seen.Take())
	}
}

// settle is called once the agent has answered or failed. It reports the request
// as far as it has come, and returns the error if the client's side broke.
func (b *requestBody) settle(w http.ResponseWriter, r *http.Request) error {
	if b.source == nil {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.report()
	if errors.Is(b.err, io.EOF) {
		return nil
	}
	if r.ProtoMajor == 1 {
		w.Header().Set("Connection", "close") // release may interrupt a read, which spoils the connection
	}
	return b.err
}

// release ends the transport's reading, which must not outlast the handler.
func (b *requestBody) release() {
	if b.source == nil {
		return
	}
	b.mu.Lock()
	b.released = true
	ended := b.err != nil
	b.mu.Unlock()
	if ended {
		return
	}
	// The guard gives each read a new deadline, so one that has only just begun
	// can undo ours.
	for {
		idle := b.reading.TryLock()
		_ = b.control.SetReadDeadline(time.Now())
		if idle {
			b.reading.Unlock()
			return
		}
		time.Sleep(time.Millisecond)
	}
}
