// Package console_test drives acpbridge's console in a browser.
package console_test

import (
	"net/url"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/browser"
	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

func TestMain(m *testing.M) {
	defer browser.Close()
	harness.Main(m)
}

// A scene is a bridge on scripted agents, whose requests wait for the operator.
type scene struct {
	*harness.Fixture
	t      *testing.T
	bridge *harness.Service
	// agent is set by newScene alone.
	agent *harness.Agent
	// url is the console's, with no slash at its end.
	url string
}

func newScene(t *testing.T, script acpagent.Script, env ...harness.Env) *scene {
	t.Helper()
	f := harness.New(t)
	agent := f.FakeAgent(script)
	s := startScene(t, f, agent.Env().With(env...))
	s.agent = agent
	return s
}

// startScene takes the settings of a [harness.Agent] or of [harness.Agents].
func startScene(t *testing.T, f *harness.Fixture, env harness.Env) *scene {
	t.Helper()
	bridge := f.Start("acpbridge", harness.Env{"ACP_APPROVAL": "ask"}.With(env))
	return &scene{Fixture: f, t: t, bridge: bridge, url: bridge.AwaitStderr(`console is at (\S+)/ `)[1]}
}

// restart stops the bridge unless it has ended, and starts it with the console at the same address.
func (s *scene) restart() {
	s.t.Helper()
	s.bridge.Restart(harness.Env{"ACP_CONSOLE_PORT": s.url[strings.LastIndex(s.url, ":")+1:]})
}

// link makes a one-time link.
func (s *scene) link(args ...string) string {
	s.t.Helper()
	made := s.Run("acpbridge", s.bridge.Env, append([]string{"console", "--link"}, args...)...)
	if made.Code != 0 {
		s.t.Fatalf("acpbridge console: %+v", made)
	}
	return strings.TrimSpace(made.Stdout)
}

// A tab is a browser of its own that has signed in.
type tab struct {
	*browser.Tab
	scene *scene
}

// open signs in, and goes to a path.
func (s *scene) open(path string) *tab {
	s.t.Helper()
	p := &tab{browser.Open(s.t, s.url+"/"), s}
	p.Go(s.link())
	p.at("/")
	if path != "/" {
		p.visit(path)
	}
	return p
}

func (p *tab) visit(path string) {
	p.scene.t.Helper()
	p.Go(p.scene.url + path)
}

// at waits until the page at this path and query has loaded.
func (p *tab) at(path string) {
	p.scene.t.Helper()
	p.Until(`document.readyState == "complete" && location.pathname + location.search`, path)
}

// settle waits until the page takes a press on a form's button that has just come or moved.
func (p *tab) settle() {
	p.scene.t.Helper()
	p.Until("document.readyState", "complete")
	p.Until("performance.now() > "+p.Eval("performance.now() + 500"), "true")
}

// answer waits for a turn to complete. Its stream may have run out of time while the browser was at work.
func (s *scene) answer(turn *harness.Turn) (answer string) {
	s.t.Helper()
	client := s.bridge.A2A()
	harness.Eventually(s.t, "the task completes", func() bool {
		stored := client.Get(turn.TaskID)
		answer = stored.Answer()
		return stored.State() == a2a.TaskStateCompleted
	})
	return answer
}

// pathOf is the path of a page about a conversation.
func pathOf(page, agent, caller, contextID string) string {
	return page + "?" + url.Values{"agent": {agent}, "caller": {caller}, "context": {contextID}}.Encode()
}

// look checks that the page fits a phone and names its controls, and saves pictures at both sizes if they were asked for.
func (p *tab) look(name string) {
	p.scene.t.Helper()
	p.Screenshot(name + "-desktop")
	p.Resize(390, 844)
	if faults := p.Eval(pageFaults); faults != "" {
		p.scene.t.Errorf("%s at 390 px: %s", name, faults)
	}
	p.Screenshot(name + "-phone")
	p.Resize(1280, 900)
}

const pageFaults = `(() => {
	const each = (selector, fault, isFaulty) => [...document.querySelectorAll(selector)]
		.filter(e => e.checkVisibility() && isFaulty(e)).map(e => fault + ": " + e.outerHTML.slice(0, 120));
	const ids = [...document.querySelectorAll("[id]")].map(e => e.getAttribute("id"));
	return [
		...each("html", "scrolls sideways", e => e.scrollWidth > innerWidth),
		...each("main", "needs one h1", e => e.querySelectorAll("h1").length != 1),
		...each(".button, select, nav a", "too small to tap", e => e.offsetHeight < 44),
		...each("input, select, textarea", "zooms on focus", e => parseFloat(getComputedStyle(e).fontSize) < 16),
		...each("input, select, textarea", "has no label", e => !e.labels?.length && !e.ariaLabel && !e.hasAttribute("aria-labelledby")),
		...each("a, button", "has no name", e => !e.textContent.trim() && !e.ariaLabel),
		...ids.filter((id, i) => ids.indexOf(id) != i).map(id => "id used twice: " + id),
	].join("\n");
})()`
