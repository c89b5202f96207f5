package markdown

import (
	"html/template"
	"net"
	"net/url"
	"strings"

	"github.com/yuin/goldmark/v2/ast"
	"golang.org/x/net/idna"

	"github.com/ambassy/ambassy/acpbridge/internal/api/console/visible"
)

func link(node *ast.Link, source []byte) (before, after string) {
	address, label := node.Destination.Value(source), labelOf(node, source)
	if target, ok := webAddress(address); ok {
		return anchor(target, label)
	}
	if label == address {
		return "", ""
	}
	return "", aside(address)
}

func autoLink(node *ast.AutoLink, source []byte) (before, after string) {
	label := node.Label.Value(source)
	if target, ok := webAddress(node.Destination.Value(source)); ok {
		before, after = anchor(target, label)
	}
	return before + string(visible.Code(label)), after
}

func image(node *ast.Image, source []byte) (before, after string) {
	return `<span class="image">Image: `, aside(node.Destination.Value(source)) + "</span>"
}

// anchor names the host after the link, unless the label is the address itself.
func anchor(target *url.URL, label string) (before, after string) {
	before = `<a href="` + template.HTMLEscapeString(target.String()) + `" target="_blank" rel="noopener noreferrer nofollow">`
	if label == target.String() || label == target.Host {
		return before, "</a>"
	}
	return before, "</a>" + aside(target.Host)
}

func aside(address string) string {
	if address == "" {
		return ""
	}
	return ` <span class="address" dir="ltr">(` + string(visible.Path(address)) + ")</span>"
}

// labelOf returns a link's label if that is one piece of text or code.
func labelOf(node *ast.Link, source []byte) string {
	if node.ChildCount() == 1 {
		switch child := node.FirstChild().(type) {
		case *ast.Text:
			return child.Value.Value(source)
		case *ast.CodeSpan:
			return child.Value.Value(source)
		}
	}
	return ""
}

// webAddress reads an http or https address. Its host comes back in ASCII, where no letter passes for another.
func webAddress(address string) (*url.URL, bool) {
	target, err := url.Parse(address)
	if err != nil || target.Scheme != "http" && target.Scheme != "https" || target.User != nil || target.Hostname() == "" {
		return nil, false
	}
	if net.ParseIP(target.Hostname()) != nil {
		return target, true
	}
	host, err := idna.Lookup.ToASCII(target.Hostname())
	target.Host = strings.TrimSuffix(host+":"+target.Port(), ":")
	return target, err == nil && host != ""
}
