package page

import (
	"slices"
	"sync"

	"github.com/ambassy/ambassy/wiretap/internal/trace"
)

// The history keeps the newest records within both bounds.
const (
	maxRecords = 5000
	maxBytes   = 16 << 20
)

// A history has the newest records of this run.
type history struct {
	mu      sync.Mutex
	records []*trace.Record
	last    uint64 // the number of the newest
	bytes   int
	changed chan struct{} // nil while nobody waits
}

// Keep is a trace.Sink.
func (h *history) Keep(r *trace.Record) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.bytes += weight(r)
	for len(h.records) == maxRecords || h.bytes > maxBytes && len(h.records) > 0 {
		h.bytes -= weight(h.records[0])
		h.records[0], h.records = nil, h.records[1:]
	}
	h.records, h.last = append(h.records, r), r.Number
	if h.changed != nil {
		close(h.changed)
		h.changed = nil
	}
}

// after returns the records that follow the numbered one, and a channel that is
// closed at the next.
func (h *history) after(number uint64) (news []*trace.Record, changed <-chan struct{}) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.changed == nil {
		h.changed = make(chan struct{})
	}
	dropped := h.last - uint64(len(h.records))
	seen := min(max(number, dropped), h.last) - dropped
	return slices.Clone(h.records[seen:]), h.changed
}

func weight(r *trace.Record) int {
	const perArtifact, perHeader, perOutline = 128, 32, 32 << 10
	size := len(r.Body) + len(r.Method) + len(r.URL) + len(r.Text) + len(r.Cause) + len(r.Artifacts)*perArtifact
	if r.Truncated {
		size += perOutline
	}
	for _, h := range r.Headers {
		size += len(h.Name) + len(h.Value) + perHeader
	}
	return size
}
