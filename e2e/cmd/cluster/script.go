package main

import (
	"time"

	agent "github.com/ambassy/ambassy/fakes/acpagent"
)

const (
	firstRequest  = "Note that the release is on Friday."
	secondRequest = "Now draft the announcement."
	note          = "The release is on Friday."
	firstWords    = "Drafting the announcement…"
	// killed is a gate that opens once the first holder is gone.
	killed = "killed"
)

// script keeps its memory in the sandbox's home, which belongs to one conversation at one replica.
func script(delay time.Duration) agent.Script {
	pause := agent.Sleep(2 * delay)
	return agent.Script{Name: "scripted-coding-agent", SessionDir: "{{env.HOME}}", Turns: [][]agent.Step{
		{pause, agent.UseTool(agent.EditTool("write", "notes.txt", note), agent.PutFile("notes.txt", note)), agent.Say("I wrote notes.txt.")},
		{
			pause,
			agent.GetFile("{{dir}}/gate-"+killed).Else(agent.Say(firstWords), agent.Stall()),
			agent.GetFile("notes.txt"), agent.Say("notes.txt says: {{result}}\n"), pause,
			agent.Say("Earlier you asked: {{history}}"),
		},
	}}
}
