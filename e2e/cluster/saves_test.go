//go:build cluster

package cluster_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/cluster"
	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

// ownHistory has the agent keep its sessions where real agents do, so only a save can take them to another replica.
var ownHistory = acpagent.Script{SessionDir: "../private/agent"}

// does is a prompt that runs a command, and answers with the earlier prompts and the command's output.
func does(name, command string) string {
	return name + acpagent.Prompt(acpagent.Shell(command), acpagent.Say("{{history}}\n{{result}}"))
}

func wantInAnswer(t *testing.T, turn *harness.Turn, present, absent string) {
	t.Helper()
	for word := range strings.FieldsSeq(present + " " + absent) {
		if strings.Contains(turn.Answer(), word) != strings.Contains(present, word) {
			t.Fatalf("want %q and none of %q in the answer:\n%s", present, absent, turn.Answer())
		}
	}
}

// lose kills a replica, and spares the test the wait for its lease.
func lose(c *cluster.Cluster, r *cluster.Replica) {
	r.Kill()
	c.SQL("UPDATE replicas SET expires = now() WHERE name LIKE '%:" + r.Env["PORT"] + "'")
}

func sh(t *testing.T, dir, stdin, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Stdin, cmd.Env = dir, strings.NewReader(stdin), []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

func patchOf(t *testing.T, turn *harness.Turn, name string) string {
	t.Helper()
	artifact := turn.Artifact(name)
	if artifact == nil {
		t.Fatalf("the task has no %s: %s", name, turn.StatusText())
	}
	return artifact.Parts[0].Text() + string(artifact.Parts[0].Raw())
}

func TestFilesAndMemoryGoBackAndForthBetweenReplicas(t *testing.T) {
	t.Parallel()
	repo := t.TempDir()
	sh(t, repo, "", "git init -q; echo start >log; echo built >.gitignore; git add .; git -c user.name=T -c user.email=t@localhost commit -qm start")
	c := cluster.Start(t, cluster.Config{Replicas: 2, Script: ownHistory, Env: harness.Env{"ACP_REPO": repo}})
	a, b := c.Replicas[0], c.Replicas[1]

	first := a.A2A().Send(does("ask-1", "echo line-1 >>log; git commit -qam agents-commit; echo ignored-file >built; echo token >../private/agent/auth.json")).Want(a2a.TaskStateCompleted)
	in := harness.InContext(first.ContextID)
	lose(c, a)
	must(t, os.Rename(repo+"/.git/objects", repo+"/.git/away")) // the clone needs none of them
	second := b.A2A().Send(does("ask-2", "echo line-2 >>log; git fsck; git log --format=%s; cat log built; ls ../private/agent"), in).Want(a2a.TaskStateCompleted)
	must(t, os.Rename(repo+"/.git/away", repo+"/.git/objects"))
	wantInAnswer(t, second, "ask-1 line-1 agents-commit ignored-file", "auth.json")
	equal(t, "the session and the status", second.Session()+second.StatusText(), "resumed")

	a.Restart() // its folder is stale now
	a.AwaitReady()
	b.Stop()
	third := a.A2A().Send(does("ask-3", "echo line-3 >>log; cat log; touch ../not-saved"), in).Want(a2a.TaskStateCompleted)
	wantInAnswer(t, third, "ask-1 ask-2 line-2 moved", "")

	a.Stop() // and now it is current
	a.Restart()
	a.AwaitReady()
	wantInAnswer(t, a.A2A().Send(does("ask-4", "ls .."), in).Want(a2a.TaskStateCompleted), "ask-3 not-saved", "")

	want := "start\nline-1\nline-2\nline-3\n"
	equal(t, "the whole patch", sh(t, repo, patchOf(t, third, "changes.patch"), "git apply; cat log; git checkout -q log"), want)
	steps := patchOf(t, first, "changes.patch") + patchOf(t, second, "turn.patch") + patchOf(t, third, "turn.patch")
	equal(t, "the patches in turn", sh(t, repo, steps, "git apply; cat log"), want)
}

func TestATaskOfALostReplicaGoesOnFromTheLastSave(t *testing.T) {
	t.Parallel()
	script := ownHistory
	script.Turns = [][]acpagent.Step{{acpagent.Shell("ls"), acpagent.Say("{{history}} {{prompt}} {{result}}")}}
	c := cluster.Start(t, cluster.Config{Replicas: 2, Script: script})
	a, b := c.Replicas[0].A2A(), c.Replicas[1].A2A()
	halfway := func(name string, options ...harness.Option) *harness.Turn {
		return a.Begin(name+acpagent.Prompt(acpagent.Shell("ls; touch unsaved-file"), acpagent.Say("Found [{{result}}]."), acpagent.Wait("go")), options...).UntilAnswer("Found")
	}
	saved := func() harness.Option {
		return harness.InContext(a.Send(does("ask-1", "touch saved-file")).Want(a2a.TaskStateCompleted).ContextID)
	}
	later, first, twice := halfway("ask-2", saved()), halfway("ask-1"), halfway("ask-2", saved())
	asking := a.Send("ask-1" + acpagent.Prompt(acpagent.PutFile("before-question", ""), acpagent.Ask("Which?"))).Want(a2a.TaskStateInputRequired)
	c.SQL(`UPDATE tasks SET checkpoint = checkpoint::jsonb || '{"wentOn": true}' WHERE id = '` + string(twice.TaskID) + "'")
	lose(c, c.Replicas[0])
	c.Agent.Open("go")

	later = b.Await(later.TaskID).Want(a2a.TaskStateCompleted, "went back to the last saved point")
	wantInAnswer(t, later, "ask-1 saved-file attempt", "ask-2 unsaved-file")
	if !strings.Contains(later.Answer(), "Your files and your memory went back") {
		t.Errorf("the agent was not told: %s", later.Answer())
	}

	first = b.Await(first.TaskID).Want(a2a.TaskStateCompleted, "started again")
	if answer := first.Answer(); !strings.HasPrefix(answer, "Found [].\n\n[The replica") || !strings.HasSuffix(answer, "follows.]\n\nFound [].") || first.Session() != "new" {
		t.Errorf("the session is %s, and the answer %q", first.Session(), answer)
	}

	b.Await(twice.TaskID).Want(a2a.TaskStateFailed, "once already")
	wantInAnswer(t, b.Send("ask-3", harness.InContext(twice.ContextID)).Want(a2a.TaskStateCompleted, "went back"), "ask-1 saved-file", "unsaved-file")

	wantInAnswer(t, b.Send("this one", harness.ReplyTo(asking)).Want(a2a.TaskStateCompleted), "ask-1 before-question", "")
}

func TestATurnThatTwoDrainsCutShortLosesNothing(t *testing.T) {
	t.Parallel()
	script := ownHistory
	script.Turns = [][]acpagent.Step{{acpagent.Shell("cat steps; echo step-{{turn}} >>steps"), acpagent.Say("{{result}}"), acpagent.Mark("turn {{turn}}"), acpagent.Wait("go")}}
	c := cluster.Start(t, cluster.Config{Replicas: 1, Script: script, Env: harness.Env{"SHUTDOWN_TIMEOUT_MS": "4000"}})
	turn := c.Replicas[0].A2A().Begin("work").UntilState(a2a.TaskStateWorking)
	for i, mark := range []string{"turn 1", "turn 2"} {
		c.Agent.AwaitMark(mark)
		c.Add()
		c.Replicas[i].Stop()
	}
	c.Agent.Open("go")
	ended := c.Replicas[2].A2A().Await(turn.TaskID).Want(a2a.TaskStateCompleted, harness.WentOn)
	wantInAnswer(t, ended, "step-1 step-2", "attempt")
}

func TestAFolderThatIsDeletedAtItsHolderIsFetchedAgain(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Config{Replicas: 1, Script: ownHistory})
	r := c.Replicas[0]
	in := harness.InContext(r.A2A().Send(does("ask-1", "touch made")).Want(a2a.TaskStateCompleted).ContextID)
	remove := func(pattern string) {
		t.Helper()
		folders, _ := filepath.Glob(filepath.Join(r.Fixture.StateDir, "acpbridge", "*", "cache", "*", pattern))
		if len(folders) == 0 {
			t.Fatalf("the cache has no %s", pattern)
		}
		for _, folder := range folders {
			must(t, os.RemoveAll(folder))
		}
	}
	remove("ws-*")
	wantInAnswer(t, r.A2A().Send(does("ask-2", "ls"), in).Want(a2a.TaskStateCompleted), "ask-1 made", "")
	remove("ws-*/work")
	wantInAnswer(t, r.A2A().Send(does("ask-3", "ls"), in).Want(a2a.TaskStateCompleted), "ask-2 made", "")

	// Nor does a drain save what is left of it.
	remove("ws-*/work")
	r.Stop()
	wantInAnswer(t, c.Add().A2A().Send(does("ask-4", "ls"), in).Want(a2a.TaskStateCompleted), "ask-3 made", "")
}

