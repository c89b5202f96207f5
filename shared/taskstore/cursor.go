package taskstore

import (
	"cmp"
	"encoding/base64"
	"errors"
	"strconv"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// Cursor is a position in a list of tasks. Lists run from the latest status
// timestamp to the earliest, and within one millisecond from the greatest id to
// the least, byte by byte. A cursor stays valid when its task changes or is removed.
type Cursor struct {
	// UnixMilli is the task's status timestamp.
	UnixMilli int64
	ID        a2a.TaskID
}

// IsZero reports whether c is the zero Cursor, which is no position.
func (c Cursor) IsZero() bool { return c == Cursor{} }

// String returns c as a page token. That of the zero Cursor is empty.
func (c Cursor) String() string {
	if c.IsZero() {
		return ""
	}
	return base64.RawURLEncoding.EncodeToString([]byte(strconv.FormatInt(c.UnixMilli, 10) + " " + string(c.ID)))
}

// ParseCursor is the inverse of [Cursor.String].
func ParseCursor(token string) (Cursor, error) {
	if token == "" {
		return Cursor{}, nil
	}
	if raw, err := base64.RawURLEncoding.DecodeString(token); err == nil {
		digits, id, _ := strings.Cut(string(raw), " ")
		if milli, err := strconv.ParseInt(digits, 10, 64); err == nil && id != "" {
			return Cursor{UnixMilli: milli, ID: a2a.TaskID(id)}, nil
		}
	}
	return Cursor{}, errors.New("not a page token")
}

// compare is negative when c comes before other in a list.
func (c Cursor) compare(other Cursor) int {
	return cmp.Or(cmp.Compare(other.UnixMilli, c.UnixMilli), cmp.Compare(other.ID, c.ID))
}
