package harness

import (
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// WentOn is in the final status of a task that went on after a restart.
const WentOn = "went on from where it was"

// WantKept reads the stream to its end, and requires the error of a shutdown that leaves the task unfinished.
func (t *Turn) WantKept() *Turn {
	t.t.Helper()
	event, err, ok := t.next()
	for ; ok && err == nil; event, err, ok = t.next() {
		t.Add(event)
	}
	if err == nil || !strings.Contains(err.Error(), string(t.TaskID)+" is kept") {
		t.t.Fatalf("the task went %q with the status %q, and its stream ended with %v", t.Course(), t.StatusText(), err)
	}
	return t
}

// Await gives a stored task once it has ended or is parked.
func (c *A2A) Await(id a2a.TaskID) (turn *Turn) {
	c.t.Helper()
	Eventually(c.t, "the task has ended or is parked", func() bool {
		turn = c.Get(id)
		return turn.State().Terminal() || turn.State() == a2a.TaskStateInputRequired
	})
	return turn
}
