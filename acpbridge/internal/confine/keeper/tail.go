package keeper

import (
	"io"
	"sync"
	"unicode/utf8"
)

// Tail keeps the end of what is written to it. It is safe for concurrent use.
type Tail struct {
	mu    sync.Mutex
	limit int
	data  []byte
}

// NewTail returns a Tail that keeps at most limit bytes.
func NewTail(limit int) *Tail { return &Tail{limit: limit} }

func (t *Tail) Write(b []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.data = append(t.data, b...)
	// Letting it grow to twice the limit keeps the cost of a byte constant. One byte
	// more than the limit stays, by which Text knows of the cut.
	if len(t.data) > 2*t.limit {
		t.data = t.data[:copy(t.data, t.data[len(t.data)-t.limit-1:])]
	}
	return len(b), nil
}

// ReadFrom spares [io.Copy] its buffer of 32 KiB, which each running sandbox would hold.
func (t *Tail) ReadFrom(r io.Reader) (int64, error) {
	return io.CopyBuffer(struct{ io.Writer }{t}, struct{ io.Reader }{r}, make([]byte, min(t.limit+1, 32<<10)))
}

// Text returns what is kept, cut from the front on a character boundary, and
// whether anything was cut.
func (t *Tail) Text() (text string, cut bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	start := max(0, len(t.data)-t.limit)
	for end := min(start+utf8.UTFMax-1, len(t.data)); start > 0 && start < end && !utf8.RuneStart(t.data[start]); {
		start++
	}
	return string(t.data[start:]), start > 0
}

func (t *Tail) String() string {
	text, _ := t.Text()
	return text
}
