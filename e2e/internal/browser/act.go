package browser

import (
	"fmt"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/ambassy/ambassy/e2e/internal/harness"
)

// Do runs chromedp's actions.
func (p *Tab) Do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	harness.Check(p.t, chromedp.Do(p.Context, steps...))
}

// Go loads a URL.
func (p *Tab) Go(url string) {
	p.t.Helper()
	p.Do(chromedp.Navigate(url))
}

// Reload loads the page again.
func (p *Tab) Reload() {
	p.t.Helper()
	p.Do(chromedp.Reload())
}

// Resize sets the size of the window.
func (p *Tab) Resize(width, height int64) {
	p.t.Helper()
	p.Do(chromedp.EmulateViewport(width, height))
}

// Match is a script's expression for the first visible match that has the text in it.
func Match(selector, text string) string {
	return fmt.Sprintf(`[...document.querySelectorAll(%q)].find(e => e.checkVisibility() && e.textContent.includes(%q))`, selector, text)
}

// Click waits for a [Match] in a page whose scripts have run, and clicks it.
func (p *Tab) Click(selector, text string) {
	p.t.Helper()
	p.use(selector, text, "e.click()")
}

// Fill waits for a field or a menu, gives it the focus, and sets its value as a person would.
func (p *Tab) Fill(selector, value string) {
	p.t.Helper()
	p.use(selector, "", fmt.Sprintf(`e.focus(), e.value = %q, e.dispatchEvent(new (e.options ? Event : InputEvent)("input", {bubbles: true}))`, value))
}

func (p *Tab) use(selector, text, script string) {
	p.t.Helper()
	found := fmt.Sprintf(`document.readyState == "complete" && %s`, Match(selector, text))
	p.Until("Boolean("+found+")", "true")
	p.Eval(fmt.Sprintf(`(e => (%s))(%s)`, script, found))
}

// Tap presses and releases the mouse in the middle of a [Match].
func (p *Tab) Tap(selector, text string) {
	p.t.Helper()
	p.use(selector, text, `e.scrollIntoView({block: "center"})`)
	p.Do(chromedp.MouseClickXY(p.Middle(selector, text)))
}

// Middle gives the place of a [Match] in the window.
func (p *Tab) Middle(selector, text string) (x, y float64) {
	p.t.Helper()
	_, err := fmt.Sscan(p.Eval(`(b => (b.x + b.width/2) + " " + (b.y + b.height/2))(`+Match(selector, text)+`.getBoundingClientRect())`), &x, &y)
	harness.Check(p.t, err)
	return x, y
}

// Press types keys.
func (p *Tab) Press(keys string) {
	p.t.Helper()
	p.Do(chromedp.KeyEvent(keys))
}

// Shortcut sends a key as a keyboard does. With Press, its character would be
// typed even though the page has prevented that.
func (p *Tab) Shortcut(key string) {
	p.t.Helper()
	_, err := chromedp.Call(p.Context, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: kb.KeyDown, Key: key, Text: key})
	harness.Check(p.t, err)
}

// CtrlEnter presses those two keys.
func (p *Tab) CtrlEnter() {
	p.t.Helper()
	_, err := chromedp.Call(p.Context, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: kb.KeyDown, Key: "Enter", Modifiers: int64(kb.ModifierCtrl)})
	harness.Check(p.t, err)
}

// TabTo presses Tab until the focus is on a match.
func (p *Tab) TabTo(selector string) {
	p.t.Helper()
	for range 40 {
		if p.Press("\t"); p.Eval(fmt.Sprintf("document.activeElement.matches(%q)", selector)) == "true" {
			return
		}
	}
	p.t.Fatalf("Tab does not reach %s", selector)
}
