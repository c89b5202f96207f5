package confined

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

// replace saves a file as git, Claude and most editors do. Linux then drops
// whatever was mounted over the old one, in every sandbox.
func replace(t *testing.T, path, content string) {
	t.Helper()
	put(t, path+".new", content)
	must(t, os.Rename(path+".new", path))
}

// The operator's own Claude rewrites ~/.claude.json all the time, and it holds mcpbridge's token.
func TestSecretsThatAreReplacedOrMadeLaterStayHidden(t *testing.T) {
	harness.NeedConfinement(t)
	r := harness.New(t)
	at := func(name string) string { return filepath.Join(r.Dir, name) }
	for _, name := range []string{"home/.claude.json", "home/.claude.json.backup.1", "home/notes", "checkout/.env", "checkout/README"} {
		put(t, at(name), "# old\n")
	}
	must(t, os.Symlink("notes", at("home/link")))
	bridge, _ := r.ACPBridge(acpagent.Script{}, harness.Env{
		"ACP_CONFINE": "require", "ACP_CONFINE_READ": at("home/link") + "," + at("checkout/README"), "HOME": at("home"), "ENV_FILE": at("checkout/.env"),
	})
	client := bridge.A2A()
	read := "cat ~/link " + at("checkout/README") + " " + at("checkout/.env") + " 2>/dev/null; cd " + at("home") +
		" && cat .claude.json* .aws/credentials 2>/dev/null; touch x 2>/dev/null && echo wrote; true"
	const want = "# old\n# old"
	if got := run(client, "c", read); got != want {
		t.Fatalf("at first the agent read %q", got)
	}

	for _, name := range []string{"home/.claude.json", "home/.aws/credentials", "checkout/.env"} {
		replace(t, at(name), "# secret "+name+"\n")
	}
	if got := run(client, "c", read); got != want {
		t.Errorf("the agent read %q", got)
	}
	if restored := bridge.Log("calls", "session.restore"); len(restored) > 0 {
		t.Error("that cost the conversation its adapter")
	}
}

// "git config" and "git push -u" replace .git/config, while a spare or an idle adapter waits.
func TestAProtectedFileThatWasReplacedIsProtectedInTheNextTurn(t *testing.T) {
	harness.NeedConfinement(t)
	r := harness.New(t)
	config := filepath.Join(r.Dir, "project/.git/config")
	put(t, config, "# first\n")
	bridge, _ := r.ACPBridge(acpagent.Script{}, harness.Env{"ACP_CONFINE": "require", "ACP_CWD": filepath.Join(r.Dir, "project"), "ACP_WARM": "1"})
	bridge.AwaitReady()
	client := bridge.A2A()

	const write = "(echo '# planted' >> .git/config) 2>/dev/null; cat .git/config"
	for _, waiting := range []string{"# a spare", "# an idle adapter"} {
		replace(t, config, waiting)
		if got := run(client, "c", write); got != waiting {
			t.Errorf("the file holds %q", got)
		}
	}
	run(client, "c", "touch other .git/other")
	run(client, "c", write)
	if restored := bridge.Log("calls", "session.restore"); len(restored) != 1 {
		t.Errorf("the session was restored %d times, want once: for the replaced file, and for nothing else", len(restored))
	}
}

// The bridge and the agent both run git in a clone, and neither may make its sandbox look stale.
func TestCommitsCostNoConversationItsAdapter(t *testing.T) {
	harness.NeedConfinement(t)
	harness.Need(t, "git")
	r := harness.New(t)
	repo := filepath.Join(r.Dir, "repo")
	put(t, filepath.Join(repo, "file"), "")
	const commit = "echo x >> file && git add . && git -c user.name=t -c user.email=t@example.com commit -qm change && echo committed"
	git := exec.CommandContext(harness.Context(t), "sh", "-c", "git init -q && "+commit)
	git.Dir, git.Env = repo, []string{"PATH=" + os.Getenv("PATH")}
	must(t, git.Run())

	bridge, _ := r.ACPBridge(acpagent.Script{}, harness.Env{"ACP_CONFINE": "require", "ACP_REPO": repo})
	for client, turn := bridge.A2A(), 0; turn < 3; turn++ {
		if got := run(client, "c", commit); got != "committed" {
			t.Fatalf("the agent said %q", got)
		}
	}
	if restored := bridge.Log("calls", "session.restore"); len(restored) > 0 {
		t.Errorf("the session was restored %d times", len(restored))
	}
}
