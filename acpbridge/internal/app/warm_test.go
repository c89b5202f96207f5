package app

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	fake "github.com/ambassy/ambassy/fakes/acpagent"
)

func TestANewConversationClaimsTheSpareAndAnotherTakesItsPlace(t *testing.T) {
	f := startBridge(t, fake.Script{}, "ACP_WARM=1")
	f.awaitLog("session.new", 1)
	first := f.say("one", "{{start}} {{mode}}").wantAnswer("1 default").wantSession("new")
	f.awaitLog("session.new", 2)
	f.say("two", "{{start}}").wantAnswer("2")
	f.say(first.info.ContextID, "{{start}}").wantAnswer("1").wantSession("live")

	f.awaitLog("session.new", 3)
	f.stop()
	if left := f.workspaces(); len(left) != 2 {
		t.Errorf("want the two conversations' folders and no spare's, got %v", left)
	}
}

func TestADeadSpareIsReplaced(t *testing.T) {
	f := startBridge(t, fake.Script{}, "ACP_WARM=1")
	f.awaitLog("session.new", 1)
	f.must(syscall.Kill(f.log("adapter.spawn")[0].PID, syscall.SIGKILL))
	f.awaitLog("session.new", 2)
	f.say("c", "{{start}}").wantAnswer("2")
	if left := f.workspaces(); len(left) > 2 {
		t.Errorf("the dead spare left its folder: %v", left)
	}
}

func TestSparesBackOffWhileStartsFail(t *testing.T) {
	f := startBridge(t, fake.Script{OnSpawn: []fake.Step{fake.FirstStarts(3, fake.Crash("not yet"))}}, "ACP_WARM=1")
	f.awaitLog("session.new", 1)
	starts := f.record().Starts()
	for i, least := range []float64{1, 2, 4} {
		if gap := starts[i+1].Time.Sub(starts[i].Time); gap.Seconds() < least {
			t.Errorf("start %d came after %v, want at least %vs", i+2, gap, least)
		}
	}
	if said := strings.Count(f.stderr.String(), "not yet"); said != 1 {
		t.Errorf("the failure was narrated %d times", said)
	}
}

func TestASpareGivesWayBeforeAnIdleAdapter(t *testing.T) {
	f := startBridge(t, fake.Script{}, "ACP_WARM=1", "ACP_MAX_ADAPTERS=2")
	f.send("crashed", fake.Exit(1)).want(failed)
	idle, err := strconv.Atoi(f.say("idle", "{{pid}}").answer())
	f.must(err)
	f.awaitLog("session.new", 3)

	f.say("crashed", "back").wantSession("resumed")
	if reaps := f.log("adapter.reap"); len(reaps) != 1 || reaps[0].Reason != "room" || reaps[0].ContextID != "" || !alive(idle) {
		t.Errorf("reaped %+v", reaps)
	}
}

func TestASpareWhoseRepositoryHasMovedOnIsBroughtUpToDate(t *testing.T) {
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
	f := startBridge(t, fake.Script{}, "ACP_WARM=1", "ACP_REPO="+repo)
	f.awaitLog("session.new", 1)
	commit("new")
	f.send("c", fake.GetFile("version"), fake.Say("{{result}} {{start}}")).want(done).wantAnswer("new 1")
}

// standingBy returns a bridge whose conversation "c" has had one turn, and has a standby.
func standingBy(t *testing.T, script fake.Script) (_ *fixture, standby int) {
	t.Helper()
	f := startBridge(t, script, "ACP_AGENT=claude", "ACP_MODE=", "ANTHROPIC_API_KEY=a-long-dummy-key", "ACP_WARM=1", "ACP_IDLE_TIMEOUT_MS=100")
	f.awaitLog("session.new", 1)
	f.sendText("c", "plum").want(done).wantSession("new")
	ofConversation := func(e entry) bool { return e.ContextID == "c" }
	f.eventually("a standby has answered", func() bool { return slices.ContainsFunc(f.log("handshake"), ofConversation) })
	spawns := f.log("adapter.spawn")
	return f, spawns[slices.IndexFunc(spawns, ofConversation)].PID
}

