package history

import (
	"slices"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// stopWithin is how long an agent may go on after another has its conversation, or after its replica woke. A replica
// that is cut off stops its agents before its leases end, but on a busy machine it may get no processor in time.
const stopWithin = 2 * time.Second

// checkWrites requires that a replica which lost a conversation in the middle of a task never wrote to it again.
func (c *checker) checkWrites() {
	type conversation struct {
		writer string
		open   map[a2a.TaskID]bool
		ousted []string
	}
	conversations, endings := map[string]*conversation{}, map[a2a.TaskID]a2a.TaskState{}
	for _, w := range c.Writes {
		at := conversations[w.Conversation]
		if at == nil {
			at = &conversation{open: map[a2a.TaskID]bool{}}
			conversations[w.Conversation] = at
		}
		if w.Writer != at.writer {
			c.require(!slices.Contains(at.ousted, w.Writer), OneOwner, w.Conversation, "%s wrote to %s at %v, after %s had taken over", w.Writer, w.Task, w.Time, at.writer)
			if len(at.open) > 0 {
				at.ousted = append(at.ousted, at.writer)
				c.noteTakeover(w.Time)
			}
			at.writer = w.Writer
		}
		ending, ended := endings[w.Task]
		c.require(!ended || ending == w.State, OneEnding, w.Conversation, "%s was written as %s after %s", w.Task, w.State, ending)
		if at.open[w.Task] = true; w.State.Terminal() {
			endings[w.Task] = w.State
			delete(at.open, w.Task)
		}
	}
}

func (c *checker) noteTakeover(at time.Time) {
	for _, fault := range slices.Backward(c.Faults) {
		if fault.From.Before(at) {
			c.Takeovers[fault.Kind] = append(c.Takeovers[fault.Kind], at.Sub(fault.From))
			return
		}
	}
}

// checkAgents requires that one agent at a time worked on a conversation, and took its jobs in order.
func (c *checker) checkAgents() {
	type conversation struct {
		agent, place int
		replaced     map[int]time.Time // by agent
	}
	conversations, places := map[string]*conversation{}, map[string]int{}
	for i, j := range c.Jobs {
		places[j.Name] = i
		conversations[j.Conversation] = &conversation{replaced: map[int]time.Time{}}
	}
	for _, act := range c.Acts {
		j := c.jobs[act.Job]
		if !c.require(j != nil, InOrder, act.Job, "agent %d worked on it, which nobody asked for", act.Agent) {
			continue
		}
		at := conversations[j.Conversation]
		switch since, replaced := at.replaced[act.Agent]; {
		case c.unattended(act):
		case replaced:
			overlap := act.Time.Sub(since)
			c.Overlap = max(c.Overlap, overlap)
			c.require(overlap <= stopWithin, OneOwner, j.Conversation, "agent %d worked on %s for %v after another had begun", act.Agent, j.Name, overlap)
		default:
			if act.Agent != at.agent {
				at.replaced[at.agent], at.agent = act.Time, act.Agent
			}
			c.require(places[j.Name] >= at.place, InOrder, j.Name, "its agent worked on it after %s", c.Jobs[at.place].Name)
			at.place = max(at.place, places[j.Name])
		}
	}
}

// unattended reports whether an agent acted while its replica was frozen, or had only just woken.
func (c *checker) unattended(act Act) bool {
	return slices.ContainsFunc(c.Faults, func(f Fault) bool {
		return act.Time.After(f.From) && act.Time.Before(f.Until.Add(stopWithin)) && slices.Contains(f.Unattended, act.Agent)
	})
}
