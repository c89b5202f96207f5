package keeper

import (
	"sync"
	"unicode/utf8"
)

// Tail keeps the end of what is written to it. It is safe for concurrent use.
type Tail struct {
	mu    sync.Mutex
	limit int
	total int64
	data  []byte
}

// NewTail returns a Tail that keeps at most limit bytes.
func NewTail(limit int) *Tail { return &Tail{limit: limit} }

func (t *Tail) Write(b []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.total += int64(len(b))
	t.data = append(t.data, b...)
	// Letting it grow to twice the limit keeps the cost of a byte constant.
	if len(t.data) > 2*t.limit {
		t.data = t.data[:copy(t.data, t.data[len(t.data)-t.limit:])]
	}
	return len(b), nil
}

// Text returns what is kept, cut from the front on a character boundary, and
// whether anything was cut.
func (t *Tail) Text() (text string, cut bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	kept := t.data[max(0, len(t.data)-t.limit):]
	cut = t.total > int64(len(kept))
	for i := 0; cut && i < utf8.UTFMax-1 && len(kept) > 0 && !utf8.RuneStart(kept[0]); i++ {
		kept = kept[1:]
	}
	return string(kept), cut
}

func (t *Tail) String() string {
	text, _ := t.Text()
	return text
}
