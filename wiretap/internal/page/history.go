package page

import (
	"sync"

	"github.com/ambassy/ambassy/wiretap/internal/trace"
)

// The history keeps the newest records within both bounds.
const (
	maxRecords = 5000
	maxBytes   = 16 << 20
)

// A history numbers records from 1 and forgets the oldest.
type history struct {
	mu      sync.Mutex
	ring    [maxRecords]*trace.Record
	dropped uint64 // the number of the last record forgotten
	last    uint64
	bytes   int
	changed chan struct{} // nil while nobody waits
}

func (h *history) add(r *trace.Record) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.bytes += weight(r)
	for h.last-h.dropped == maxRecords || h.bytes > maxBytes && h.dropped < h.last {
		h.dropped++
		h.bytes -= weight(h.ring[h.dropped%maxRecords])
		h.ring[h.dropped%maxRecords] = nil
	}
	h.last++
	h.ring[h.last%maxRecords] = r
	if h.changed != nil {
		close(h.changed)
		h.changed = nil
	}
}

// after returns the records that follow the numbered one, the number of the
// last, and how many have been forgotten. If there are none to return, it gives
// a channel that is closed at the next.
func (h *history) after(number uint64) (records []*trace.Record, last, dropped uint64, changed <-chan struct{}) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for n := max(number, h.dropped); n < h.last; n++ {
		records = append(records, h.ring[(n+1)%maxRecords])
	}
	if len(records) == 0 {
		if h.changed == nil {
			h.changed = make(chan struct{})
		}
		changed = h.changed
	}
	return records, h.last, h.dropped, changed
}

func weight(r *trace.Record) int {
	const perArtifact, perHeader = 128, 32
	size := len(r.Body) + len(r.Method) + len(r.URL) + len(r.Text) + len(r.Cause) + len(r.Artifacts)*perArtifact
	for _, h := range r.Headers {
		size += len(h.Name) + len(h.Value) + perHeader
	}
	return size
}
