package options

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

func TestARepositoryIsChosenOnceAndKept(t *testing.T) {
	t.Parallel()
	s := newSetup(t)
	app := filepath.Join(s.src, "app")
	equal(t, "by path", s.run("c", given{"repo": app + "/"}, "cat name"), "app edited")
	equal(t, "by name", s.run("named", given{"repo": "lib"}, "cat name"), "lib edited")
	equal(t, "at a ref", s.run("tagged", given{"repo": "app", "ref": "v1"}, "cat name"), "app")

	s.bridge.Restart()
	equal(t, "the same again", s.run("c", given{"repo": "app/sub"}, "cat name"), "app edited")
	equal(t, "the same, with the ref left out", s.run("tagged", given{"repo": app}, "cat name"), "app")
	s.wantRefused("c", given{"repo": "lib"}, "option repo", "cannot change")
	s.wantRefused("c", given{"ref": "v1"}, "option ref", "cannot change")
	s.send("none", nil).Want(completed)
	s.wantRefused("none", given{"repo": "app"}, "option repo", "cannot change")
	s.wantRefused("none", given{"update": true}, "option update")

	harness.Check(t, os.RemoveAll(s.run("named", nil, "pwd")))
	s.bridge.Restart(harness.Env{"ACP_REPOS": filepath.Join(s.src, "team")})
	s.wantRefused("c", nil, "option repo", "ACP_REPOS no longer allows")
	equal(t, "after its workspace was lost", s.run("named", nil, "cat name"), "lib edited")
}

func TestABadOptionIsRefusedBeforeAnyWork(t *testing.T) {
	t.Parallel()
	s := newSetup(t)
	for option, o := range map[string]given{
		`"readonly"`: {"readonly": true},
		"repo":       {"repo": "."},
		"ref":        {"repo": "app", "ref": "--all"},
		"readOnly":   {"readOnly": true}, // with no sandbox
		"model":      {"repo": "app", "model": "huge"},
		"effort":     {"model": "plain", "effort": "high"},
		"maxCostUsd": {"maxCostUsd": 1}, // with no gateway
	} {
		s.wantRefused("c", o, "the option "+option+" is refused")
	}
	equal(t, "after the refusals", s.run("c", given{"repo": "lib"}, "cat name; echo {{model}}"), "lib edited usual")
	if left, _ := filepath.Glob(filepath.Join(s.StateDir, "acpbridge/custom/workspaces/*")); len(left) != 1 {
		t.Errorf("the workspaces are %v", left)
	}
}

func TestARefusalTellsNothingOfWhatIsNotAllowed(t *testing.T) {
	t.Parallel()
	s := newSetup(t)
	s.repository("private")
	s.shell("src", "ln -s ../private link; ln -s ../missing dangling")
	refusal := func(repo string) string {
		return strings.ReplaceAll(s.wantRefused("c", given{"repo": repo}, "option repo").StatusText(), repo, "REPO")
	}
	missing := refusal(s.Dir + "/missing")
	for _, repo := range []string{s.Dir + "/private", s.src + "/../private", s.src + "/link", s.src + "/dangling"} {
		equal(t, repo, refusal(repo), missing)
	}
	equal(t, "by name", refusal("../private"), refusal("../missing"))
	equal(t, "through a name", refusal("app/../../private"), refusal("app/../../missing"))

	theirs := s.run("theirs", given{"repo": "app"}, "pwd")
	s.bridge.Restart(harness.Env{"ACP_REPOS": s.Dir}) // which holds STATE_DIR
	equal(t, "another conversation's workspace", refusal(theirs), missing)
	refusal(filepath.Base(theirs))
}

func TestTheModelAndTheEffortStayUntilATurnChangesThem(t *testing.T) {
	t.Parallel()
	s := newSetup(t)
	inUse := func(o given) *harness.Turn {
		return s.send("c", o, acpagent.Say("{{model}} {{effort}} {{turn}}")).Want(completed)
	}
	equal(t, "at first", inUse(given{"model": "Large", "effort": "max"}).Answer(), "large max 1")
	s.wantRefused("c", given{"model": "usual", "effort": "max"}, "option effort", "low, high")
	equal(t, "after a refusal", inUse(nil).Answer(), "large max 2")
	s.bridge.Restart()
	equal(t, "after a restart", inUse(nil).Answer(), "large max 3")
	equal(t, "another effort", inUse(given{"effort": "high"}).Answer(), "large high 4")
	equal(t, "another model", inUse(given{"model": "usual"}).Answer(), "usual high 5")
	equal(t, "a model with no efforts", inUse(given{"model": "plain"}).Want(completed, "no longer holds").Answer(), "plain  6")
	equal(t, "another conversation", s.run("other", nil, "echo {{model}} {{effort}}"), "usual low")
}

