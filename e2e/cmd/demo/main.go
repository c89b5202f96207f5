// Command demo runs the whole chain against the scripted ACP agent, shows it
// happening, checks the outcome, and offers the console. It needs only Go.
package main

import (
	"os"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/e2e/internal/show"
)

func main() { os.Exit(show.Main("demo", play)) }

func play(screen *show.Screen) {
	d, t := &demo{Screen: screen}, screen.T
	d.Title("MCP client → mcpbridge → wiretap → acpbridge → coding agent")
	d.Note("The services are the real ones. The agent follows a script, so no account is needed.")
	d.Note("Building…")
	harness.Build(t, nil, "acpbridge", "wiretap", "mcpbridge", "fake-acp-agent")
	d.fixture = harness.New(t)
	t.Cleanup(func() {
		for _, p := range d.fixture.Services() {
			if t.Failed() {
				t.Errorf("\n%s narrated:\n%s", p.Name, p.Stderr())
			}
		}
	})
	if d.Play(d.start, d.delegate, d.answer, d.followUp, d.cancel, d.console, d.stop) {
		d.Title("The demo passed. For a real agent: make setup")
	}
}
