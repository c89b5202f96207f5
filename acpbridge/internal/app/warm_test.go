package app

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	fake "github.com/ambassy/ambassy/fakes/acpagent"
)

func TestANewConversationClaimsTheSpareAndAnotherTakesItsPlace(t *testing.T) {
	r := launchRig(t, fake.Script{}, "ACP_WARM=1")
	r.awaitLog("session.new", 1)
	first := r.say("one", "{{start}} {{mode}}").wantAnswer("1 default").wantSession("new")
	r.awaitLog("session.new", 2)
	r.say("two", "{{start}}").wantAnswer("2")
	r.say(first.info.ContextID, "{{start}}").wantAnswer("1").wantSession("live")

	r.awaitLog("session.new", 3)
	r.stop()
	if left := r.workspaces(); len(left) != 2 {
		t.Errorf("want the two conversations' folders and no spare's, got %v", left)
	}
}

func TestADeadSpareIsReplaced(t *testing.T) {
	r := launchRig(t, fake.Script{}, "ACP_WARM=1")
	r.awaitLog("session.new", 1)
	r.must(syscall.Kill(r.log("adapter.spawn")[0].PID, syscall.SIGKILL))
	r.awaitLog("session.new", 2)
	r.say("c", "{{start}}").wantAnswer("2")
	if left := r.workspaces(); len(left) > 2 {
		t.Errorf("the dead spare left its folder: %v", left)
	}
}

func TestSparesBackOffWhileStartsFail(t *testing.T) {
	r := launchRig(t, fake.Script{OnSpawn: []fake.Step{fake.FirstStarts(3, fake.Crash("not yet"))}}, "ACP_WARM=1")
	r.awaitLog("session.new", 1)
	starts := r.record().Starts()
	for i, least := range []float64{1, 2, 4} {
		if gap := starts[i+1].Time.Sub(starts[i].Time); gap.Seconds() < least {
			t.Errorf("start %d came after %v, want at least %vs", i+2, gap, least)
		}
	}
	if said := strings.Count(r.stderr.String(), "not yet"); said != 1 {
		t.Errorf("the failure was narrated %d times", said)
	}
}

func TestASpareGivesWayBeforeAnIdleAdapter(t *testing.T) {
	r := launchRig(t, fake.Script{}, "ACP_WARM=1", "ACP_MAX_ADAPTERS=2")
	r.send("crashed", fake.Exit(1)).want(failed)
	idle, err := strconv.Atoi(r.say("idle", "{{pid}}").answer())
	r.must(err)
	r.awaitLog("session.new", 3)

	r.say("crashed", "back").wantSession("resumed")
	if reaps := r.log("adapter.reap"); len(reaps) != 1 || reaps[0].Reason != "room" || reaps[0].ContextID != "" || !alive(idle) {
		t.Errorf("reaped %+v", reaps)
	}
}

func TestASpareWhoseRepositoryHasMovedOnIsNotUsed(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil && os.Getenv("CI") == "" {
		t.Skip("needs git")
	}
	repo := t.TempDir()
	commit := func(text string) {
		t.Helper()
		if err := os.WriteFile(filepath.Join(repo, "version"), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		git := exec.CommandContext(t.Context(), "sh", "-c", "git init -q && git add . && git -c user.name=t -c user.email=t@example.com commit -qm change")
		git.Dir, git.Env = repo, []string{"PATH=" + os.Getenv("PATH")}
		if out, err := git.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
	}
	commit("old")
	r := launchRig(t, fake.Script{}, "ACP_WARM=1", "ACP_REPO="+repo)
	r.awaitLog("session.new", 1)
	commit("new")
	r.send("c", fake.GetFile("version"), fake.Say("{{result}}")).want(done).wantAnswer("new")
	r.awaitGone(r.log("adapter.spawn")[0].PID)
}
