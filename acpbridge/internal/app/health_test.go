package app

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/ambassy/ambassy/acpbridge/internal/api/admin"
	"github.com/ambassy/ambassy/acpbridge/internal/core/retention"
	fake "github.com/ambassy/ambassy/fakes/acpagent"
)

func (f *fixture) awaitCheckup() (health admin.Health) {
	f.t.Helper()
	f.eventually("the checkup has ended", func() bool { health = f.bridge.admin.Health(f.ctx)[0]; return !health.Checkup.Running })
	return health
}

func TestTheDoctorRunsOnceBesideATaskThatHoldsTheOnlySlot(t *testing.T) {
	f := start(t, fake.Script{Name: "scripted"}, "ACP_MAX_ADAPTERS=1")
	k := f.send("c", fake.Say("Going."), fake.Wait("on")).until("Going.")
	f.send("c", fake.Say("Next.")).until("Queued")

	health := f.awaitCheckup()
	if health.Fault != "" || health.Busy != 1 || health.Queued != 1 || health.Sandbox != "off" || !strings.Contains(fmt.Sprint(health.Checkup.Findings), "handshake ok scripted") {
		t.Errorf("the health is %+v", health)
	}
	if again := f.bridge.admin.Health(f.ctx)[0].Checkup; again.Running || !again.Ended.Equal(health.Checkup.Ended) {
		t.Error("a second look started a second checkup")
	}
	f.must(f.bridge.admin.Examine(operator, "custom"))
	if !f.awaitCheckup().Checkup.Ended.After(health.Checkup.Ended) {
		t.Error("no checkup was made on request")
	}
	f.open("on")
	k.want(done)
	f.wantActions("doctor")
}

func TestABrokenAgentsHealthHasAdviceAndNoSecret(t *testing.T) {
	const token, argument = "the-callers-long-token", "an-unknown-credential"
	f := startBridge(t, fake.Script{}, "A2A_TOKEN="+token, "ACP_COMMAND=sh -c 'echo no luck with "+token+" >&2' "+argument)
	f.eventually("the agent has failed", func() bool { return f.bridge.admin.Health(f.ctx)[0].Fault != "" })
	health := f.awaitCheckup()
	last := health.Checkup.Findings[len(health.Checkup.Findings)-1]
	if last.Grade != "FAIL" || !strings.Contains(last.Text, "no luck") || !strings.Contains(last.Fix, "by hand") {
		t.Errorf("the last finding is %+v", last)
	}
	if all := fmt.Sprint(health); strings.Contains(all, token) || strings.Contains(all, argument) {
		t.Errorf("a secret is in %s", all)
	}
}

func TestAPruneSparesACheckupAndAShutdownEndsIt(t *testing.T) {
	f := start(t, fake.Script{OnInitialize: []fake.Step{fake.AfterStarts(1, fake.Mark("stuck"), fake.Stall())}}, "ACP_STARTUP_TIMEOUT_MS=1h")
	f.bridge.admin.Health(f.ctx)
	f.mark("stuck")
	if report := f.bridge.agents[0].pruner.Prune(f.ctx, operator, retention.Request{}); len(f.workspaces()) == 0 {
		t.Errorf("the checkup's workspace is gone: %+v", report)
	}
	f.stop() // which requires that the adapter is gone
}

func TestAPruneSparesTheDoctorOfAnotherProcess(t *testing.T) {
	f := start(t, fake.Script{OnInitialize: []fake.Step{fake.AfterStarts(1, fake.Mark("stuck"), fake.Wait("on"))}})
	var said strings.Builder
	var doctor sync.WaitGroup
	doctor.Go(func() { Doctor(f.ctx, new(*f.bridge.cfg), &said) })
	f.mark("stuck")
	if report := f.bridge.agents[0].pruner.Prune(f.ctx, operator, retention.Request{}); report.Strays > 0 || report.Faults != nil {
		t.Errorf("the prune gave %+v", report)
	}
	f.open("on")
	if doctor.Wait(); !strings.Contains(said.String(), "speaks ACP") {
		t.Error(&said)
	}
}
