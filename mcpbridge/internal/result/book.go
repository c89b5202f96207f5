package result

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/a2aproject/a2a-go/v2/a2a"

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

// ErrBadCursor is the error for a cursor that no page gave out.
var ErrBadCursor = errors.New("that cursor is not one that a result gave; pass nextCursor exactly, or leave it out to read from the start")

// Cursor is a place in a Book.
type Cursor struct {
	Edition       string // which Book
	piece, offset int
}

// ParseCursor reads a Result's NextCursor.
func ParseCursor(text string) (Cursor, error) {
	fields := strings.Split(text, ".")
	if len(fields) != 3 {
		return Cursor{}, ErrBadCursor
	}
	piece, err1 := strconv.ParseUint(fields[1], 10, 31)
	offset, err2 := strconv.ParseUint(fields[2], 10, 31)
	if err1 != nil || err2 != nil {
		return Cursor{}, ErrBadCursor
	}
	return Cursor{fields[0], int(piece), int(offset)}, nil
}

func (c Cursor) String() string { return fmt.Sprintf("%s.%d.%d", c.Edition, c.piece, c.offset) }

// Book is a Report laid out for paging.
type Book struct {
	*Report
	row     []piece
	edition string
}

// NewBook lays a report out.
func NewBook(report *Report) *Book { return &Book{Report: report, row: report.pieces()} }

// Edition is a digest of the content. A cursor carries it, so that it works on
// a later read of the same output and on nothing else. The first call must not
// run beside another.
func (b *Book) Edition() string {
	if b.edition == "" {
		digest := sha256.New()
		_, _ = fmt.Fprintf(digest, "%q %q %q", b.Agent, b.TaskID, b.State)
		for _, p := range b.row {
			_, _ = fmt.Fprintf(digest, "%d %q %q %d ", p.kind, p.artifact().ID, p.name, len(p.content))
			_, _ = io.WriteString(digest, p.content)
		}
		b.edition = fmt.Sprintf("%x", digest.Sum(nil)[:6])
	}
	return b.edition
}

// Size is about how much memory the book holds on to.
func (b *Book) Size() int {
	size := 1 << 10
	for _, p := range b.row {
		size += 2*len(p.content) + 256
	}
	return size
}

// Open returns the call that reads the first page from the shelf.
func (b *Book) Open() string {
	return call{IDs: b.handle(), Cursor: Cursor{Edition: b.Edition()}.String()}.to("a2a_task")
}

// Whole returns the report on one page.
func (b *Book) Whole() *Result { return b.page(Cursor{}, math.MaxInt/4, math.MaxInt) }

// First returns the first page, with at most limit bytes in each form.
func (b *Book) First(limit int) *Result { return b.page(Cursor{}, limit, maxImageBytes) }

// Page returns the page that starts at a cursor.
func (b *Book) Page(at Cursor, limit int) (*Result, error) {
	if at.Edition != b.Edition() || at.piece >= len(b.row) {
		return nil, ErrBadCursor
	}
	p := b.row[at.piece]
	if at.offset > 0 && (at.offset >= len(p.content) || p.kind != kindBinaryFile && !utf8.RuneStart(p.content[at.offset])) {
		return nil, ErrBadCursor
	}
	return b.page(at, limit, maxImageBytes), nil
}

const morePages = "The result goes on: make the next call for the rest."

func (b *Book) page(at Cursor, limit, imageRoom int) *Result {
	meaning, next := b.advice()
	errorBytes, _ := fit(b.Error, max(limit/4, 512))
	result := &Result{
		IDs: b.IDs, Outcome: b.Outcome, State: b.State, Failed: b.Failed(),
		Error: safetext.Head(b.Error, errorBytes), Note: sentences(b.Note, meaning), Next: next,
	}
	ids := weight(b.Agent, string(b.TaskID), b.ContextID, b.RequestID)
	head := pageOverhead + 2*ids + weight(result.Error, result.Note, next, morePages)
	room := max(limit-head, minRoom)
	sheet := sheet{result: result, room: room, imageRoom: imageRoom, shown: map[*a2a.Artifact]*Artifact{}}

	for ; at.piece < len(b.row); at.piece, at.offset = at.piece+1, 0 {
		taken, finished := sheet.take(b.row[at.piece], at.offset)
		if finished {
			continue
		}
		at.Edition, at.offset = b.Edition(), at.offset+taken
		result.NextCursor = at.String()
		result.Next = call{IDs: b.handle(), Cursor: result.NextCursor}.to("a2a_task")
		result.Note = sentences(result.Note, morePages)
		if next != "" {
			result.Note += " After that: " + next
		}
		break
	}
	return result
}

// A sheet is a page being filled. It always takes something of its first
// piece, so that paging ends whatever the limit.
type sheet struct {
	result          *Result
	room, imageRoom int
	used            bool
	shown           map[*a2a.Artifact]*Artifact
}

// take puts as much of a piece on the page as fits, starting at offset.
func (s *sheet) take(p piece, offset int) (taken int, finished bool) {
	overhead := s.overhead(p)
	room, rest := s.room-overhead, p.content[offset:]
	if !s.used {
		room = max(room, minRoom)
	}
	if room < 0 {
		return 0, false
	}

	var cost int
	switch p.kind {
	case kindText:
		taken, cost = fit(rest, room)
	case kindData:
		taken, cost = fit(rest, room)
		if taken < len(rest) && s.used {
			// On a page of its own it may stay whole. If not, its pieces come
			// before the whole values of their page, so the order is never in doubt.
			return 0, false
		}
	case kindTextFile: // shown in the text and again as a resource
		taken, cost = fit(rest, room/2)
		cost *= 2
	case kindBinaryFile:
		taken = min(len(rest), room/4*3)
		cost = (taken + 2) / 3 * 4
	case kindLink: // shown in the text and again as a link
		if taken, cost = len(rest), 2*weight(rest); cost > room && s.used {
			return 0, false
		}
	case kindImage:
		if taken = len(rest); taken > s.imageRoom {
			return 0, false
		}
		s.imageRoom -= taken
	}
	if taken == 0 && rest != "" {
		return 0, false
	}
	s.room, s.used = s.room-overhead-cost, true
	s.put(p, offset, rest[:taken])
	return taken, taken == len(rest)
}

func (s *sheet) overhead(p piece) int {
	cost := dataOverhead
	if p.kind > kindData {
		// A resource's URI repeats the name, percent-encoded.
		cost = fileOverhead + 2*weight(p.name, p.mediaType) + 3*len(p.name)
	}
	if owner := p.artifact(); s.shown[owner] == nil {
		cost += artifactOverhead + weight(string(owner.ID), label(owner.Name))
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

func (s *sheet) put(p piece, offset int, content string) {
	whole := len(content) == len(p.content)
	switch {
	case p.owner == nil && p.kind == kindText:
		s.result.StatusText = content
		return
	case p.owner == nil && p.kind == kindData && whole:
		s.result.StatusData = append(s.result.StatusData, json.RawMessage(content))
		return
	}

	owner := p.artifact()
	artifact := s.shown[owner]
	if artifact == nil {
		artifact = &Artifact{ID: owner.ID, Name: label(owner.Name)}
		s.shown[owner] = artifact
		s.result.Artifacts = append(s.result.Artifacts, artifact)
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
