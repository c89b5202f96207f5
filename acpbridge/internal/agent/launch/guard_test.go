package launch_test

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

// Git takes hooks and settings from the work tree in more ways than one.
func TestWhatGitWouldRunIsProtectedWhereverItIs(t *testing.T) {
	type pairs = map[string]string
	const hooks = "[core]\n\thooksPath = "
	for name, c := range map[string]struct {
		files, links pairs
		dir, file    string
	}{
		"an absolute hooksPath":   {files: pairs{"repo/.git/config": hooks + "$TOP/repo/tools"}, file: "tools/hook"},
		"the last hooksPath":      {files: pairs{"repo/.git/config": hooks + "old\n" + hooks + `"tools" # ours`}, file: "tools/hook"},
		"the operator's own":      {files: pairs{"repo/.git/config": "", "home/.gitconfig": hooks + "tools"}, file: "tools/hook"},
		"an included file":        {files: pairs{"repo/.git/config": "[include]\n\tpath = ../shared", "repo/shared": ""}, file: "shared"},
		"what that file names":    {files: pairs{"repo/.git/config": "[include] path=../shared", "repo/shared": hooks + "tools\n[include] path=shared"}, file: "tools/hook"},
		"a hook that is a link":   {files: pairs{"repo/.git/hooks/README": ""}, links: pairs{"repo/.git/hooks/pre-push": "../../tools/hook"}, file: "tools/hook"},
		"a hook manager's list":   {files: pairs{"repo/.git/config": "", "repo/.pre-commit-config.yaml": ""}, file: ".pre-commit-config.yaml"},
		"a worktree's own config": {files: pairs{"repo/.git/config": "[extensions]\n\tworktreeConfig = true"}, file: ".git/config.worktree"},
		"below the top":           {files: pairs{"repo/.git/config": hooks + "tools/web", "repo/tools/web/hook": ""}, dir: "tools", file: "web/hook"},
		"a linked worktree": {
			files: pairs{"repo/.git": "gitdir: ../main/worktrees/a\n", "main/worktrees/a/commondir": "../..\n", "main/config": hooks + "tools"},
			file:  "tools/hook",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := confinedWorld(t, "custom")
			w.put("repo/tools/hook", "")
			w.put("repo/tools/work", "")
			for file, content := range c.files {
				w.put(file, strings.ReplaceAll(content, "$TOP", w.top))
			}
			for link, target := range c.links {
				w.must(os.Symlink(target, w.at(link)))
			}
			before, dir := w.list("repo"), filepath.Join(w.at("repo"), c.dir)
			box := w.sandbox(domain.Shared, dir, "state/private")
			w.try(box, dir, map[string]bool{"echo x >> " + c.file: false, "touch new && rm new": true})
			w.must(box.Close())
			if diff := cmp.Diff(before, w.list("repo")); diff != "" {
				t.Errorf("litter:\n%s", diff)
			}
		})
	}
}

func TestAFolderThatAnotherProgramHasLockedIsNotWaitedForWithoutEnd(t *testing.T) {
	w := confinedWorld(t, "custom")
	w.put("repo/README", "")
	held, err := os.Open(w.at("repo"))
	w.must(err)
	defer held.Close()
	w.must(syscall.Flock(int(held.Fd()), syscall.LOCK_EX))
	launcher := w.launcher()
	synctest.Test(t, func(t *testing.T) {
		_, err = launcher.Prepare(t.Context(), w.spec(domain.Shared), w.at("repo"), w.at("state/private"), nil)
	})
	w.wantError(err, "another program", w.at("repo"))
}

// In a folder that was no repository, a running agent makes one, and can write all of it.
func TestClearingUpOpensNothingThatTookTheExcludeFilesPlace(t *testing.T) {
	w := confinedWorld(t, "custom")
	w.put("repo/.git/info/exclude", "")
	box := w.sandbox(domain.Shared, w.at("repo"), "state/private")
	listed := w.get("repo/.git/info/exclude")
	w.put("home/victim", listed)
	w.must(os.Remove(w.at("repo/.git/info/exclude")))
	w.must(os.Symlink(w.at("home/victim"), w.at("repo/.git/info/exclude")))
	w.must(box.Close())
	if listed == "" || w.get("home/victim") != listed {
		t.Errorf("%q became %q", listed, w.get("home/victim"))
	}
}

// Linux keeps a mount point from being deleted only for the processes that have that mount.
func TestOnlyAnAgentThatNeedsOneCanMakeASandboxInWhichNothingIsProtected(t *testing.T) {
	const nested = "exec 9<. && bwrap --unshare-user --ro-bind /usr /usr --ro-bind-try /lib /lib --ro-bind-try /lib64 /lib64 --ro-bind-try /bin /bin --bind /proc /proc "
	for agent, nests := range map[string]bool{"claude": false, "gemini": false, "opencode": false, "codex": true} {
		t.Run(agent, func(t *testing.T) {
			w := confinedWorld(t, agent)
			w.put("repo/.git/config", "")
			w.try(w.sandbox(domain.Shared, w.at("repo"), "state/private"), w.at("repo"), map[string]bool{
				"unshare --user true": nests,
				nested + "rm /proc/self/fd/9/.git/config && echo x > .git/config": nests,
			})
		})
	}
}
