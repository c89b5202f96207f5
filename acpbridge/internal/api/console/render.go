package console

import (
	"bytes"
	"embed"
	"html/template"
	"net/http"
	"slices"
	"sync"
)

//go:embed templates
var templateFiles embed.FS

// page is what a handler wants shown.
type page struct {
	// Template names a file of templates, without its ending. It defines "main", whose dot is Data.
	Template string
	Title    string
	// Styles and Scripts name further files of static.
	Styles, Scripts []string
	Live            live
	// Cursor comes back with the next refresh, which may then leave out what the browser has. See cursorOf.
	Cursor string
	// Wide gives the page the whole window.
	Wide bool
	// Fragment names the template that console.fragment renders in place of the layout.
	Fragment string
	Data     any
}

// layout is the dot of layout.html.
type layout struct {
	page
	Path string
	// Status is read before the page's data, so a change in between causes a refresh.
	Status status
}

// navLink is an entry of the navigation.
type navLink struct {
	Path, Label, Icon string
	// Current is the value of aria-current.
	Current string
}

// Nav lists the navigation's entries.
func (l layout) Nav() []navLink {
	links := []navLink{
		{Path: "/", Label: "Work", Icon: "list"},
		{Path: "/new", Label: "New task", Icon: "plus"},
		{Path: "/spend", Label: "Spend", Icon: "chart"},
		{Path: "/agents", Label: "Agents", Icon: "pulse"},
		{Path: "/logins", Label: "Logins", Icon: "key"},
	}
	if i := slices.IndexFunc(links, func(link navLink) bool { return link.Path == l.Path }); i >= 0 {
		links[i].Current = "page"
	} else if l.Template != "error" {
		links[0].Current = "true" // every other page is about some of the work
	}
	return links
}

// page makes a handler that shows a page inside the layout, or else what went wrong.
func (c *console) page(build func(*http.Request) (page, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		before := c.status(r)
		p, err := build(r)
		code := http.StatusOK
		if err != nil {
			code, p = codeOf(err), errorPage(err)
		}
		render(w, code, p.Template, "layout", layout{page: p, Path: r.URL.Path, Status: before})
	})
}

// fragment makes a handler for a piece of a page, which a script loads when the reader asks for it.
func (c *console) fragment(build func(*http.Request) (page, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p, err := build(r)
		if err != nil {
			http.Error(w, sentence(err), codeOf(err))
			return
		}
		render(w, http.StatusOK, p.Template, p.Fragment, p.Data)
	})
}

// render sends all of a page or none of it.
func render(w http.ResponseWriter, code int, file, name string, data any) {
	var out bytes.Buffer
	set, err := templatesOf(file)
	if err == nil {
		err = set.ExecuteTemplate(&out, name, data)
	}
	if err != nil {
		http.Error(w, "This page cannot be drawn: "+err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(code)
	_, _ = out.WriteTo(w) // a browser that has left needs no answer
}

// parsed holds a *template.Template for each page that has been shown. Nothing is parsed
// sooner, since the program is also started for each sandbox and terminal.
var parsed sync.Map

func templatesOf(file string) (*template.Template, error) {
	if set, ok := parsed.Load(file); ok {
		return set.(*template.Template), nil
	}
	set, err := template.New(file).Funcs(funcs).ParseFS(templateFiles,
		"templates/layout.html", "templates/icons.html", "templates/parts/*.html", "templates/"+file+".html")
	if err == nil {
		parsed.Store(file, set)
	}
	return set, err
}
