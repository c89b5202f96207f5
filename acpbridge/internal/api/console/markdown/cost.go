package markdown

import (
	"strings"

	"github.com/yuin/goldmark/v2/ast"
)

const (
	maxSourceBytes = 1 << 20
	maxDepth       = 40
	// maxIndent bounds the columns of quote marks, list marks and spaces before a line's last such mark.
	maxIndent = 100
	// maxLookupsPerByte bounds the parser's walks through a paragraph's lines, of which each bracket takes one.
	maxLookupsPerByte = 256
)

// cheapToParse reports whether the parser's work is in proportion to the source. It is not for deep nesting,
// for a long paragraph full of brackets, or for a wide table whose short rows are all filled up.
func cheapToParse(source string) bool {
	if len(source) > maxSourceBytes {
		return false
	}
	var lines, columns, lookups, cells int // the first two start again after a blank line
	for line := range strings.Lines(source) {
		if strings.Trim(line, " \t\n") == "" {
			lines, columns = 0, 0
		}
		if strings.Trim(line, " \t\r\n>|:-") == "" {
			columns = max(columns, strings.Count(line, "|"))
		}
		lines++
		lookups += lines * strings.Count(line, "]")
		cells += columns
		if indent(line) > maxIndent {
			return false
		}
	}
	return lookups <= maxLookupsPerByte*len(source) && cells <= len(source)
}

// indent returns where the last of the quote and list marks at the start of a line ends.
func indent(line string) (end int) {
	for rest := line; ; end = len(line) - len(rest) {
		rest = strings.TrimLeft(rest, " \t")
		mark := strings.TrimLeft(rest, "0123456789")
		switch {
		case strings.HasPrefix(rest, ">"):
			rest = rest[1:]
		case len(mark) > 1 && strings.ContainsRune("-+*.)", rune(mark[0])) && (mark[1] == ' ' || mark[1] == '\t'):
			rest = mark[1:]
		default:
			return end
		}
	}
}

// cheapToRender reports whether the HTML is in proportion to the source. It is not if many links refer to one long address.
func cheapToRender(document ast.Node, source []byte) bool {
	depth, room := 0, 16*len(source)
	_ = ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) { // it returns no error
		if !entering {
			depth--
			return ast.WalkContinue, nil
		}
		switch node := node.(type) {
		case *ast.Link:
			room -= len(node.Destination.Bytes(source))
		case *ast.Image:
			room -= len(node.Destination.Bytes(source))
		}
		if depth++; depth > maxDepth || room < 0 {
			room = -1
			return ast.WalkStop, nil
		}
		return ast.WalkContinue, nil
	})
	return room >= 0
}
