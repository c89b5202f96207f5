package transcript

import (
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

const (
	// maxUnwrittenBytes of one task's entries wait for a store that is slow or full. The agent is never held up, so the rest is lost.
	maxUnwrittenBytes = 16 << 20
	retryAfter        = 5 * time.Second
)

// draft is one task's part of a transcript, as far as it is unwritten or may still change.
type draft struct {
	recorder *Recorder
	key      domain.Key
	task     string

	mu sync.Mutex
	folding

	unwritten []*item
	bytes     int // of those
	spent     domain.Budget
	losing    bool // since the last write
	asked     bool // the store will come for a write
	uncreated bool // the store does not have the task yet
	dropped   bool // the conversation has gone to another replica
}

// item is an entry in the making. What is added to it in pieces is masked when it is written, so a secret can span them.
type item struct {
	domain.Entry
	speech *speech
	call   *call

	unwritten bool
	bytes     int // as counted in the draft
}

func (r *Recorder) newDraft(key domain.Key, task string) *draft {
	return &draft{recorder: r, key: key, task: task}
}

// change runs edit with the draft locked, and sees to it that the result is written.
func (d *draft) change(edit func(*draft)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	edit(d)
	if d.asked || d.dropped || len(d.unwritten) == 0 && d.spent == (domain.Budget{}) {
		return
	}
	d.asked = true
	w := &write{draft: d, withTask: d.uncreated}
	if request := (domain.TranscriptWrite{Key: d.key, Take: w.take, Done: w.done}); d.uncreated {
		d.recorder.store.SaveTranscriptWithTask(a2a.TaskID(d.task), request)
	} else {
		d.recorder.store.SaveTranscriptSoon(request)
	}
}

// newItem returns an entry that is in the transcript once it has been touched.
func (d *draft) newItem(kind domain.EntryKind) (*item, editor) {
	it := &item{Entry: domain.Entry{TaskID: d.task, Time: time.Now().UTC().Truncate(time.Millisecond), Kind: kind}}
	return it, d.editorOf(it)
}

func (d *draft) editorOf(it *item) editor { return editor{d.recorder.secrets.Known(), &it.Cut} }

// touch notes that an item is new or has changed.
func (d *draft) touch(it *item) {
	if !it.unwritten {
		it.unwritten, it.bytes, d.unwritten = true, 0, append(d.unwritten, it)
	}
	size := it.size()
	d.bytes, it.bytes = d.bytes+size-it.bytes, size
}

func (d *draft) interrupt(it *item) {
	if it.Open {
		it.Open, it.Interrupted = false, true
		d.touch(it)
	}
}

// full reports whether the agent's work must go unrecorded for now, and says so in the transcript.
func (d *draft) full() bool {
	if d.bytes > maxUnwrittenBytes && !d.losing {
		it, _ := d.newItem(domain.EntryNotice)
		it.Text, it.Cut, d.losing = "Some of what the agent said and did is missing here, because it could not be stored in time.", true, true
		d.touch(it)
	}
	return d.losing
}

// size is roughly the memory that the item takes.
func (it *item) size() int {
	size := 500 + len(it.Text) + len(it.Plan)*200
	if it.speech != nil {
		size += it.speech.text.Len()
	}
	if it.call != nil {
		size += it.call.size()
	}
	if p := it.Permission; p != nil {
		size += len(p.Title) + len(p.Command) + len(p.Paths)*200
	}
	return size
}

// entry returns the item as it now stands. The result shares nothing that will change.
func (it *item) entry(e editor) domain.Entry {
	entry := it.Entry
	e.cut = &entry.Cut
	if it.speech != nil {
		entry.Text = it.speech.render(e)
	}
	if it.call != nil {
		entry.Tool = it.call.render(e, it.Open)
	}
	return entry
}

// write is one visit of the store's.
type write struct {
	*draft
	withTask, taken bool
	items           []*item
	cost            domain.Budget
}

func (w *write) take() domain.TranscriptChange {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.taken, w.items, w.cost = true, w.unwritten, w.spent
	w.unwritten, w.bytes, w.spent = nil, 0, domain.Budget{}
	change, e := domain.TranscriptChange{Spent: w.cost}, editor{masker: w.recorder.secrets.Known()}
	for _, it := range w.items {
		it.unwritten, change.Entries = false, append(change.Entries, it.entry(e))
	}
	// From here on a change needs a write of its own, which must be in line before the task's next commit.
	w.asked, w.uncreated = false, false
	return change
}

func (w *write) done(seqs []int64, err error) {
	switch {
	case err != nil && w.withTask: // there is no task
		w.recorder.locked(func() { delete(w.recorder.tasks, w.task) })
		return
	case errors.Is(err, domain.ErrNotHolder): // the next holder goes on from what is stored
		w.drop()
		return
	case err != nil:
		w.retry()
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for i, it := range w.items {
		it.Seq = seqs[i]
	}
	w.losing = false
}

// retry puts back what could not be written. The next event asks for another write, or else a timer does.
func (w *write) retry() {
	w.mu.Lock()
	defer w.mu.Unlock()
	since := w.unwritten
	w.unwritten, w.bytes, w.spent, w.asked = nil, 0, w.spent.Plus(w.cost), w.asked && w.taken
	for _, it := range since {
		it.unwritten = false
	}
	for _, it := range slices.Concat(w.items, since) {
		w.touch(it)
	}
	time.AfterFunc(retryAfter, func() { w.change(func(*draft) {}) })
}
