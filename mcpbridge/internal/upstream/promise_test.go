package upstream

import (
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

func TestOnlyOurRefusalsSayThatNothingStarted(t *testing.T) {
	for text, want := range map[string]bool{
		"the agent is at its limit of 2 running tasks; try again later":                                   true,
		"the agent has no memory free for anything this large now, and has done nothing; try again later": true,
		"the model timed out; try again later":                                                            false,
	} {
		if got := TryAgain(a2a.NewError(a2a.ErrServerError, text)); got != want {
			t.Errorf("%q: got %v", text, got)
		}
	}
}
