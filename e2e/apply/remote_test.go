package apply

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
	"github.com/ambassy/ambassy/shared/options"
)

// look is what the owner and the agent must see alike.
const look = `git status --porcelain=v2 --no-renames -uall; git diff --binary; git diff --cached --binary; git rev-parse -q --verify HEAD || :
	git symbolic-ref -q HEAD || :; cat "$(git rev-parse --git-path MERGE_HEAD)" 2>/dev/null || :`

func TestAnAgentOnAnotherMachineSeesWhatTheOwnerSees(t *testing.T) {
	t.Parallel()
	tm := newTeam(t)
	for name, script := range map[string]string{
		"everything": `echo 21 >>a; git commit -qam unpushed; echo staged >>a; git add a; echo unstaged >>a; git mv b moved; rm e; git rm -q --cached d
			chmod +x web/c; printf '\0\1\377' >binary; ln -s /etc/passwd link; echo new >"$(printf 'odd\n"\377')"; echo later >later; git add -N later
			echo secret >x.log; echo mine >>.git/info/exclude; echo secret >mine`,
		"kinds":    `rm -r web d; ln -s .git web; mkdir d; echo x >d/x; git add d; echo y >d/y`,
		"conflict": `git checkout -qb side; echo side >d; git rm -q e; git commit -qam side; git checkout -q main; echo main | tee d >e; git commit -qam main; ! git merge -q side`,
		"crlf":     `git config core.autocrlf true; rm -r a b d e web .gitignore; git checkout -q .; printf 'more\r\n' >>a`,
		"detached": `git checkout -q v1; echo x >>a`,
		"shallow":  `mv .git old; git clone -q --depth 1 "file://$server" new; mv new/.git .; cp old/config .git; rm -rf old new; echo x >>a; git commit -qam x; echo y >>a`,
		"deleted":  `git checkout -qb gone; echo x >>a; git commit -qam x; git push -qu origin gone; git -C "$server" branch -qD gone`,
		"rewound":  `git -C "$server" update-ref refs/heads/main main~; echo x >>a`,
		"unborn":   `git checkout -q --orphan fresh`,
		"several": `git remote rename origin team; git remote add origin https://elsewhere.invalid/me/app; echo x >>a; git commit -qam x
			git update-ref refs/remotes/origin/main HEAD; git remote set-url team "` + strings.Replace(tm.server, "//", "//me:"+ownersPassword+"@", 1) + `/org/several/"`,
	} {
		t.Run(name, func(t *testing.T) {
			p := tm.pushed(t, name, script)
			want, files := p.sh(look), readTree(t, p.dir)
			const gitData = `find .git -type f | sort | xargs cksum`
			before := p.sh(gitData)
			p.ask(0, look, "--here")
			if p.printed != want {
				t.Errorf("the agent sees\n%s\nand the owner\n%s", p.printed, want)
			}
			delete(files, "x.log")
			delete(files, "mine")
			sameTree(t, readTree(t, p.clone), files)
			if p.sh(gitData) != before {
				t.Error("the owner's git data has changed")
			}
		})
	}
	_, card := tm.bridge.Get("/.well-known/agent-card.json")
	tm.operator.Stop()
	for _, password := range []string{operatorsPassword, ownersPassword} {
		nowhere(t, tm.operator.StateDir, password)
		nowhere(t, tm.agent.Dir, password)
		if !strings.Contains(card, tm.server+"/org") || strings.Contains(card, password) {
			t.Errorf("the card is %s", card)
		}
	}
	for _, prompt := range tm.agent.Record().Received("session/prompt") {
		var params struct{ Prompt []struct{ Type string } }
		if harness.Check(t, prompt.Decode(&params)); len(params.Prompt) != 1 {
			t.Errorf("the model got %v", params.Prompt)
		}
	}
}

