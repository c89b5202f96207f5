package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/acpbridge/internal/api/admin"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

const (
	// entriesAtOnce are shown when a conversation opens, and added by each tap on "earlier".
	entriesAtOnce = 150
	// maxChangedEntries are sent to a page that is open. One that is further behind starts afresh.
	maxChangedEntries = 1000
)

// timeline is a stretch of a transcript.
type timeline struct {
	Ref     domain.Ref
	Entries []entryView
	// Earlier and Later count the entries on each side. Dropped counts those that are no longer stored.
	Earlier, Later, Dropped int
	// Partial says that Entries has only what the browser lacks.
	Partial bool

	cursor stretch
}

// stretch is what a browser has: the entries from first to last, as they were at version.
type stretch struct{ version, first, last int64 }

func (s stretch) String() string { return fmt.Sprint(s.version, s.first, s.last) }

// AtEnd reports whether new entries belong to this stretch.
func (t timeline) AtEnd() bool { return t.cursor.last == math.MaxInt64 }

// Precedes reports whether an entry is before this stretch. The browser has it only if the reader has loaded earlier ones.
func (t timeline) Precedes(seq int64) bool { return seq < t.cursor.first }

// First and Next are the places of its first entry, and after its last.
func (t timeline) First() string { return strconv.FormatInt(t.cursor.first, 10) }
func (t timeline) Next() string  { return strconv.FormatInt(t.cursor.last+1, 10) }

// timeline reads the stretch that a URL names: the latest, that with the entry "at", or that "before" an entry.
func (c *console) timeline(r *http.Request, head heading) (timeline, error) {
	ctx := r.Context()
	var has stretch
	if _, err := fmt.Sscan(cursorOf(r), &has.version, &has.first, &has.last); err == nil && has.version > 0 {
		changed, err := c.transcript(ctx, head.Ref, domain.TranscriptQuery{Since: has.version, Limit: maxChangedEntries})
		if err != nil {
			return timeline{}, err
		}
		if changed.Later == 0 && changed.Version >= has.version {
			has.version = finalUpTo(changed, head)
			entries := slices.DeleteFunc(changed.Entries, func(e domain.Entry) bool { return e.Seq > has.last })
			return timeline{Ref: head.Ref, Entries: viewsOf(head, entries), Dropped: changed.Dropped, Partial: true, cursor: has}, nil
		}
	}

	before, badBefore := wholeNumber(r, "before")
	at, badAt := wholeNumber(r, "at")
	if err := cmp.Or(badBefore, badAt); err != nil {
		return timeline{}, err
	}
	found, err := c.transcript(ctx, head.Ref, domain.TranscriptQuery{Before: int64(before), Limit: entriesAtOnce})
	if err == nil && r.URL.Query().Has("at") && found.Earlier > 0 && len(found.Entries) > 0 && int64(at) < found.Entries[0].Seq {
		// No entry has the place 0, which in a query means none.
		found, err = c.transcript(ctx, head.Ref, domain.TranscriptQuery{After: cmp.Or(int64(at)-1, -1), Limit: entriesAtOnce})
	}
	shown := stretch{version: finalUpTo(found, head), first: math.MinInt64, last: math.MaxInt64}
	if n := len(found.Entries); n > 0 && found.Earlier > 0 {
		shown.first = found.Entries[0].Seq
	}
	if n := len(found.Entries); n > 0 && found.Later > 0 {
		shown.last = found.Entries[n-1].Seq
	}
	return timeline{Ref: head.Ref, Entries: viewsOf(head, found.Entries), Earlier: found.Earlier, Later: found.Later, Dropped: found.Dropped, cursor: shown}, err
}

// finalUpTo is the version after which entries must be sent again. An ending is shown with
// what its task changed, which head lacks if it was read before that task had ended.
func finalUpTo(found domain.Transcript, head heading) int64 {
	version := found.Version
	for _, entry := range found.Entries {
		if entry.Kind == domain.EntryEnding && head.Task(a2a.TaskID(entry.TaskID)).State.Section() != domain.Ended {
			version = min(version, entry.Version-1)
		}
	}
	return version
}

// transcript is empty for a conversation whose first entry is still to be written.
func (c *console) transcript(ctx context.Context, ref domain.Ref, query domain.TranscriptQuery) (domain.Transcript, error) {
	found, err := c.api.Transcript(ctx, ref, query)
	if errors.Is(err, admin.ErrNotFound) {
		err = nil
	}
	return found, err
}

// earlierEntries is what takes the place of the link to them.
func (c *console) earlierEntries(r *http.Request) (page, error) {
	head, err := c.heading(r)
	if err != nil {
		return page{}, err
	}
	earlier, err := c.timeline(r, head)
	return page{Template: "conversation", Fragment: "entries", Data: earlier}, err
}

// entryContent is what a fold holds.
func (c *console) entryContent(r *http.Request) (page, error) {
	ref, badRef := refOf(r)
	seq, badSeq := wholeNumber(r, "seq")
	if err := cmp.Or(badRef, badSeq); err != nil {
		return page{}, err
	}
	found, err := c.api.Transcript(r.Context(), ref, domain.TranscriptQuery{Seq: int64(seq), Limit: 1})
	if err != nil {
		return page{}, err
	} else if len(found.Entries) == 0 {
		return page{}, fmt.Errorf("the entry was %w; it was dropped to keep the transcript within its limit", admin.ErrNotFound)
	}
	return page{Template: "conversation", Fragment: "entry-content", Data: entryView{Entry: found.Entries[0], Ref: ref}}, nil
}

// wholeNumber reads a number from the URL. It is 0 if the URL has none.
func wholeNumber(r *http.Request, key string) (int, error) {
	n, err := strconv.Atoi(cmp.Or(r.URL.Query().Get(key), "0"))
	if err != nil {
		return 0, badRequest(fmt.Sprintf("%q in the address is not a whole number", key))
	}
	return n, nil
}
