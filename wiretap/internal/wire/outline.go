package wire

import (
	"bytes"
	"slices"
)

const (
	maxOutline       = 32 << 10
	maxOutlineString = 8 << 10
)

// outlined are the members that lead to a method, an id, a state or a message.
var outlined = []string{
	"params", "result", "error", "task", "status", "statusupdate", "artifactupdate", "artifact",
	"message", "msg", "request", "update", "parts", "content",
}

// An Outline is a short copy of JSON of any size, made as the JSON passes. A
// task's state comes after its artifacts and its history, where no capture of
// the start would find it. A long string, the rest of a long list, and an object
// or a list that is not [outlined] become "…". A string is never kept in part, so
// neither is a secret.
//
// Text around the JSON is copied, so the outline of a frame is a frame.
type Outline struct {
	out     []byte
	open    []byte // the bracket of each object and list that is being copied
	skipped int    // how deep inside one that is not
	name    string // the last short string, which before a bracket is its key

	inString, escaped, long bool
	stringStart             int
}

// Add takes the next bytes.
func (o *Outline) Add(p []byte) {
	for len(p) > 0 && len(o.out) < maxOutline {
		if o.inString {
			p = p[o.addString(p):]
		} else {
			o.addSign(p[0])
			p = p[1:]
		}
	}
}

// String returns the outline so far, without a string that has not ended.
func (o *Outline) String() string {
	if o.inString {
		return string(o.out[:o.stringStart])
	}
	return string(o.out)
}

func (o *Outline) addSign(c byte) {
	opens, closes := c == '{' || c == '[', c == '}' || c == ']'
	switch {
	case c == '"' && len(o.open) > 0:
		o.inString, o.long, o.stringStart = true, false, len(o.out)
	case opens && o.skipped > 0:
		o.skipped++
	case closes && o.skipped > 0:
		o.skipped--
		return
	case c == ',' && o.skipped == 0 && o.inside('[') && len(o.out) > maxOutline/2:
		o.out, o.open, o.skipped = append(o.out, `,"`+cutMark+`"]`...), o.open[:len(o.open)-1], 1
	case opens && o.inside('{') && !slices.Contains(outlined, fold(o.name)):
		o.out, o.skipped = append(o.out, `"`+cutMark+`"`...), 1
	case opens:
		o.open = append(o.open, c)
	case closes && len(o.open) > 0:
		o.open = o.open[:len(o.open)-1]
	}
	if o.skipped == 0 {
		o.out = append(o.out, c)
	}
}

func (o *Outline) inside(bracket byte) bool {
	return len(o.open) > 0 && o.open[len(o.open)-1] == bracket
}

// addString takes the next piece of a string, and returns its length.
func (o *Outline) addString(p []byte) int {
	n := 1
	if o.escaped {
		o.escaped = false
	} else if at := bytes.IndexAny(p, `"\`); at < 0 {
		n = len(p)
	} else {
		n, o.escaped, o.inString = at+1, p[at] == '\\', p[at] == '\\'
	}
	if o.skipped > 0 || o.long {
		return n
	}
	// Half of the room is kept for short strings, as ids and states are.
	limit := maxOutlineString
	if o.stringStart > maxOutline/2 {
		limit = 256
	}
	if o.long = len(o.out)-o.stringStart+n > limit; o.long {
		o.out, o.name = append(o.out[:o.stringStart], `"`+cutMark+`"`...), ""
	} else if o.out = append(o.out, p[:n]...); !o.inString {
		o.name = string(o.out[o.stringStart+1 : len(o.out)-1])
	}
	return n
}
