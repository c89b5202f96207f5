package history

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// A Rule is a promise that a history can break.
type Rule string

// The rules.
const (
	NoneLost   Rule = "no acknowledged task is lost or left working"
	OneOwner   Rule = "no conversation has two owners"
	OneEnding  Rule = "each task has one ending"
	InOrder    Rule = "a conversation's turns run once and in order"
	WorkKept   Rule = "a completed turn's file and memory are there in the next"
	EveryEvent Rule = "no subscriber misses or repeats an event"
	Truthful   Rule = "no failure reads as a success, and each names its cause"
	TryAgain   Rule = "a request that is refused is told to try again"
)

// Rules lists them all.
var Rules = []Rule{NoneLost, OneOwner, OneEnding, InOrder, WorkKept, EveryEvent, Truthful, TryAgain}

// causes are those for which a task may fail, each with the words that its status has then.
var causes = []cause{
	{"as its agent was told to", Failure},
	{"when interrupted for the second time", "once already"},
	{"when interrupted before its session was first saved", noSession},
}

type cause struct{ name, phrase string }

const noSession = "session could not be restored"

// A Violation is a broken rule.
type Violation struct {
	Rule Rule
	// Of names a job or a conversation.
	Of, Detail string
}

type checker struct {
	*History
	*Report
	jobs map[string]*Job
	acts map[string][]Act // by job
}

// Check holds a history to the rules.
func Check(h *History) *Report {
	c := &checker{History: h, Report: newReport(h), jobs: map[string]*Job{}, acts: map[string][]Act{}}
	for _, act := range h.Acts {
		c.acts[act.Job] = append(c.acts[act.Job], act)
	}
	completed := map[string][]string{} // by conversation
	for _, j := range h.Jobs {
		c.jobs[j.Name] = j
		for _, refusal := range j.Refusals {
			c.require(strings.Contains(refusal, "again"), TryAgain, j.Name, "it was told %q", refusal)
		}
		task, ok := c.storedTask(j)
		if !ok {
			continue
		}
		c.checkStreams(j, task)
		c.checkOutcome(j, task)
		c.checkWorkKept(j, task, completed[j.Conversation])
		c.checkRunsOnce(j, len(completed[j.Conversation]) > 0)
		if task.Status.State == a2a.TaskStateCompleted {
			completed[j.Conversation] = append(completed[j.Conversation], j.Name)
		}
	}
	c.checkWrites()
	c.checkAgents()
	return c.Report
}

func (c *checker) require(holds bool, rule Rule, of, format string, args ...any) bool {
	if !holds {
		c.Violations = append(c.Violations, Violation{rule, of, fmt.Sprintf(format, args...)})
	}
	return holds
}

func (c *checker) storedTask(j *Job) (task Event, ok bool) {
	stored := slices.Sorted(maps.Keys(j.Stored))
	if !c.require(len(stored) == 1 && slices.Equal(stored, j.Acknowledged), NoneLost, j.Name, "it was acknowledged as %v, and is stored as %v", j.Acknowledged, stored) {
		return Event{}, false
	}
	task = j.Stored[stored[0]]
	return task, c.require(task.Status.State.Terminal(), NoneLost, j.Name, "it is left in %s", task.Status.State)
}

// checkStreams requires that each stream tells the stored task, or the beginning of it.
func (c *checker) checkStreams(j *Job, stored Event) {
	after := map[Status]Status{} // as any of the streams had it
	for _, stream := range j.Streams {
		var last Status
		seen, ended := map[Status]bool{}, false
		for i, event := range stream.Events {
			if i == 1 && event.Status == last && (ended || last.State == a2a.TaskStateInputRequired) {
				continue // a message that is sent again gets its task, and then the update that would have closed its stream
			}
			c.require(event.Snapshot == (i == 0), EveryEvent, j.Name, "a stream must have one snapshot, at its start, but event %d is %v", i, event)
			c.require(!ended, OneEnding, j.Name, "%v came after the ending", event)
			if event.Status.State == "" {
				continue
			}
			ended = event.Status.State.Terminal()
			c.require(!seen[event.Status], EveryEvent, j.Name, "%v came twice", event.Status)
			if other, known := after[last]; i > 0 {
				c.require(!known || other == event.Status, EveryEvent, j.Name, "after %v one stream had %v, and another %v", last, other, event.Status)
				after[last] = event.Status
			}
			last, seen[event.Status] = event.Status, true
		}
		switch told := stream.Task(); {
		case told.Status.State.Terminal():
			c.require(told.Status == stored.Status, OneEnding, j.Name, "a stream ended with %v, but it is stored as %v", told.Status, stored.Status)
			c.require(maps.Equal(told.Artifacts, stored.Artifacts), EveryEvent, j.Name, "a stream adds up to %q, but %q is stored", told.Artifacts, stored.Artifacts)
		default:
			answer := stored.Artifacts[answerID]
			c.require(strings.HasPrefix(answer, told.Artifacts[answerID]), EveryEvent, j.Name, "a stream had %q, but %q is stored", told.Artifacts[answerID], answer)
			c.require(stream.Broken || told.Status.State == a2a.TaskStateInputRequired, EveryEvent, j.Name, "a stream stopped in %q with no error", told.Status.State)
		}
	}
}

