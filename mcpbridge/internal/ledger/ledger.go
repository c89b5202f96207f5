// Package ledger remembers which task each request started, so that a caller
// that hung up can find its work, and a repeated request does it only once.
package ledger

import (
	"container/list"
	"errors"
	"sync"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/mcpbridge/internal/result"
)

const (
	// Lifetime is how long a request id is remembered.
	Lifetime = 24 * time.Hour
	// maxRecords bounds memory and the folder alike. Requests that still wait
	// for the agent's first word come on top.
	maxRecords = 2000
)

// ErrConflict is the error for a known request id with other content.
var ErrConflict = errors.New("this requestId was already used for a different message; use a new requestId for new work, or a2a_task with this one to read the first")

// Record is what is known of one request.
type Record struct {
	result.IDs
	Digest string    `json:"digest"` // of the agent and the content
	Asked  string    `json:"asked"`  // the start of its text
	Time   time.Time `json:"time"`
	// Accepted is set once the agent has been seen to take the request.
	Accepted bool `json:"accepted,omitempty"`
	// Answer is the edition on the shelf, if the agent answered with a message.
	Answer string `json:"answer,omitempty"`
	// State is the last one seen. It is not stored.
	State a2a.TaskState `json:"-"`
}

// Entry is a Record that its sender may still be filling in.
type Entry struct {
	ledger  *Ledger
	settled chan struct{}
	durable bool

	// Guarded by the ledger's lock.
	record    Record
	withdrawn bool
	place     *list.Element
}

// Ledger holds recent requests in memory. Those whose id the caller chose also
// go to a folder, where a restarted bridge, or another one, finds them.
type Ledger struct {
	folder *folder

	mu      sync.Mutex
	entries map[string]*Entry
	order   list.List // of *Entry, oldest first
}

// New returns a ledger that keeps its files in dir. A folder that cannot be
// used is reported once, and the ledger carries on in memory.
func New(dir string, report func(error)) *Ledger {
	return &Ledger{folder: &folder{dir: dir, report: report}, entries: map[string]*Entry{}}
}

// Claim enters a request. If first is true, the caller must send it and then
// call Settle or Withdraw. Otherwise the entry is that of the earlier request.
func (l *Ledger) Claim(record Record, durable bool) (entry *Entry, first bool, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	record.Time = time.Now()
	entry = l.live(record.RequestID)
	if entry == nil && durable {
		if earlier, taken := l.folder.claim(record); taken {
			entry = l.stored(earlier)
		}
	}
	if entry != nil {
		if entry.record.Digest != record.Digest {
			return entry, false, ErrConflict
		}
		return entry, false, nil
	}

	entry = &Entry{ledger: l, record: record, durable: durable, settled: make(chan struct{})}
	l.entries[record.RequestID], entry.place = entry, l.order.PushBack(entry)
	for place := l.order.Front(); l.order.Len() > maxRecords && place != nil; {
		oldest := place.Value.(*Entry)
		if place = place.Next(); oldest.isSettled() {
			l.drop(oldest)
		}
	}
	return entry, true, nil
}

// Find returns the entry of a request id, or nil.
func (l *Ledger) Find(requestID string) *Entry {
	l.mu.Lock()
	defer l.mu.Unlock()
	if entry := l.live(requestID); entry != nil {
		return entry
	}
	if record, ok := l.folder.read(requestID); ok {
		return l.stored(record)
	}
	return nil
}

// Recent returns this process's latest records that match, newest first.
func (l *Ledger) Recent(limit int, match func(Record) bool) []Record {
	l.mu.Lock()
	defer l.mu.Unlock()
	var records []Record
	for place := l.order.Back(); place != nil && len(records) < limit; place = place.Prev() {
		if record := place.Value.(*Entry).record; match(record) && time.Since(record.Time) < Lifetime {
			records = append(records, record)
		}
	}
	return records
}

func (l *Ledger) live(requestID string) *Entry {
	entry := l.entries[requestID]
	if entry != nil && entry.isSettled() && time.Since(entry.record.Time) >= Lifetime {
		l.drop(entry)
		return nil
	}
	return entry
}

// stored wraps another process's record. It is not kept in memory, because
// that process may yet add the task id.
func (l *Ledger) stored(record Record) *Entry {
	entry := &Entry{ledger: l, record: record, settled: make(chan struct{})}
	close(entry.settled)
	return entry
}

func (l *Ledger) drop(entry *Entry) {
	delete(l.entries, entry.record.RequestID)
	l.order.Remove(entry.place)
}

// Settled is closed when the sender has learnt all that it will of whether
// the agent took the request.
func (e *Entry) Settled() <-chan struct{} { return e.settled }

func (e *Entry) isSettled() bool {
	select {
	case <-e.settled:
		return true
	default:
		return false
	}
}

// Record returns the record as it stands. It is false after Withdraw.
func (e *Entry) Record() (Record, bool) {
	e.ledger.mu.Lock()
	defer e.ledger.mu.Unlock()
	return e.record, !e.withdrawn
}

// Settle updates the record and releases those who wait for it. The sender may
// call it again when it knows more.
func (e *Entry) Settle(update func(*Record)) {
	e.ledger.mu.Lock()
	defer e.ledger.mu.Unlock()
	before := e.record
	update(&e.record)
	if before.State = e.record.State; e.durable && before != e.record {
		e.ledger.folder.replace(e.record)
	}
	if !e.isSettled() {
		close(e.settled)
	}
}

// Withdraw frees the id of a request that certainly started no work.
func (e *Entry) Withdraw() {
	e.ledger.mu.Lock()
	defer e.ledger.mu.Unlock()
	e.withdrawn = true
	e.ledger.drop(e)
	if e.durable {
		e.ledger.folder.remove(e.record.RequestID)
	}
	close(e.settled)
}
