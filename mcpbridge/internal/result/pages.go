package result

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"unicode/utf8"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/shared/parts"
	"github.com/ambassy/ambassy/shared/safetext"
)

// What keys, headings and punctuation cost, at most, in either form.
const (
	pageOverhead     = 260
	artifactOverhead = 80
	dataOverhead     = 28
	fileOverhead     = 220
	// minRoom keeps pages moving when an agent's ids leave no room at all.
	minRoom = 128
)

var errBadCursor = errors.New("that cursor is not one that a result gave; pass nextCursor exactly, or leave it out to read from the start")

// Cursor is where a page starts.
type Cursor struct {
	Digest        string // of the Pages
	piece, offset int
}

// ParseCursor reads a Result's NextCursor.
func ParseCursor(text string) (c Cursor, err error) {
	_, err = fmt.Sscanf(text, "%12s.%d.%d", &c.Digest, &c.piece, &c.offset)
	if err != nil || c.String() != text || c.piece < 0 || c.offset < 0 {
		return Cursor{}, errBadCursor
	}
	return c, nil
}

func (c Cursor) String() string { return fmt.Sprintf("%s.%d.%d", c.Digest, c.piece, c.offset) }

// Pages is a Report laid out for paging.
type Pages struct {
	*Report
	pieces   []piece
	overview Overview
	artifact string // the name that was asked for, if the pages hold only that
	digest   string
}

// Paginate lays out all of a report.
func (r *Report) Paginate() *Pages {
	return &Pages{Report: r, pieces: r.split(everything), overview: r.overview()}
}

// Digest identifies the content. A cursor carries it, so that it works on
// a later read of the same output and on nothing else. The first call must not
// run beside another.
func (ps *Pages) Digest() string {
	if ps.digest == "" {
		hash := sha256.New()
		_, _ = fmt.Fprintf(hash, "%q %q %q", ps.Agent, ps.TaskID, ps.State)
		if ps.Direct { // with no task, only the request tells two answers apart
			_, _ = fmt.Fprintf(hash, " %q", ps.RequestID)
		}
		for _, p := range ps.pieces {
			_, _ = fmt.Fprintf(hash, "%d %q %q %d ", p.kind, p.artifact().ID, p.name, len(p.content))
			_, _ = io.WriteString(hash, p.content)
		}
		ps.digest = fmt.Sprintf("%x", hash.Sum(nil)[:6])
	}
	return ps.digest
}

// FirstCall returns the tool call that reads the first page from the Cache.
func (ps *Pages) FirstCall() string {
	return toolCall{IDs: ps.locator(), Cursor: Cursor{Digest: ps.Digest()}.String()}.to("a2a_task")
}

// Whole returns the report on one page.
func (ps *Pages) Whole() *Result { return ps.page(Cursor{}, math.MaxInt/4, math.MaxInt) }

// First returns the first page, with at most limit bytes in each form.
func (ps *Pages) First(limit int) *Result { return ps.page(Cursor{}, limit, maxImageBytes) }

// Page returns the page that starts at a cursor.
func (ps *Pages) Page(at Cursor, limit int) (*Result, error) {
	if at.Digest != ps.Digest() || at.piece >= len(ps.pieces) {
		return nil, errBadCursor
	}
	p := ps.pieces[at.piece]
	if at.offset > 0 && (at.offset >= len(p.content) || p.kind != kindBinaryFile && !utf8.RuneStart(p.content[at.offset])) {
		return nil, errBadCursor
	}
	return ps.page(at, limit, maxImageBytes), nil
}

const morePages = "The result goes on: make the next call for the rest."

func (ps *Pages) page(at Cursor, limit, imageRoom int) *Result {
	meaning, next := ps.advice()
	errorBytes, _ := parts.FitText(ps.Error, max(limit/4, 512))
	result := &Result{
		IDs: ps.IDs, Outcome: ps.Outcome, State: ps.State, failed: ps.Failed(),
		Error: safetext.Head(ps.Error, errorBytes), Note: sentences(ps.Note, meaning), Next: next,
	}
	ids := jsonSize(ps.Agent, string(ps.TaskID), ps.ContextID, ps.RequestID)
	head := pageOverhead + 2*ids + jsonSize(result.Error, result.Note, next, morePages)
	if ps.artifact != "" {
		head += artifactOverhead + 2*jsonSize(ps.artifact)
	}
	// However long the answer is, the first page says what came of the work.
	if at.piece == 0 && at.offset == 0 {
		result.Overview = ps.overview.within(max(limit-head, 0) / 2)
		head += result.size()
	}
	room := max(limit-head, minRoom)
	page := builder{result: result, room: room, imageRoom: imageRoom, shown: map[*a2a.Artifact]*Artifact{}}

	for ; at.piece < len(ps.pieces); at.piece, at.offset = at.piece+1, 0 {
		taken, finished := page.take(ps.pieces[at.piece], at.offset)
		if finished {
			continue
		}
		at.Digest, at.offset = ps.Digest(), at.offset+taken
		result.NextCursor = at.String()
		result.Next = toolCall{IDs: ps.locator(), Artifact: ps.artifact, Cursor: result.NextCursor}.to("a2a_task")
		result.Note = sentences(result.Note, morePages)
		if next != "" {
			result.Note += " After that: " + next
		}
		break
	}
	return result
}