func TestAStandbyOpensTheSessionOnlyForTheNextMessage(t *testing.T) {
	f, standby := standingBy(t, fake.Script{})
	if early := f.log("session.restore"); len(early) > 0 {
		t.Errorf("a session was restored with no message: %+v", early)
	}
	answer := f.say("c", "{{pid}} {{mode}} {{history}}").want(done).wantSession("resumed").answer()
	if !strings.HasPrefix(answer, strconv.Itoa(standby)+" default") || !strings.Contains(answer, "plum") {
		t.Errorf("the standby is %d, and the answer %q", standby, answer)
	}
}

func TestAStandbyThatFailsCostsTheTaskNothing(t *testing.T) {
	f, standby := standingBy(t, fake.Script{OnResume: []fake.Step{fake.Crash("not this one")}})
	f.must(f.agent.Rewrite(fake.Script{}))
	answer := f.say("c", "{{history}}").want(done).wantSession("resumed").answer()
	if f.wantGone(standby); !strings.Contains(answer, "plum") {
		t.Errorf("the agent remembers %q", answer)
	}
}

func TestThereIsNoStandbyInTheOwnersFolderOrBesideAParkedTask(t *testing.T) {
	for name, cwd := range map[string]string{"ACP_CWD": t.TempDir(), "parked": ""} {
		t.Run(name, func(t *testing.T) {
			f := startBridge(t, fake.Script{}, "ACP_AGENT=claude", "ACP_MODE=", "ANTHROPIC_API_KEY=a-long-dummy-key", "ACP_WARM=1", "ACP_IDLE_TIMEOUT_MS=100", "ACP_CWD="+cwd)
			f.awaitLog("session.new", 1)
			if cwd == "" {
				f.send("c", fake.Mark("first"), fake.Background(fake.Ask("Which?", "a").Else(fake.Mark("told"))), fake.Wait("go")).want(parked)
				f.open("go") // the question outlives its turn
			} else {
				f.send("c", fake.Mark("first")).want(done)
			}
			f.awaitGone(f.mark("first"))
			f.awaitLog("session.new", 2) // the next spare, which comes later than a standby would
			if spawns := f.log("adapter.spawn"); slices.ContainsFunc(spawns, func(e entry) bool { return e.ContextID == "c" }) {
				t.Errorf("started %+v", spawns)
			}
		})
	}
}

func TestNoAdapterThatWaitedKeepsAReplacedLogin(t *testing.T) {
	login := filepath.Join(t.TempDir(), "auth.json")
	renew := func() {
		t.Helper()
		if err := errors.Join(os.WriteFile(login+".new", []byte(`{"tokens":{}}`), 0o600), os.Rename(login+".new", login)); err != nil {
			t.Fatal(err)
		}
	}
	renew()
	f := startBridge(t, fake.Script{Modes: []string{"read-only"}}, "ACP_AGENT=codex", "ACP_MODE=", "CODEX_HOME="+filepath.Dir(login), "ACP_WARM=1", "ACP_IDLE_TIMEOUT_MS=100")
	f.awaitLog("session.new", 1)
	for _, waiting := range []string{"spare", "standby"} {
		earlier := f.log("adapter.spawn")
		renew()
		pid := f.say("c", "{{pid}}").want(done).answer()
		if slices.ContainsFunc(earlier, func(e entry) bool { return strconv.Itoa(e.PID) == pid }) {
			t.Errorf("the %s was used", waiting)
		}
		if waiting == "spare" {
			f.eventually("a standby has answered", func() bool {
				return len(slices.DeleteFunc(f.log("handshake"), func(e entry) bool { return e.ContextID != "c" })) == 2
			})
		}
	}
}
