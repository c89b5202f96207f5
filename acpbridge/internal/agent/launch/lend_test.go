package launch_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/launch"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

// withAndWithoutOverlay also runs a test with a bubblewrap that is too old for overlays.
func withAndWithoutOverlay(t *testing.T, test func(w *world, overlay bool)) {
	t.Run("overlay", func(t *testing.T) {
		w := confinedWorld(t, "custom")
		if help, _ := exec.CommandContext(t.Context(), "bwrap", "--help").Output(); !strings.Contains(string(help), "--overlay") {
			w.missing("this bubblewrap has no overlay")
		}
		test(w, true)
	})
	t.Run("read-only", func(t *testing.T) {
		w := confinedWorld(t, "custom")
		program, err := exec.LookPath("bwrap")
		w.must(err)
		w.put("bin/bwrap", "#!/bin/sh\ncase \"$*\" in *--overlay-src*) exit 1;; esac\nexec "+program+" \"$@\"\n")
		test(w, false)
	})
}

func TestCachesAreLentWithoutWhatLiesBesideThem(t *testing.T) {
	withAndWithoutOverlay(t, func(w *world, overlay bool) {
		w.put("home/.config/go/env", "GOPROXY=https://user:secret@proxy\nGOMODCACHE="+w.at("home/modules")+"\n")
		w.Hide = []string{w.at("home/modules/cache/download/private"), w.at("home/.cargo/git")}
		scripts := map[string]bool{}
		for name, seen := range map[string]bool{
			"modules/cache/download/a": true, ".npm/_cacache/content-v2/a": true, ".cargo/registry/cache/a": true, ".m2/repository/a": true,
			".cache/pip/wheels/a": true, ".cache/go-build/a": overlay,
			"modules/cache/vcs/a": false, "modules/cache/download/private/a": false, ".cargo/git/db/a": false, ".npm/_logs/a": false,
			".npmrc": false, ".cargo/credentials.toml": false, ".m2/settings.xml": false, ".cache/other/a": false,
		} {
			path := w.at("home/" + name)
			w.put("home/"+name, "theirs")
			scripts["grep -q theirs "+path] = seen
			scripts["echo mine >> "+path+" && touch "+path+".new"] = seen && overlay
		}
		scripts["cat ~/.npm/_cacache/content-v2/a ~/.cargo/registry/cache/a && mkdir ~/.npm/_cacache/tmp ~/.cargo/registry/src"] = true
		scripts["env | grep secret || cat "+w.at("home/.config/go/env")] = false
		before, box := w.list("home"), w.scratch()
		w.try(box, w.at("state/work"), scripts)
		w.must(box.Close())
		if diff := cmp.Diff(before, w.list("home")) + cmp.Diff("theirs", w.get("home/.m2/repository/a")); diff != "" {
			w.Error(diff)
		}
		w.try(w.scratch(), w.at("state/work"), map[string]bool{"grep mine " + w.at("home/.m2/repository/a"): overlay})
	})
}

func TestDependenciesAreLentOnlyAtTheirOwnPlace(t *testing.T) {
	withAndWithoutOverlay(t, func(w *world, overlay bool) {
		for _, name := range []string{"node_modules/a", "node_modules/.cache/a", "moved/node_modules/a", "app/node_modules/a", "hidden/venv/a", ".env"} {
			w.put("repo/"+name, "theirs")
		}
		for _, name := range []string{".git/config", "app/main", "hidden/main", "elsewhere/main"} {
			w.put("state/work/"+name, "")
		}
		w.link("state/work/moved", "elsewhere")
		w.Hide = []string{w.at("repo/hidden")}
		spec := w.spec(domain.Clone)
		spec.Source.Path = w.at("repo")
		box, err := w.launcher().Prepare(w.Context(), spec, w.at("state/work"), w.at("state/private"), nil,
			"node_modules", "moved/node_modules", "app/node_modules", "hidden/venv")
		w.must(err)
		w.try(box, w.at("state/work"), map[string]bool{
			"cat node_modules/a " + w.at("repo/node_modules/a"): true, "echo mine > node_modules/a": overlay, "mv app b && cat b/node_modules/a": true,
			"cat node_modules/.cache/a": false, "cat moved/node_modules/a": false, "cat hidden/venv/a": false, "cat " + w.at("repo/.env"): false,
		})
		if box.Stale() || w.get("repo/node_modules/a") != "theirs" || len(w.list("state/work/node_modules")) != 1 {
			w.Error("want the sandbox fresh, the operator's folder unchanged, and the clone's empty from outside")
		}
		w.must(box.Close())
	})
}

func TestTheAgentsGitConfigurationInACloneCountsOnlyInside(t *testing.T) {
	for _, confine := range []string{launch.Auto, launch.Off} {
		w := confinedWorld(t, "custom")
		w.Confine = confine
		dir := w.at("state/work")
		outside := func(script string) string {
			cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
			cmd.Dir, cmd.Env = dir, w.Environ
			out, err := cmd.CombinedOutput()
			if err != nil {
				t.Fatalf("%s: %v: %s", script, err, out)
			}
			return string(out)
		}
		outside("git init -q -b main --template= && git config user.name a && git config user.email a@b && git commit -qm first --allow-empty")
		box := w.sandbox(domain.Clone, dir, "state/private")
		w.try(box, dir, map[string]bool{`git switch -qc topic && git commit -qm second --allow-empty && git branch -m renamed && git gc -q &&
			git remote add other /nowhere && git config --local core.fsmonitor 'touch ran #' &&
			mkdir .git/hooks && printf '#!/bin/sh\ntouch ran\n' > .git/hooks/pre-commit && chmod +x .git/hooks/pre-commit`: true})
		if confine != launch.Off {
			w.try(box, dir, map[string]bool{
				"echo . > .git/commondir": false, "rm .git/commondir": false, "echo >> .git/outside/config": false, "mv .git/outside o": false, "mv .git g": false,
			})
		}
		if box.Stale() {
			t.Error("that made the sandbox stale")
		}
		w.must(box.Close())
		w.try(w.sandbox(domain.Clone, dir, "state/private"), dir, map[string]bool{"git config remote.other.url": true})

		got := outside("exec 2>/dev/null; git status >/dev/null; git commit -qm third --allow-empty; git log --format=%s; git branch --show-current")
		_, err := os.Stat(w.at("state/work/ran"))
		if got != "third\nsecond\nfirst\nrenamed\n" || (err == nil) != (confine == launch.Off) {
			t.Errorf("ACP_CONFINE=%s: git said %q outside, and the agent's command ran: %v", confine, got, err == nil)
		}
	}
}