// A builder fills one page. It always takes something of its first
// piece, so that paging ends whatever the limit.
type builder struct {
	result          *Result
	room, imageRoom int
	used            bool
	shown           map[*a2a.Artifact]*Artifact
}

// take puts as much of a piece on the page as fits, starting at offset.
func (b *builder) take(p piece, offset int) (taken int, finished bool) {
	overhead := b.overhead(p)
	room, rest := b.room-overhead, p.content[offset:]
	if !b.used {
		room = max(room, minRoom)
	}
	if room < 0 {
		return 0, false
	}

	var cost int
	switch p.kind {
	case kindText:
		taken, cost = parts.FitText(rest, room)
	case kindData:
		taken, cost = parts.FitText(rest, room)
		if taken < len(rest) && b.used {
			// On a page of its own it may stay whole. If not, its pieces come
			// before the whole values of their page, so the order is never in doubt.
			return 0, false
		}
	case kindTextFile: // shown in the text and again as a resource
		taken, cost = parts.FitText(rest, room/2)
		cost *= 2
	case kindBinaryFile:
		taken = min(len(rest), room/4*3)
		cost = (taken + 2) / 3 * 4
	case kindLink: // shown in the text and again as a link
		if taken, cost = len(rest), 2*jsonSize(rest); cost > room && b.used {
			return 0, false
		}
	case kindOmitted:
		if taken, cost = len(rest), dataOverhead+jsonSize(rest, p.omitted); cost > room && b.used {
			return 0, false
		}
	case kindImage:
		if taken = len(rest); taken > b.imageRoom {
			return 0, false
		}
		b.imageRoom -= taken
	}
	if taken == 0 && rest != "" {
		return 0, false
	}
	b.room, b.used = b.room-overhead-cost, true
	b.put(p, offset, rest[:taken])
	return taken, taken == len(rest)
}

func (b *builder) overhead(p piece) int {
	cost := dataOverhead
	if p.kind > kindOmitted {
		// A resource's URI repeats the name, percent-encoded.
		cost = fileOverhead + 2*jsonSize(p.name, p.mediaType) + 3*len(p.name)
	}
	if owner := p.artifact(); b.shown[owner] == nil {
		cost += artifactOverhead + jsonSize(string(owner.ID), label(owner.Name))
	}
	return cost
}

// statusOwner stands for the status message where it has more than statusText
// and statusData can hold: files, or data that is larger than a page.
var statusOwner = &a2a.Artifact{ID: "status", Name: "status"}

func (p piece) artifact() *a2a.Artifact {
	if p.owner == nil {
		return statusOwner
	}
	return p.owner
}

func (b *builder) put(p piece, offset int, content string) {
	whole := len(content) == len(p.content)
	switch {
	case p.owner == nil && p.kind == kindText:
		b.result.StatusText = content
		return
	case p.owner == nil && p.kind == kindData && whole:
		b.result.StatusData = append(b.result.StatusData, json.RawMessage(content))
		return
	}

	owner := p.artifact()
	artifact := b.shown[owner]
	if artifact == nil {
		artifact = &Artifact{ID: owner.ID, Name: label(owner.Name)}
		b.shown[owner] = artifact
		b.result.Artifacts = append(b.result.Artifacts, artifact)
	}
	file := File{Name: p.name, MediaType: p.mediaType, Size: len(p.content), Offset: offset}
	switch p.kind {
	case kindText:
		artifact.Text = content
		return
	case kindData:
		if whole {
			artifact.Data = append(artifact.Data, json.RawMessage(content))
		} else if artifact.DataText = content; offset+len(content) == len(p.content) {
			artifact.DataText += "\n"
		}
		return
	case kindOmitted:
		artifact.Omitted, artifact.Fetch = p.omitted, content
		return
	case kindLink:
		file.Size, file.URL = 0, content
	case kindImage:
		file.Image, file.Attached = []byte(content), true
	case kindTextFile:
		file.Text = content
	case kindBinaryFile:
		file.Bytes = []byte(content)
	}
	artifact.Files = append(artifact.Files, file)
}
