package harness

import (
	"os"

	"github.com/ambassy/ambassy/fakes/acpagent"
)

// Agent is the scripted ACP agent behind a bridge.
type Agent struct {
	*acpagent.Agent
	t T
}

// FakeAgent prepares the scripted ACP agent, for a test that starts the bridge itself.
func (f *Fixture) FakeAgent(script acpagent.Script) *Agent {
	f.t.Helper()
	dir, err := os.MkdirTemp(f.Dir, "agent")
	Check(f.t, err)
	agent, err := acpagent.Prepare(dir, script, Program(f.t, "fake-acp-agent"))
	Check(f.t, err)
	return &Agent{agent, f.t}
}

// Env gives the settings that put acpbridge on this agent.
//
// Confinement is off, so the agent's process ids are real and results are the
// same on every machine; where it is turned on, the record stays writable. No
// spare is kept, so each start of the agent after the probe is a conversation's.
func (a *Agent) Env() Env {
	return Env{
		"ACP_AGENT": "custom", "ACP_COMMAND": a.Command(), "ACP_MODE": "default",
		"ACP_CONFINE": "off", "ACP_CONFINE_WRITE": a.Dir, "ACP_WARM": "0", "ACP_LATE_TEXT_MS": "0",
	}
}

// Record reads what the agent's processes have seen and done so far.
func (a *Agent) Record() acpagent.Record {
	a.t.Helper()
	record, err := a.Agent.Record()
	Check(a.t, err)
	return record
}

// Await waits until the record satisfies done.
func (a *Agent) Await(done func(acpagent.Record) bool) acpagent.Record {
	a.t.Helper()
	record, err := a.Agent.Await(Context(a.t), done)
	Check(a.t, err)
	return record
}

// AwaitMark waits until a Mark step with this text has run.
func (a *Agent) AwaitMark(text string) acpagent.Record {
	a.t.Helper()
	record, err := a.Agent.AwaitMark(Context(a.t), text)
	Check(a.t, err)
	return record
}

// Open releases the Wait steps that name a gate.
func (a *Agent) Open(gate string) {
	a.t.Helper()
	Check(a.t, a.Agent.Open(gate))
}

// Rewrite replaces the script for the processes that start from now on.
func (a *Agent) Rewrite(script acpagent.Script) {
	a.t.Helper()
	Check(a.t, a.Agent.Rewrite(script))
}
