package main

import (
	"bytes"
	"fmt"
	"html"
	"regexp"
	"slices"
	"strings"
)

const (
	columns               = 112
	columnWidth, rowDepth = 7.9, 18
	margin                = 16

	typedColour, printedColour, leftOutColour = "#7ee787", "#e6edf3", "#8b949e"
)

// routine matches the lines that the picture counts instead of showing: checks that
// passed, copied variables, progress, and the details of a task.
var routine = regexp.MustCompile(`^(installed |ok |claude$|codex$|$)|, from this shell$` +
	`|^(· |agent |claude: |codex: )|^(steps|context|model|effort|cost): |^(  \[|completed$|to apply|to read)`)

type row struct{ text, colour string }

// A screen is a terminal's text.
type screen []row

func (s *screen) add(command, output string) {
	if len(*s) > 0 && (*s)[len(*s)-1].colour != typedColour {
		*s = append(*s, row{})
	}
	s.write("$ "+command, typedColour)
	leftOut := 0
	for line := range strings.Lines(output) {
		if line = strings.TrimRight(line, " \n"); routine.MatchString(line) {
			leftOut++
			continue
		}
		s.count(leftOut)
		s.write(line, printedColour)
		leftOut = 0
	}
	s.count(leftOut)
}

func (s *screen) count(leftOut int) {
	if leftOut > 0 {
		s.write(fmt.Sprintf("  ⋮ %d more", leftOut), leftOutColour)
	}
}

func (s *screen) write(line, colour string) {
	for part := range slices.Chunk([]rune(line), columns) {
		*s = append(*s, row{string(part), colour})
	}
}

func (s *screen) svg() []byte {
	var out bytes.Buffer
	fmt.Fprintf(&out, `<svg xmlns="http://www.w3.org/2000/svg" width="%.0f" height="%d" font-family="Menlo, Consolas, 'DejaVu Sans Mono', monospace" font-size="13">`+"\n",
		columns*columnWidth+2*margin, len(*s)*rowDepth+2*margin)
	out.WriteString(`<rect width="100%" height="100%" rx="8" fill="#0d1117"/>` + "\n")
	for i, r := range *s {
		if r.text != "" {
			fmt.Fprintf(&out, `<text x="%d" y="%d" fill="%s" xml:space="preserve">%s</text>`+"\n", margin, margin+13+i*rowDepth, r.colour, html.EscapeString(r.text))
		}
	}
	out.WriteString("</svg>\n")
	return out.Bytes()
}
