package diff

import (
	"html/template"
	"strings"
	"unicode"

	"github.com/aymanbagabas/go-udiff/lcs"

	"github.com/ambassy/ambassy/acpbridge/internal/api/console/visible"
)

// maxComparedBytes bounds the lines whose words are compared.
const maxComparedBytes = 1000

// HTML is the line's text, with marks on the words that its counterpart lacks. Lines with little in common get none.
func (l Line) HTML() template.HTML {
	if l.counterpart == "" || max(len(l.Text), len(l.counterpart)) > maxComparedBytes {
		return visible.Code(l.Text)
	}
	own, other := words(l.Text), words(l.counterpart)
	var marked template.HTML
	done, changed := 0, 0
	for _, d := range lcs.DiffLines(own, other) {
		differing := strings.Join(own[d.Start:d.End], "")
		changed += len(differing) + len(strings.Join(other[d.ReplStart:d.ReplEnd], ""))
		if differing != "" {
			marked += visible.Code(strings.Join(own[done:d.Start], "")) + "<mark>" + visible.Code(differing) + "</mark>"
			done = d.End
		}
	}
	if 5*changed > 3*(len(l.Text)+len(l.counterpart)) {
		return visible.Code(l.Text)
	}
	return marked + visible.Code(strings.Join(own[done:], ""))
}

// words cuts text into words and single other characters. What modifies a character stays with it.
func words(text string) []string {
	var list []string
	start, inWord := 0, false
	for i, r := range text {
		if unicode.In(r, unicode.M, unicode.Join_Control) {
			continue
		}
		letter := r == '_' || unicode.IsDigit(r) || unicode.IsLetter(r) && !unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana)
		if i > 0 && (!letter || !inWord) {
			list, start = append(list, text[start:i]), i
		}
		inWord = letter
	}
	return append(list, text[start:])
}