var chunk = regexp.MustCompile(`(\S+):(\d+|end)\n`)

// checkOutcome holds the stored task against what its agents did.
func (c *checker) checkOutcome(j *Job, task Event) {
	answer := task.Artifacts[answerID]
	var turns []string
	next, ended := 0, false
	for _, match := range chunk.FindAllStringSubmatch(answer, -1) {
		label, number := match[1], match[2]
		if len(turns) == 0 || label != turns[len(turns)-1] {
			if !c.require(!slices.Contains(turns, label), OneOwner, j.Name, "two agents speak by turns in %q", answer) {
				return
			}
			turns, next, ended = append(turns, label), 0, false
		}
		if !c.require(!ended && (number == "end" && next == Chunks || number == strconv.Itoa(next)), EveryEvent, j.Name, "a chunk is missing or repeated in %q", answer) {
			return
		}
		next, ended = next+1, number == "end"
	}

	outcome := strings.ToLower(strings.TrimPrefix(string(task.Status.State), "TASK_STATE_"))
	switch task.Status.State {
	case a2a.TaskStateCompleted:
		finished := func(act Act) bool { return act.Verb == Finished && act.Text == turns[len(turns)-1] }
		c.require(ended && slices.ContainsFunc(c.acts[j.Name], finished), Truthful, j.Name, "it is completed, but its agent did not finish: %q", answer)
		if c.wentOn(j.Name) {
			outcome += " after going on"
		} else if c.prompts(j.Name) > 1 {
			outcome += " after starting again"
		}
	case a2a.TaskStateCanceled:
		c.require(j.Canceled, Truthful, j.Name, "it is canceled, which nobody asked for: %s", task.Status.Text)
	default:
		i := slices.IndexFunc(causes, func(allowed cause) bool { return strings.Contains(task.Status.Text, allowed.phrase) })
		if c.require(i >= 0, Truthful, j.Name, "it has %s for no cause that is allowed: %q", outcome, task.Status.Text) {
			outcome += " " + causes[i].name
		}
	}
	c.Outcomes[outcome]++
}

// checkWorkKept requires that a job found what the completed jobs before it had left.
func (c *checker) checkWorkKept(j *Job, task Event, completed []string) {
	c.require(len(completed) == 0 || !strings.Contains(task.Status.Text, noSession), WorkKept, j.Name, "the session was lost after %v had completed", completed)
	for _, act := range c.acts[j.Name] {
		for _, earlier := range completed {
			named := slices.Contains(strings.Fields(act.Text), earlier)
			switch act.Verb {
			case Began, WentOn:
				c.require(named || c.wentOn(earlier), WorkKept, j.Name, "its agent does not remember %s, only %q", earlier, act.Text)
			case Read:
				c.require(named || c.unattended(act), WorkKept, j.Name, "its agent did not find the file of %s, only %q", earlier, act.Text)
			}
		}
	}
}

// checkRunsOnce lets a job start once more only if its conversation had nothing saved to go on from.
func (c *checker) checkRunsOnce(j *Job, saved bool) {
	prompts := c.prompts(j.Name)
	c.require(prompts <= 1 || prompts == 2 && !saved, InOrder, j.Name, "its prompt was sent %d times", prompts)
}

func (c *checker) prompts(job string) (count int) {
	for _, act := range c.acts[job] {
		if act.Verb == Began {
			count++
		}
	}
	return count
}

// wentOn reports whether a job got a later prompt. The session may then be from before the job's own.
func (c *checker) wentOn(job string) bool {
	return slices.ContainsFunc(c.acts[job], func(act Act) bool { return act.Verb == WentOn })
}
