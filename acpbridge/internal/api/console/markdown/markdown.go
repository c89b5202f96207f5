// Package markdown renders what an agent wrote, as GitHub Flavored Markdown in which text stays text.
// The result has no element, id or class of the agent's choosing, and makes a browser fetch nothing.
package markdown

import (
	"html/template"
	"io"
	"strings"
	"sync"

	"github.com/yuin/goldmark/v2/ast"
	"github.com/yuin/goldmark/v2/extension"
	gfm "github.com/yuin/goldmark/v2/extension/ast"
	"github.com/yuin/goldmark/v2/parser"
	"github.com/yuin/goldmark/v2/renderer"
	"github.com/yuin/goldmark/v2/renderer/html"
	"github.com/yuin/goldmark/v2/text"
	"github.com/yuin/goldmark/v2/util"

	"github.com/ambassy/ambassy/acpbridge/internal/api/console/visible"
)

// HTML renders source. What would cost far more than its size is shown as plain text.
func HTML(source string) template.HTML {
	source = strings.ToValidUTF8(strings.ReplaceAll(strings.TrimPrefix(source, "\ufeff"), "\r\n", "\n"), "\ufffd")
	if cheapToParse(source) {
		bytes := []byte(source)
		if document := reader().Parse(bytes); cheapToRender(document, bytes) {
			_ = ast.Walk(document, adjust) // it returns no error
			var out strings.Builder
			if writer().Render(&out, bytes, document) == nil {
				return template.HTML(out.String())
			}
		}
	}
	return template.HTML(`<p class="plain" dir="auto">` + template.HTMLEscapeString(source) + "</p>")
}

// reader has CommonMark's parsers but for the two that read HTML, so `Vec<T>` is text like any other.
var reader = sync.OnceValue(func() parser.Parser {
	return parser.New(
		parser.WithDefaultParsers(false),
		parser.WithBlockParsers(
			util.Prioritized(parser.NewSetextHeadingParser(), 100),
			util.Prioritized(parser.NewThematicBreakParser(), 200),
			util.Prioritized(parser.NewListParser(), 300),
			util.Prioritized(parser.NewListItemParser(), 400),
			util.Prioritized(parser.NewCodeBlockParser(), 500),
			util.Prioritized(parser.NewATXHeadingParser(), 600),
			util.Prioritized(parser.NewFencedCodeBlockParser(), 700),
			util.Prioritized(parser.NewBlockquoteParser(), 800),
			util.Prioritized(parser.NewParagraphParser(), 1000),
		),
		parser.WithInlineParsers(
			util.Prioritized(parser.NewCodeSpanParser(), 100),
			util.Prioritized(parser.NewLinkParser(), 200),
			util.Prioritized(parser.NewAutoLinkParser(), 300),
			util.Prioritized(parser.NewEmphasisParser(), 500),
		),
		parser.WithParagraphTransformers(util.Prioritized(parser.LinkReferenceParagraphTransformer, 100)),
		parser.WithExtensions(extension.NewGFMParser()),
	)
})

var writer = sync.OnceValue(func() html.Renderer {
	return html.New(html.WithHardWraps(), html.WithExtensions(
		// The default is a style attribute, which the console's content security policy forbids.
		extension.NewTableHTMLRenderer(extension.WithTableCellAlignMethod(extension.TableCellAlignAttribute)),
		extension.NewStrikethroughHTMLRenderer(),
		ownNodes{},
	))
})

// ownNodes replaces the renderers of code and of all that has an address.
type ownNodes struct{}

func (ownNodes) RendererOptions(*html.Config) []html.Option {
	return []html.Option{html.WithNodeRenderers(map[ast.NodeKind]html.NodeRenderer{
		ast.KindCodeBlock: around(codeBlock),
		ast.KindCodeSpan:  around(codeSpan),
		ast.KindLink:      around(link),
		ast.KindAutoLink:  around(autoLink),
		ast.KindImage:     around(image),
	})}
}

// around makes a renderer of a function that gives the HTML before and after a node's children.
func around[N ast.Node](markup func(node N, source []byte) (before, after string)) html.NodeRenderer {
	return html.NodeRendererFunc(func(w io.Writer, source []byte, node ast.Node, entering bool, _ renderer.Context) (ast.WalkStatus, error) {
		part, after := markup(node.(N), source)
		if !entering {
			part = after
		}
		_, err := io.WriteString(w, part)
		return ast.WalkContinue, err
	})
}

func codeBlock(node *ast.CodeBlock, source []byte) (before, after string) {
	language, _ := node.Language(source)
	code := strings.TrimSuffix(node.Value.Str(source), "\n")
	return `<figure class="code"><figcaption><span>` + string(visible.Path(language)) + `</span>` +
		`<button type="button" data-copy>Copy</button></figcaption><pre tabindex="0"><code>` + string(visible.Code(code)), "</code></pre></figure>\n"
}

func codeSpan(node *ast.CodeSpan, source []byte) (before, after string) {
	return `<code dir="ltr">` + string(visible.Code(node.Value.Value(source))), "</code>"
}

// adjust lets each block take the direction of its text, puts headings below the page's own, and marks tasks.
func adjust(node ast.Node, entering bool) (ast.WalkStatus, error) {
	if !entering {
		return ast.WalkContinue, nil
	}
	if heading, ok := node.(*ast.Heading); ok {
		heading.Level = min(heading.Level+3, 6)
	}
	if status, ok := extension.TaskStatusOf(node); ok { // the style sheet draws a mark, where the library would put a control
		set(node, "class", "task-"+string(status))
	}
	// A browser skips a child that has a direction of its own when it works out the parent's,
	// so the first block inside another follows that one.
	if parent := node.Parent(); parent != nil && (parent.Kind() == ast.KindDocument || node.PreviousSibling() != nil) {
		switch node.Kind() {
		case ast.KindParagraph, ast.KindHeading, ast.KindBlockquote, ast.KindList, ast.KindListItem, gfm.KindTable, gfm.KindTableCell:
			set(node, "dir", "auto")
		}
	}
	return ast.WalkContinue, nil
}

func set(node ast.Node, attribute, value string) {
	node.SetAttribute(attribute, text.NewMultiLineValueFromString(value, text.IdentityDecoder))
}
