package browser

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/ambassy/ambassy/e2e/internal/harness"
)

// Screenshots is the folder for pictures. It is empty unless they were asked for.
var Screenshots = flag.String("screenshots", "", "save pictures of the pages in this `folder`")

// Eval gives the value of a script's expression as text.
func (p *Tab) Eval(expression string) string {
	p.t.Helper()
	value, err := p.try(expression)
	harness.Check(p.t, err)
	return value
}

func (p *Tab) try(expression string) (string, error) {
	return chromedp.Run(p.Context, chromedp.Evaluate[string]("String("+expression+")"))
}

// Until waits until the expression has the value. It may fail meanwhile, as while a page loads.
func (p *Tab) Until(expression, want string) {
	p.t.Helper()
	var got string
	var failure error
	if harness.Poll(harness.Context(p.t), func() bool { got, failure = p.try(expression); return failure == nil && got == want }) != nil {
		p.t.Fatalf("%s\n got %.2000q (error: %v)\nwant %q", expression, got, failure, want)
	}
}

// TextsOf is a script's expression for [Tab.Texts].
func TextsOf(selector string) string {
	return fmt.Sprintf(`[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).map(e => e.textContent).join("|")`, selector)
}

// Texts gives the text of each visible match, with bars between.
func (p *Tab) Texts(selector string) string {
	p.t.Helper()
	return p.Eval(TextsOf(selector))
}

// Await waits until the visible matches have exactly these texts.
func (p *Tab) Await(selector, want string) {
	p.t.Helper()
	p.Until(TextsOf(selector), want)
}

// Shows waits until a person could read the text in the first match.
func (p *Tab) Shows(selector, text string) {
	p.t.Helper()
	p.Until(fmt.Sprintf(`(text => text?.includes(%q) || text)(document.querySelector(%q)?.innerText)`, text, selector), "true")
}

// Prefer sets the system's colour scheme: "light" or "dark".
func (p *Tab) Prefer(scheme string) {
	p.t.Helper()
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
	_, err := chromedp.Call(p.Context, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features})
	harness.Check(p.t, err)
}

// Screenshot saves a picture for each colour scheme, if pictures were asked for.
func (p *Tab) Screenshot(name string) {
	p.t.Helper()
	if *Screenshots == "" {
		return
	}
	for _, scheme := range []string{"light", "dark"} {
		p.Prefer(scheme)
		p.Save(name + "-" + scheme)
	}
}

// Save saves one picture, if pictures were asked for.
func (p *Tab) Save(name string) {
	p.t.Helper()
	if *Screenshots != "" {
		harness.Check(p.t, os.MkdirAll(*Screenshots, 0o700))
		harness.Check(p.t, os.WriteFile(filepath.Join(*Screenshots, name+".png"), p.Picture(), 0o600))
	}
}

// Picture is a PNG of what the window shows.
func (p *Tab) Picture() []byte {
	p.t.Helper()
	picture, err := chromedp.Run(p.Context, chromedp.CaptureScreenshot())
	harness.Check(p.t, err)
	return picture
}