func TestWorkFromAnotherMachineIsAppliedAndUpdatedAsAtHome(t *testing.T) {
	t.Parallel()
	tm := newTeam(t, harness.Env{"ACP_WARM": "1"})
	p := tm.pushed(t, "app", `echo 21 >>a; git commit -qam unpushed; echo 22 >>a; echo notes >notes`)
	top := p.dir
	p.dir = filepath.Join(top, "web")
	p.ask(0, `git describe --tags --abbrev=0; echo agent >>d; git commit -qm "by the agent" d; sed -i 1s/1/one/ a`, "--here")
	if prompts := tm.agent.Record().Prompts(); p.printed != "v1" || !strings.Contains(prompts[0], `folder "web"`) {
		t.Errorf("the agent printed %q after %q", p.printed, prompts)
	}
	p.dir = top
	p.apply(0, p.context, "--branch", "work")
	p.shows("git log --format=%s main..work | tail -1", "by the agent")
	if patch := tm.bridge.A2A().Send(acpagent.Prompt(acpagent.PutFile("new", "x")), harness.InContext(p.context)).Artifact("changes.patch").Parts[0].Text(); strings.Contains(patch, "notes") || strings.Contains(patch, "+22") || !strings.Contains(patch, "+one") {
		t.Errorf("the patch is\n%s", patch)
	}
	p.apply(0, p.context)
	sameTree(t, readTree(t, p.dir), readTree(t, p.clone))

	p.sh(`git commit -qam applied; echo newer >>b`)
	p.ask(0, "", "--here").says("behind the repository")
	tm.bridge.A2A().Send("x", harness.InContext(p.context), options.Options{Update: true}.Attach).Want(a2a.TaskStateRejected, "does not bring your checkout")
	p.dir = tm.Home // the clone is remembered
	p.ask(0, `tail -1 b; echo more >>e`, "--update").says("has taken in")
	if p.dir = top; p.printed != "newer" {
		t.Errorf("after the update the agent sees %q", p.printed)
	}
	p.apply(0, p.context)
	sameTree(t, readTree(t, p.dir), readTree(t, p.clone))

	p.sh(`mv ` + tm.Env()["ENV_FILE"] + ` settings; ln -s "$PWD/settings" ` + tm.Env()["ENV_FILE"] + `
		echo '* filter=spy' >.git/info/attributes; git config filter.spy.clean 'touch "$HOME/ran"; cat'; git config core.fsmonitor 'touch "$HOME/ran"; false'; touch a b`)
	p.anew().ask(0, `test -e notes; test ! -e settings; test ! -e `+tm.Home+`/ran`, "--here")

	p.anew().ask(0, `git log -1 --format=%s; git status -s`, "--here", "--ref", "work~2")
	if p.printed != "by the agent" {
		t.Errorf("from an unpushed ref the agent sees %q", p.printed)
	}
	review := harness.Args{"text": acpagent.Prompt(acpagent.Shell("tail -1 b"), acpagent.Say("{{result}}")), "repo": p.dir}
	if got := tm.MCPBridge(tm.url).MCP().Call("a2a_ask", review); !strings.Contains(got.Text, "newer") {
		t.Errorf("a2a_ask gave %s", got.Text)
	}
	if got := tm.MCPBridge(tm.url, harness.Env{"MCP_ALLOWED_HOSTS": "mcp.test"}).MCP().Call("a2a_ask", review); !strings.Contains(got.Text, "serves other machines") {
		t.Errorf("a2a_ask from elsewhere gave %s", got.Text)
	}
}

func TestWhatCannotBeSentIsRefusedWithItsCause(t *testing.T) {
	t.Parallel()
	tm := newTeam(t, harness.Env{"A2A_MAX_BODY_BYTES": "256KiB"})
	tm.pushed(t, "large", `head -c 200000 /dev/urandom >data.bin`).ask(1, "", "--here").says("too large", "Push it", "data.bin")
	tm.project(t, `git init -q`).ask(1, "", "--here").says("no remote", tm.server+"/org")
	other := tm.project(t, `git init -q; git remote add origin https://me:`+ownersPassword+`@elsewhere.invalid/org/app.git`)
	other.ask(1, "", "--here").says("its remotes are https://elsewhere.invalid/org/app,")
	other.ask(1, "", "--repo", "https://me:"+ownersPassword+"@elsewhere.invalid/org/app").says("under none of the URLs")
	other.ask(1, "", "--repo", tm.server+"/org/absent").says("no such repository")
	p := tm.pushed(t, "app", `git -C "$server" update-ref refs/heads/main $(git -C "$server" commit-tree -m rewritten main^{tree}); git -C "$server" tag -d v1`)
	p.ask(1, "", "--here").says("git fetch --prune")
	p.ask(1, "", "--repo", tm.server+"/org/app", "--ref", "--all").says("is not a branch")

	tm.answerInstead(func(w http.ResponseWriter, r *http.Request) bool {
		http.Redirect(w, r, "/private/app.git/info/refs?"+r.URL.RawQuery, http.StatusFound)
		return true
	})
	p.ask(1, "", "--repo", tm.server+"/org/moved").says("redirects")
	if tm.count("/private/") > 0 {
		t.Error("the redirect was followed")
	}
	harness.Check(t, os.Remove(filepath.Join(tm.operator.Home, ".git-credentials")))
	p.ask(1, "", "--repo", tm.server+"/org/app").says("no credential")

	dotfiles := &project{machine: tm.machine, t: t, dir: tm.Home}
	dotfiles.sh(`git init -q; git remote add origin ` + tm.server + `/org/app`)
	dotfiles.ask(1, "", "--here").says("holds your home folder")

	// A bridge that takes no URL gets none of the work.
	tm.bridge.Restart(tm.bridge.SamePort(), harness.Env{"ACP_REPOS": ""})
	p.ask(1, "", "--here").says("Only the path was sent")
	tasks, err := tm.bridge.A2A().ListTasks(harness.Context(t), &a2a.ListTasksRequest{ContextID: p.context, PageSize: 1})
	if harness.Check(t, err); len(tasks.Tasks[0].History[0].Parts) != 1 {
		t.Errorf("the bridge got %v", tasks.Tasks[0].History[0])
	}
	nowhere(t, tm.operator.StateDir, ownersPassword)

	// One on this machine that allows the folder reads it, with no fetch.
	tm.bridge.Restart(tm.bridge.SamePort(), harness.Env{"ACP_REPOS": tm.server + "/org," + filepath.Dir(p.dir)})
	p.ask(0, "", "--here")

	withPassword := tm.operator.Run("acpbridge", harness.Env{"ACP_REPOS": "https://me:" + operatorsPassword + "@host.invalid/org"})
	if withPassword.Code != 2 || !strings.Contains(withPassword.Stderr, "credential helper") || strings.Contains(withPassword.Stderr, operatorsPassword) {
		t.Errorf("a password in ACP_REPOS gives %+v", withPassword)
	}
}

