package diff

import (
	"strings"

	"github.com/bluekeyes/go-gitdiff/gitdiff"

	"github.com/ambassy/ambassy/shared/safetext"
)

const (
	// maxLineBytes is where a line goes on in the next row, so that a minified file can be shown in parts too.
	maxLineBytes = 4 << 10
	// rowBytes is what a row costs a browser, counted as text.
	rowBytes = 100
)

// Kind says what a line is.
type Kind string

// The kinds of line.
const (
	Hunk    Kind = "hunk"
	Context Kind = "context"
	Added   Kind = "added"
	Deleted Kind = "deleted"
	Remark  Kind = "remark"
)

// Line is one row of a diff.
type Line struct {
	Kind Kind
	// Old and New are its numbers before and after, or 0.
	Old, New int64
	Text     string

	// counterpart is the line that this one replaces, or is replaced by.
	counterpart string
}

func linesOf(hunk *gitdiff.TextFragment, ending string) []Line {
	lines := []Line{{Kind: Hunk, Text: strings.TrimSpace(hunk.Header())}}
	before, after := hunk.OldPosition, hunk.NewPosition
	var deleted []int // those that no added line is paired with yet
	for i, l := range hunk.Lines {
		line := Line{Kind: Context, Old: before, New: after, Text: strings.TrimSuffix(l.Line, ending)}
		switch l.Op {
		case gitdiff.OpDelete:
			if i > 0 && hunk.Lines[i-1].Op != gitdiff.OpDelete {
				deleted = nil
			}
			line.Kind, line.New, deleted = Deleted, 0, append(deleted, len(lines))
			before++
		case gitdiff.OpAdd:
			line.Kind, line.Old = Added, 0
			if len(deleted) > 0 {
				other := &lines[deleted[0]]
				other.counterpart, line.counterpart, deleted = line.Text, other.Text, deleted[1:]
			}
			after++
		default:
			before, after, deleted = before+1, after+1, nil
		}
		if lines = append(lines, line); l.NoEOL() {
			lines = append(lines, Line{Kind: Remark, Text: "No newline at end of file"})
		}
	}
	return lines
}

func (f *File) add(line Line) {
	for len(line.Text) > maxLineBytes {
		head := safetext.Head(line.Text, maxLineBytes)
		f.Lines = append(f.Lines, Line{Kind: line.Kind, Old: line.Old, New: line.New, Text: head})
		line = Line{Kind: line.Kind, Text: line.Text[len(head):]}
	}
	f.Lines = append(f.Lines, line)
}

// Size is what lines cost a browser: their bytes, and some more for each row.
func Size(lines []Line) (size int) {
	for _, line := range lines {
		size += rowBytes + len(line.Text)
	}
	return size
}

// Fit returns as many of the first lines as stay within a [Size].
func Fit(lines []Line, size int) []Line {
	for i := range lines {
		if size -= Size(lines[i : i+1]); size < 0 {
			return lines[:i]
		}
	}
	return lines
}
