// Package safetext prepares text that somebody else wrote for a terminal, a log
// or an error message: it disarms control characters, cuts between characters
// and masks secrets.
//
// Mask first and cut afterwards. Half a secret is no longer recognised.
package safetext

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Line returns text that takes one line and cannot steer a terminal. Control
// characters, line breaks, marks that reorder or hide text, and bytes that are
// not UTF-8 are written out as Go escapes (\n, \x1b, \u202e). Nothing is
// dropped, so the reader sees that they were there.
func Line(text string) string {
	return escape(text, false)
}

// Block is [Line] for text of several lines: it keeps line feeds and tabs, and
// turns CRLF into a line feed. A lone carriage return, which could overwrite a
// line, is escaped.
func Block(text string) string {
	return escape(strings.ReplaceAll(text, "\r\n", "\n"), true)
}

// Head returns the longest start of text that has at most limit bytes and does
// not end inside a character.
func Head(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	end := max(limit, 0)
	for back := 1; back < utf8.UTFMax && end > 0 && !utf8.RuneStart(text[end]); back++ {
		end--
	}
	return text[:end]
}

// Tail returns the longest end of text that has at most limit bytes and does
// not start inside a character.
func Tail(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	start := len(text) - max(limit, 0)
	for on := 1; on < utf8.UTFMax && start < len(text) && !utf8.RuneStart(text[start]); on++ {
		start++
	}
	return text[start:]
}

// Shorten is [Head] with a closing "…" where something was cut. The mark counts
// toward the limit.
func Shorten(text string, limit int) string {
	const mark = "…"
	if len(text) <= limit || limit < len(mark) {
		return Head(text, limit)
	}
	return Head(text, limit-len(mark)) + mark
}

func escape(text string, keepLayout bool) string {
	var out strings.Builder
	copied := 0
	for i := 0; i < len(text); {
		if c := text[i]; c >= ' ' && c <= '~' || keepLayout && (c == '\n' || c == '\t') {
			i++
			continue
		}
		r, size := utf8.DecodeRuneInString(text[i:])
		var written string
		switch {
		case r == utf8.RuneError && size == 1:
			written = fmt.Sprintf(`\x%02x`, text[i])
		case steers(r):
			written = strings.Trim(strconv.QuoteRuneToASCII(r), "'")
		}
		if written != "" {
			out.WriteString(text[copied:i])
			out.WriteString(written)
			copied = i + size
		}
		i += size
	}
	if copied == 0 {
		return text
	}
	out.WriteString(text[copied:])
	return out.String()
}

// steers reports whether r acts on a display instead of showing on it. The two
// joiners are spared: Persian, Indic scripts and emoji are spelt with them.
func steers(r rune) bool {
	if r == '\u200c' || r == '\u200d' {
		return false
	}
	return unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp)
}