func TestAReplyMayRepeatOptionsButNotChangeThem(t *testing.T) {
	t.Parallel()
	s := newSetup(t)
	chosen := given{"repo": "app", "model": "large"}
	asking := s.send("c", chosen, acpagent.Ask("Which?"), acpagent.Say(" {{model}}")).Want(parked)
	reply := func(to *harness.Turn, text string, o given) *harness.Turn {
		return s.bridge.A2A().Send(text, harness.ReplyTo(to), harness.WithOptions(o))
	}
	for option, value := range (given{"repo": "lib", "model": "usual", "readOnly": true, "update": true, "maxCostUsd": "none"}) {
		reply(asking, "refused", given{option: value}).Want(parked, "the option "+option+" is refused", "Which?")
	}
	if answer := reply(asking, "this", chosen).Want(completed).Answer(); !strings.HasSuffix(answer, " large") || strings.Contains(answer, "refused") {
		t.Errorf("the answer is %q", answer)
	}

	empty := s.bridge.A2A().Send(" ", harness.WithOptions(chosen)).Want(parked)
	begun := reply(empty, acpagent.Prompt(acpagent.GetFile("name"), acpagent.Say("{{result}}{{model}} {{effort}}")), given{"effort": "max"})
	equal(t, "with the options of the empty message", begun.Want(completed).Answer(), "app\nedited\nlarge max")
}

func TestASteeringMessageMayRepeatOptionsButNotChangeThem(t *testing.T) {
	t.Parallel()
	s := newSetup(t)
	client, chosen := s.bridge.A2A(), harness.WithOptions(given{"repo": "app", "model": "large"})
	running := client.Begin(acpagent.Prompt(acpagent.Say("Going "), acpagent.AwaitSteering(), acpagent.Say("{{result}}")), chosen).UntilAnswer("Going")
	request := harness.Message("left", harness.ReplyTo(running), harness.WithOptions(given{"readOnly": true}))
	if _, err := client.SendMessage(harness.Context(t), request); err == nil || !strings.Contains(err.Error(), "the option readOnly is refused") {
		t.Errorf("the change gave %v", err)
	}
	client.Send("right", harness.ReplyTo(running), chosen)
	equal(t, "the answer", running.Finish().Want(completed).Answer(), "Going right")
}

func TestAReadOnlyWorkspaceCannotBeWrittenAndCanBeOpenedLater(t *testing.T) {
	t.Parallel()
	harness.NeedConfinement(t)
	s := newSetup(t, confined)
	s.shell("src/app", "echo node_modules >.gitignore; mkdir node_modules; echo lent >node_modules/file")
	const tryWriting = `for f in name new sub/new .git/new node_modules/new /tmp/new; do (echo x >>$f) 2>/dev/null && echo $f; done; cat node_modules/file`
	equal(t, "read-only", s.run("c", given{"repo": "app", "readOnly": true}, tryWriting), "/tmp/new lent")

	edit := acpagent.Tool{ID: "1", Title: "Edit", Kind: "edit", Paths: []string{"{{cwd}}/name"}}
	s.bridge.Restart()
	turn := s.send("c", nil, acpagent.UseTool(edit, acpagent.Say("allowed")), acpagent.WriteFile("name", "x"), acpagent.GetFile("name"), acpagent.SayResult())
	equal(t, "after asking to write", turn.Want(completed, "readOnly").Answer(), "app\nedited\n\n")

	turn = s.send("c", given{"readOnly": false}, acpagent.PutFile("name", "changed"), acpagent.Say("{{turn}}")).Want(completed)
	if turn.Answer() != "3" || turn.Session() != "resumed" || turn.Artifact("changes.patch") == nil {
		t.Errorf("turn %s of a session that is %s gave %v", turn.Answer(), turn.Session(), turn.Artifacts())
	}
	s.shell("", "echo from outside >"+s.run("c", nil, "pwd")+"/unreported")
	turn = s.send("c", given{"readOnly": true}, acpagent.PutFile("name", "again"), acpagent.GetFile("name"), acpagent.SayResult()).Want(completed)
	if turn.Answer() != "changed\n" || len(turn.Artifacts()) != 1 {
		t.Errorf("the file holds %q, and the artifacts are %v", turn.Answer(), turn.Artifacts())
	}

	s.bridge.Restart(harness.Env{"ACP_CWD": s.src})
	equal(t, "in ACP_CWD", s.run("shared", given{"readOnly": true}, "touch app/new 2>/dev/null || echo refused"), "refused")
	s.bridge.Restart(harness.Env{"ACP_CONFINE": "off"})
	s.wantRefused("c", nil, "option readOnly", "ACP_CONFINE")
}

func TestAnEffortThatTheOperatorsVariableWouldOverruleIsRefused(t *testing.T) {
	t.Parallel()
	s := newSetup(t, harness.Env{"ACP_AGENT": "claude", "ANTHROPIC_API_KEY": "dummy-key-for-the-test", "CLAUDE_CODE_EFFORT_LEVEL": "high"})
	s.wantRefused("c", given{"effort": "low"}, "option effort", "CLAUDE_CODE_EFFORT_LEVEL")
}

func TestARefusedUpdateKeepsNoneOfTheOtherOptions(t *testing.T) {
	t.Parallel()
	s := newSetup(t)
	s.run("c", given{"repo": "app"}, "echo the agent >name")
	s.shell("src/app", "echo the owner >name")
	s.wantRefused("c", given{"update": true, "model": "large", "effort": "max"}, "option update")
	equal(t, "after the refusal", s.run("c", nil, "echo {{model}} {{effort}}"), "usual low")
}