func TestOneCacheServesAllAndOutlivesAKill(t *testing.T) {
	t.Parallel()
	tm := newTeam(t)
	p := tm.pushed(t, "app", "")
	byURL := options.Options{Repo: tm.server + "/org/app.git", Ref: "main"}.Attach
	last := acpagent.Prompt(acpagent.Shell("git log -1 --format=%s"), acpagent.Say("{{result}}"))

	// A fetch that hangs ends with a cancel, and with the bridge.
	began, ended := make(chan struct{}, 2), make(chan struct{}, 2)
	tm.answerInstead(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Header.Del("Git-Protocol"); r.Method == http.MethodPost {
			_, _ = io.Copy(io.Discard, r.Body) // only then does the server see a hang-up
			began <- struct{}{}
			<-r.Context().Done()
			ended <- struct{}{}
		}
		return r.Method == http.MethodPost
	})
	await := func(what string, signal chan struct{}) {
		harness.Eventually(t, what, func() bool { return len(signal) > 0 })
		<-signal
	}
	turn := tm.bridge.A2A().Begin(last, byURL).UntilState(a2a.TaskStateWorking)
	await("the fetch", began)
	tm.bridge.A2A().Cancel(turn.TaskID).Want(a2a.TaskStateCanceled)
	await("the end of the cancelled fetch", ended)

	p.sh(`echo queued >>a`)
	p.ask(4, "", "--here", "--wait", "0", "--request-id", "queued")
	await("the second fetch", began)
	tm.bridge.Kill()
	await("the end of the killed bridge's fetch", ended)
	tm.answerInstead(func(_ http.ResponseWriter, r *http.Request) bool {
		r.Header.Del("Git-Protocol") // in version 0, each POST is for a pack
		return false
	})
	tm.bridge.Restart(tm.bridge.SamePort())
	p.ask(0, `tail -1 a`)
	if p.printed != "queued" {
		t.Errorf("after the restart the agent sees %q", p.printed)
	}

	// A named branch is fresh, and one fetch serves all who ask at once, whatever a kill has left.
	p.sh(`git commit -qam fourth; git push -q; cd ` + tm.operator.StateDir + `/repositories/*/git; touch refs/heads/main.lock`)
	packs := tm.count("git-upload-pack")
	var all sync.WaitGroup
	for range 3 {
		all.Go(func() {
			if turn := tm.bridge.A2A().Send(last, byURL); !strings.Contains(turn.Answer(), "fourth") {
				t.Errorf("%s: %s", turn.StatusText(), turn.Answer())
			}
		})
	}
	all.Wait()
	if got := tm.count("git-upload-pack") - packs; got != 1 {
		t.Errorf("%d packs were fetched", got)
	}
	requests := tm.count("/")
	if p.anew().ask(0, "", "--here"); tm.count("/") != requests {
		t.Error("the server was asked for commits that the cache has")
	}

	p.anew().ask(0, "", "--repo", tm.server+"/org/app")
	p.sh(`echo fifth >>a; git commit -qam fifth; git push -q`)
	p.ask(0, "").says("behind the repository")
	if p.ask(0, `tail -1 a`, "--update"); p.printed != "fifth" {
		t.Errorf("after the update the agent sees %q", p.printed)
	}

	if kept := tm.operator.Run("acpbridge", tm.bridge.Env, "prune", "--older-than", "1h"); strings.Contains(kept.Stdout, "fetched") {
		t.Error(kept.Stdout)
	}
	pruned := tm.operator.Run("acpbridge", tm.bridge.Env, "prune", "--older-than", "0s")
	if left, _ := filepath.Glob(tm.operator.StateDir + "/repositories/*/*"); !strings.Contains(pruned.Stdout, "1 fetched repository") || left != nil {
		t.Errorf("%+v left %v", pruned, left)
	}
}

func TestAConfinedAgentReachesNeitherTheCacheNorTheCredential(t *testing.T) {
	t.Parallel()
	harness.NeedConfinement(t)
	tm := newTeam(t, harness.Env{"ACP_CONFINE": "require", "ACP_WARM": "1"})
	p := tm.pushed(t, "app", `head -c 9000000 /dev/urandom >large`) // more than an attachment may be
	p.ask(0, `test ! -e `+tm.operator.StateDir+`/repositories; test ! -e `+tm.operator.Home+`/.git-credentials
		test ! -e .git/objects/info/alternates; git remote; find .git/objects -type f -links +1; git fsck --no-dangling; wc -c <large`, "--here")
	if p.printed != "9000000" {
		t.Errorf("the agent printed %q", p.printed)
	}
}
