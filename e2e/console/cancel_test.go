package console_test

import (
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

func TestACancelThatAKillCutShortIsStillTheOperators(t *testing.T) {
	s := newScene(t, acpagent.Script{}, harness.Env{"ACP_CANCEL_GRACE_MS": "1h"})
	running := s.bridge.A2A().Begin(acpagent.Prompt(acpagent.IgnoreCancel(), acpagent.Say("Going."), acpagent.Stall()), harness.InContext("c"))
	running.Until("it works", func() bool { return running.Answer() != "" })
	p := s.open(pathOf("/conversation", "custom", "", "c"))
	p.settle()
	p.Click(".open-task button", "Cancel task")
	s.agent.Await(func(r acpagent.Record) bool { return len(r.Received("session/cancel")) > 0 })
	s.bridge.Kill()
	s.restart()
	s.bridge.A2A().Await(running.TaskID).Want(a2a.TaskStateCanceled, "by the operator")
}
