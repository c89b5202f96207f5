// Package visible turns code that somebody else wrote into HTML that hides nothing.
// A character that would not show, or would reorder its neighbours, is replaced by its name.
package visible

import (
	"fmt"
	"html/template"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Code is for text of several lines. It keeps line feeds and tabs.
func Code(text string) template.HTML {
	var out strings.Builder
	write(&out, text)
	return template.HTML(out.String())
}

// Command is [Code] that also keeps right-to-left words in the order in which a shell reads them.
// A browser would swap the two arguments of `mv א ב`.
func Command(text string) template.HTML { return template.HTML(isolate(text, "")) }

// Path is for a name or a title, which takes one line. Its folders keep their order, and its phrases read as they were written.
func Path(text string) template.HTML {
	return template.HTML(lineBreaks.Replace(isolate(text, " ")))
}

var lineBreaks = strings.NewReplacer("\n", badge("LF"), "\t", badge("TAB"))

// isolate keeps each right-to-left run from trading places with the next. A run may have the characters of within.
func isolate(text, within string) string {
	inRun := func(r rune) bool {
		return rightToLeft(r) || joins(r) || unicode.IsMark(r) || strings.ContainsRune(within, r)
	}
	var out strings.Builder
	for {
		start := strings.IndexFunc(text, rightToLeft)
		if start < 0 {
			write(&out, text)
			return out.String()
		}
		rest := strings.TrimLeftFunc(text[start:], inRun)
		run := strings.TrimRight(text[start:len(text)-len(rest)], within)
		write(&out, text[:start])
		out.WriteString("<bdi>")
		write(&out, run)
		out.WriteString("</bdi>")
		text = text[start+len(run):]
	}
}

func write(out *strings.Builder, text string) {
	copied, before := 0, rune(0)
	for i, r := range text {
		_, size := utf8.DecodeRuneInString(text[i:])
		var name string
		switch {
		case r == utf8.RuneError && size == 1:
			name = fmt.Sprintf(`\x%02X`, text[i])
		case r == '\r':
			name = "CR"
		case unseen(r) && !spells(before, r):
			name = fmt.Sprintf("U+%04X", r)
		}
		if name != "" {
			out.WriteString(template.HTMLEscapeString(text[copied:i]))
			out.WriteString(badge(name))
			copied = i + size
		}
		before = r
	}
	out.WriteString(template.HTMLEscapeString(text[copied:]))
}

func badge(name string) string { return `<span class="unseen">` + name + `</span>` }

func unseen(r rune) bool {
	if r >= ' ' && r <= '~' || r == '\n' || r == '\t' {
		return false
	}
	const blankBraille = '\u2800'
	return r == blankBraille || unicode.In(r, unicode.Cc, unicode.Cf, unicode.Z, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}

// spells reports whether r belongs to the character before it, as in Persian, Indic scripts and emoji.
func spells(before, r rune) bool {
	const asEmoji = '\ufe0f'
	if before == asEmoji {
		return r == '\u200d'
	}
	return (joins(r) || r == asEmoji) && before > unicode.MaxASCII && !unseen(before)
}

func joins(r rune) bool { return r == '\u200c' || r == '\u200d' }

// rightToLeft reports whether r lies in one of the blocks that Unicode keeps for such scripts.
func rightToLeft(r rune) bool {
	return r >= 0x0590 && r <= 0x08ff || r >= 0xfb1d && r <= 0xfdff || r >= 0xfe70 && r <= 0xfefc ||
		r >= 0x10800 && r <= 0x10fff || r >= 0x1e800 && r <= 0x1efff
}
