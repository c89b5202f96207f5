package workspaces_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

// shell runs a script as the operator would, and returns its output.
func shell(t *testing.T, dir, script string, env ...string) string {
	t.Helper()
	cmd := exec.CommandContext(harness.Context(t), "sh", "-ec", script)
	cmd.Dir = dir
	cmd.Env = slices.Concat(env, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1"})
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

func repository(t *testing.T) string {
	harness.Need(t, "git")
	dir := t.TempDir()
	// In newer git a commit leaves maintenance running in the background, with a lock file that comes and goes.
	shell(t, dir, `git init -q; git config user.name Test; git config user.email test@localhost; git config maintenance.auto false
		echo original >shared.txt; seq 50 >old-name; echo x >doomed; git add .; git commit -qm first`)
	return dir
}

// applied returns a fresh checkout of repo after the documented pipeline has run in it, for each task and artifact in turn.
func applied(t *testing.T, r *harness.Fixture, bridge *harness.Service, repo string, tasksAndArtifacts ...string) string {
	t.Helper()
	dir := t.TempDir()
	shell(t, dir, `git clone -q "$repo" .; set -- `+strings.Join(tasksAndArtifacts, " ")+`
		while [ $# -gt 0 ]; do "$mcpbridge" task "$1" --artifact "$2" | git apply; shift 2; done`,
		append(r.Env().List(), "A2A_URL="+bridge.URL, "repo="+repo, "mcpbridge="+harness.Program(t, "mcpbridge"))...)
	return dir
}

func TestTwoConversationsChangeOneFileAtOnceAndEachPatchApplies(t *testing.T) {
	r, repo := harness.New(t), repository(t)
	bridge, agent := r.ACPBridge(acpagent.Script{}, harness.Env{"ACP_REPO": repo, "ACP_WARM": "1"})
	turns := map[string]*harness.Turn{}
	for _, name := range []string{"one", "two"} {
		turns[name] = bridge.A2A().Begin(acpagent.Prompt(acpagent.WriteFile("shared.txt", name), acpagent.Say("written"), acpagent.Wait("both"))).UntilAnswer("written")
	}
	agent.Open("both")
	for name, turn := range turns {
		equal(t, "the status", turn.Finish().Want(completed).StatusText(), "")
		checkout := applied(t, r, bridge, repo, string(turn.TaskID), "changes.patch")
		equal(t, "the patched file", shell(t, checkout, "cat shared.txt"), name)
	}
	equal(t, "the operator's checkout", shell(t, repo, "git status --porcelain; cat shared.txt"), "original\n")
}

func TestPatchesAreExactThroughBothBridgesAndARestart(t *testing.T) {
	r, repo := harness.New(t), repository(t)
	bridge, _ := r.ACPBridge(acpagent.Script{}, harness.Env{"ACP_REPO": repo})
	first := bridge.A2A().Send(acpagent.Prompt(
		acpagent.Shell(`git mv old-name new-name && git rm -q doomed && git commit -qm tidy && printf '\033[1m\r\nno end' >shared.txt && seq 400000 >long`),
		acpagent.PutBytes("image.png", []byte(png)),
		acpagent.Say("{{cwd}}"),
	)).Want(completed)
	workspace := first.Answer()
	same := func(checkout string) { shell(t, checkout, `diff -r -x .git . "$workspace"`, "workspace="+workspace) }
	equal(t, "whether the first turn has a turn.patch", first.Artifact("turn.patch") != nil, false)
	if summary := first.Artifact("changes.patch").Description; !strings.HasPrefix(summary, "5 files changed") {
		t.Errorf("the summary is %q", summary)
	}
	same(applied(t, r, bridge, repo, string(first.TaskID), "changes.patch"))

	bridge.Kill()
	bridge.Restart()
	second := bridge.A2A().Send(acpagent.Prompt(acpagent.PutBytes("latin1.txt", []byte("caf\xe9\n"))), harness.InContext(first.ContextID)).Want(completed)
	same(applied(t, r, bridge, repo, string(second.TaskID), "changes.patch"))
	same(applied(t, r, bridge, repo, string(first.TaskID), "changes.patch", string(second.TaskID), "turn.patch"))

	third := bridge.A2A().Send("only talk", harness.InContext(first.ContextID)).Want(completed)
	equal(t, "the artifacts of a turn that changed nothing", len(third.Artifacts()), 1)
}

func TestAConversationBeginsAtHEADAndIsToldWhatItLacks(t *testing.T) {
	repo := repository(t)
	bridge, _ := harness.New(t).ACPBridge(acpagent.Script{}, harness.Env{"ACP_REPO": repo, "ACP_WARM": "1"})
	bridge.AwaitReady() // the spare is a clone of the first commit
	shell(t, repo, "echo committed >shared.txt; git commit -qam second; echo uncommitted >shared.txt")

	read := acpagent.Prompt(acpagent.GetFile("shared.txt"), acpagent.Say("{{result}}"))
	first := bridge.A2A().Send(read).Want(completed, "uncommitted changes")
	equal(t, "what the agent sees", first.Answer(), "committed\n")

	shell(t, repo, "git commit -qam third")
	equal(t, "what it sees once the repository has moved on", bridge.A2A().Send(read, harness.InContext(first.ContextID)).Want(completed).Answer(), "committed\n")
}

// The sandbox makes parts of the clone's .git read-only, which must stop neither a commit nor the patch.
func TestAConfinedAgentCanCommitButCannotReachTheBaseline(t *testing.T) {
	harness.NeedConfinement(t)
	r, repo := harness.New(t), repository(t)
	bridge, _ := r.ACPBridge(acpagent.Script{}, harness.Env{"ACP_REPO": repo, "ACP_CONFINE": "require"})
	turn := bridge.A2A().Send(acpagent.Prompt(
		acpagent.Shell("echo confined >shared.txt && git commit -qam edit && git log --format=%s && ls .. && pwd"),
		acpagent.Say("{{result}}"),
	)).Want(completed)
	seen, workspace, _ := strings.Cut(strings.TrimSpace(turn.Answer()), "\n/")
	equal(t, "the agent's log, and what it sees beside its workspace", seen, "edit\nfirst\nprivate\nwork")
	if beside := shell(t, "/"+workspace, "ls .."); !strings.Contains(beside, "ledger\n") {
		t.Errorf("the baseline's folder is not among:\n%s", beside)
	}
	equal(t, "the patched file", shell(t, applied(t, r, bridge, repo, string(turn.TaskID), "changes.patch"), "cat shared.txt"), "confined\n")
}

func TestARepositoryThatCannotServeIsASettingsError(t *testing.T) {
	r, repo := harness.New(t), repository(t)
	agent := r.FakeAgent(acpagent.Script{})
	for _, env := range []harness.Env{
		{"ACP_REPO": repo, "ACP_CWD": repo},
		{"ACP_REPO": t.TempDir()},
		{"ACP_REPO": filepath.Join(repo, "missing")},
	} {
		got := r.Run("acpbridge", agent.Env().With(env, harness.Env{"PORT": "0"}))
		if got.Code != 2 || !strings.Contains(got.Stderr, "ACP_REPO") {
			t.Errorf("%v: %+v", env, got)
		}
	}
	equal(t, "the agents started", len(agent.Record().Starts()), 0)
}
