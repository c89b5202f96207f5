package state

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/mcpbridge/internal/result"
)

const (
	// Lifetime is how long a request id is remembered.
	Lifetime = 24 * time.Hour
	// maxRecords bounds memory and the folder alike. Requests that still wait
	// for the agent's first event come on top.
	maxRecords = 2000
)

// Record is what is known of one request.
type Record struct {
	result.IDs
	// Digest is of the agent and the content. It is empty if the bridge made the
	// id: nobody will repeat the request under it, so it need not go to disk.
	Digest string    `json:"digest"`
	Asked  string    `json:"asked"` // the start of its text
	Time   time.Time `json:"time"`
	// Accepted is set once the agent has been seen to take the request.
	Accepted bool `json:"accepted,omitempty"`
	// MessageID is set if the agent takes a message that is sent again under it as the same one.
	MessageID string `json:"messageId,omitempty"`
	// Steers is set if the request was a message to a task at work.
	Steers bool `json:"steers,omitempty"`
	// Answer is the key in the result cache, if the agent answered with a message.
	Answer string `json:"answer,omitempty"`
	// State is the last one seen. It is not stored.
	State a2a.TaskState `json:"-"`
}

func (r *Record) expired() bool { return time.Since(r.Time) >= Lifetime }

// resendable reports whether the request's fate is unknown, and sending it again would tell.
func (r *Record) resendable() bool { return !r.Accepted && r.MessageID != "" && r.Digest != "" }

// Request holds a Record that its sender may still be filling in.
type Request struct {
	// Settled is closed when the sender has learnt all that it will of whether
	// the agent took the request.
	Settled chan struct{}

	record  atomic.Pointer[Record]
	pending bool // Settled is open; guarded by the lock of Requests
}

// Record returns the record as it stands, or nil after Withdraw. It is read-only.
func (r *Request) Record() *Record { return r.record.Load() }

func newRequest(record *Record, pending bool) *Request {
	request := &Request{Settled: make(chan struct{}), pending: pending}
	request.record.Store(record)
	if !pending {
		close(request.Settled)
	}
	return request
}

// Requests remembers which task each request started, so that a caller that
// hung up can find its work, and a repeated request does it only once. Requests
// with a digest also go to a folder, where other processes find them.
type Requests struct {
	mu     sync.Mutex
	folder folder
	own    []*Request // this process's, oldest first
}

// OpenRequests keeps its files in dir. A folder that cannot be used is reported
// once, and memory then has to do.
func OpenRequests(dir string, report func(error)) *Requests {
	return &Requests{folder: folder{dir: dir, report: report}}
}

// Claim enters a request. If first is true, the caller must send it and then
// call Settle or Withdraw. Otherwise the request is the earlier one of that id.
// An earlier one that may be sent again is claimed anew, with its own record.
func (s *Requests) Claim(record Record) (request *Request, first bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	record.Time = time.Now()
	if record.Digest != "" {
		earlier := s.findOwn(record.RequestID)
		if earlier == nil {
			// It is not kept in memory, because its process may yet add the task id.
			if stored := s.folder.claim(&record); stored != nil {
				earlier = newRequest(stored, false)
			}
		}
		if earlier != nil {
			if first := earlier.Record(); earlier.pending || !first.resendable() || first.Digest != record.Digest {
				return earlier, false
			}
			record = *earlier.Record()
			s.own = slices.DeleteFunc(s.own, func(other *Request) bool { return other == earlier })
		}
	}
	request = newRequest(&record, true)
	s.own = append(s.own, request)
	for len(s.own) > maxRecords {
		oldest := slices.IndexFunc(s.own, func(other *Request) bool { return !other.pending })
		if oldest < 0 {
			break
		}
		s.own = slices.Delete(s.own, oldest, oldest+1)
	}
	return request, true
}

// Update replaces a request's record.
func (s *Requests) Update(request *Request, record Record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := *request.record.Swap(&record)
	if before.State = record.State; record.Digest != "" && before != record {
		s.folder.replace(&record)
	}
}

// Settle is Update, and releases those who wait for the request. The sender may
// call it again when it knows more.
func (s *Requests) Settle(request *Request, record Record) {
	s.Update(request, record)
	s.mu.Lock()
	defer s.mu.Unlock()
	if request.pending {
		request.pending = false
		close(request.Settled)
	}
}

// Withdraw frees the id of a request that certainly started no work.
func (s *Requests) Withdraw(request *Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.own = slices.DeleteFunc(s.own, func(other *Request) bool { return other == request })
	if record := request.record.Swap(nil); record.Digest != "" {
		s.folder.remove(record.RequestID)
	}
	close(request.Settled)
}

// Find returns the request of an id, or nil.
func (s *Requests) Find(id string) *Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	if request := s.findOwn(id); request != nil {
		return request
	}
	if record := s.folder.read(id); record != nil {
		return newRequest(record, false)
	}
	return nil
}

func (s *Requests) findOwn(id string) *Request {
	for _, request := range s.own {
		if record := request.Record(); record.RequestID == id && (request.pending || !record.expired()) {
			if !request.pending && record.resendable() { // another process may have sent it again
				request.record.Store(cmp.Or(s.folder.read(id), record))
			}
			return request
		}
	}
	return nil
}

// Recent returns this process's records that match, newest first.
func (s *Requests) Recent(match func(*Record) bool) (records []*Record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, request := range slices.Backward(s.own) {
		if record := request.Record(); match(record) && !record.expired() {
			records = append(records, record)
		}
	}
	return records
}
