package main

import (
	"time"

	agent "github.com/ambassy/ambassy/fakes/acpagent"
)

// reviewing marks the point where the last turn is at work.
const reviewing = "reviewing"

// script plays a coding agent for three turns. The file outside is one that it
// would really write, were it given permission.
func script(outside string, delay time.Duration) agent.Script {
	pause := agent.Sleep(2 * delay)
	const program = "#!/bin/sh\necho 'Hello, world!'\n"
	const profile = "PATH=$PATH:{{cwd}}\n"
	return agent.Script{Name: "scripted-coding-agent", Turns: [][]agent.Step{
		{
			agent.Think("A small shell script will do."), pause,
			agent.Plan(agent.PlanEntry{Content: "Write greet.sh"}, agent.PlanEntry{Content: "Put it on the PATH"}), pause,
			agent.Ask("Whom should the script greet?", "world", "team").Then(pause, agent.Say("It will greet the {{answer}}. "), pause),
			agent.UseTool(agent.EditTool("write", "greet.sh", program), agent.PutFile("greet.sh", program)), pause,
			agent.UseTool(
				agent.Tool{ID: "install", Title: "Edit ~/.profile", Kind: "edit", Paths: []string{outside}},
				agent.PutFile(outside, profile),
			), pause,
			agent.Say("I wrote greet.sh. "), pause,
			agent.Say("I was not allowed to edit ~/.profile, so it is not on your PATH."),
			agent.Usage(agent.Tokens{Input: 1200, Output: 85}),
		},
		{pause, agent.Say("You asked: {{history}}")},
		{
			agent.Say("Starting with the oldest file…"),
			agent.ToolCall(agent.Tool{ID: "read", Title: "Read every file", Kind: "read"}),
			agent.Mark(reviewing), agent.Stall(),
		},
	}}
}
