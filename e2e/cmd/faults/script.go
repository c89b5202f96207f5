package main

import (
	"slices"
	"strings"
	"time"

	"github.com/ambassy/ambassy/e2e/internal/history"
	agent "github.com/ambassy/ambassy/fakes/acpagent"
)

// A kind is how a job is meant to go.
type kind int

const (
	plain kind = iota
	asks
	fails
	// long goes on until its caller cancels it. It outlasts a lease, so an agent that nobody stops would show.
	long
)

// label tells a turn from every other.
const label = "{{start}}.{{turn}}"

// script serves the prompts that have no steps: an order to go on, or a reply that outlived its turn.
// The job's name is in that prompt, or in the file that it points to.
func script() agent.Script {
	const findName = `file=${1##*file://}; { echo "$1"; cat "${file%%\"*}"; } 2>/dev/null | grep -o 'job-[0-9]*' | head -1 | tr -d '\n' | tee .job`
	recall := agent.GetFile(".job")
	return agent.Script{SessionDir: "{{env.HOME}}", Turns: [][]agent.Step{slices.Concat(
		[]agent.Step{agent.Run("/bin/sh", "-c", findName, "sh", "{{blocks}}"), note("{{result}}", history.WentOn, "{{history}}")},
		[]agent.Step{agent.Shell(`cat .job; echo " ` + string(history.Read) + ` " $(cat *.done 2>/dev/null)`), agent.Mark("{{result}}"), recall},
		work("{{result}}", 10*time.Millisecond), finish("{{result}}"),
	)}}
}

func prompt(job string, k kind, pause time.Duration) string {
	steps := []agent.Step{note(job, history.Began, "{{history}}"), agent.Shell("cat *.done 2>/dev/null; true"), note(job, history.Read, "{{result}}")}
	steps = append(steps, work(job, pause)...)
	switch k {
	case asks:
		steps = append(steps, agent.Ask("Go on?").Then(note(job, history.Worked, "")).Else(agent.Stall()))
	case fails:
		steps = append(steps, agent.Fail(-32603, history.Failure, nil))
	case long:
		steps = append(steps, agent.Repeat(600, agent.Sleep(100*time.Millisecond), note(job, history.Worked, "")))
	}
	if k != fails {
		steps = append(steps, finish(job)...)
	}
	return "do " + job + " " + agent.Prompt(steps...)
}

func work(job string, pause time.Duration) (steps []agent.Step) {
	for i := range history.Chunks {
		steps = append(steps, agent.Say(history.Chunk(label, i)), agent.Sleep(pause))
	}
	return append(steps, note(job, history.Worked, ""))
}

func finish(job string) []agent.Step {
	return []agent.Step{note(job, history.Finished, label), agent.PutFile(job+".done", job+"\n"), agent.Say(history.Chunk(label, "end"))}
}

func note(job string, verb history.Verb, text string) agent.Step {
	return agent.Mark(job + " " + string(verb) + " " + text)
}

// actsIn reads the notes back.
func actsIn(record agent.Record) (acts []history.Act) {
	for _, entry := range record {
		if words := strings.SplitN(entry.Text, " ", 3); entry.Kind == agent.KindMark && len(words) == 3 {
			acts = append(acts, history.Act{Time: entry.Time, Agent: entry.Start, Job: words[0], Verb: history.Verb(words[1]), Text: words[2]})
		}
	}
	return acts
}
