package console_test

import (
	"testing"

	"github.com/ambassy/ambassy/fakes/acpagent"
)

func TestAFirstRunSaysHowToStartAndAWrongAddressSaysSo(t *testing.T) {
	s := newScene(t, acpagent.Script{})
	p := s.open("/")
	p.Shows("main", "No work yet")
	p.look("first-run")

	for path, cause := range map[string]string{
		"/nowhere":      "The console has no page at this address.",
		"/?state=bored": `"bored" is not one of the states`,
	} {
		p.visit(path)
		p.Shows("#cause", cause)
	}
	p.look("error")
}
