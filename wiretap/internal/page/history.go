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
	entries []entry
	last    uint64
	bytes   int
	changed chan struct{} // nil while nobody waits
}

type entry struct {
	*trace.Record
	Number uint64 `json:"number"`
}

// A batch is the answer to one poll.
type batch struct {
	Run     string  `json:"run"`
	Target  string  `json:"target"`
	Last    uint64  `json:"last"`
	Dropped uint64  `json:"dropped"` // the number of the last record forgotten
	Records []entry `json:"records"`
}

// Keep is a trace.Sink.
func (h *history) Keep(r *trace.Record) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.bytes += weight(r)
	for len(h.entries) == maxRecords || h.bytes > maxBytes && len(h.entries) > 0 {
		h.bytes -= weight(h.entries[0].Record)
		h.entries[0], h.entries = entry{}, h.entries[1:]
	}
	h.last++
	h.entries = append(h.entries, entry{r, h.last})
	if h.changed != nil {
		close(h.changed)
		h.changed = nil
	}
}

// after returns the records that follow the numbered one, and a channel that is
// closed at the next.
func (h *history) after(number uint64) (news batch, changed <-chan struct{}) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.changed == nil {
		h.changed = make(chan struct{})
	}
	dropped := h.last - uint64(len(h.entries))
	seen := min(max(number, dropped), h.last) - dropped
	return batch{Last: h.last, Dropped: dropped, Records: append([]entry{}, h.entries[seen:]...)}, h.changed
}

func weight(r *trace.Record) int {
	const perArtifact, perHeader = 128, 32
	size := len(r.Body) + len(r.Method) + len(r.URL) + len(r.Text) + len(r.Cause) + len(r.Artifacts)*perArtifact
	for _, h := range r.Headers {
		size += len(h.Name) + len(h.Value) + perHeader
	}
	return size
}