func TestWorkThatCannotBeSavedIsNoSuccess(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Config{Replicas: 1, Script: ownHistory, Env: harness.Env{"ACP_LEASE_MS": "4000"}})
	r := c.Replicas[0]
	in := harness.InContext(r.A2A().Send(does("ask-1", "true")).Want(a2a.TaskStateCompleted).ContextID)
	away := c.BlobDir + ".away"
	must(t, os.Rename(c.BlobDir, away))
	must(t, os.WriteFile(c.BlobDir, nil, 0o600))
	failed := r.A2A().Send(does("ask-2", "touch made"), in).Want(a2a.TaskStateFailed, "could not be saved", "not a directory")
	if failed.Artifact("files") == nil || strings.Contains(failed.StatusText(), c.BlobDir) {
		t.Errorf("the artifacts are %v, and the status %q", failed.Artifacts(), failed.StatusText())
	}

	// The drain saves it after all. A replica that has another store by mistake fails, and forgets nothing.
	must(t, os.Remove(c.BlobDir))
	must(t, os.Rename(away, c.BlobDir))
	r.Stop()
	wrong := c.Add(harness.Env{"ACP_BLOB_URL": filepath.Join(c.Dir, "other")})
	wrong.A2A().Send(does("ask-3", "ls"), in).Want(a2a.TaskStateFailed, "could not be fetched", "missing")
	wrong.Stop()
	wantInAnswer(t, c.Add().A2A().Send(does("ask-4", "ls"), in).Want(a2a.TaskStateCompleted), "ask-2 made", "")
}
