package apply

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

// small has two files of the lines 1 to 9.
const small = `git init -q; mkdir d; seq 9 > a; seq 11 19 > d/b; echo '*.log' > .gitignore; ` + commitAll

// each runs cases side by side on one bridge, each in a small repository of its own.
func each(t *testing.T, cases map[string]func(*project), env ...harness.Env) {
	t.Parallel()
	m := newMachine(t).serve(env...)
	for name, run := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			run(m.project(t, small))
		})
	}
}

func TestTheOwnerGoesOnWorking(t *testing.T) {
	each(t, map[string]func(*project){
		"from a start that was never committed": func(p *project) {
			p.sh(`echo x >> a; git stash -q; sed -i s/5/dirty/ a; seq 21 29 > new`)
			task := p.turn(`sed -i s/1/agent/ a; sed -i s/21/agent/ new; sed -i s/11/agent/ d/b`)
			p.sh(`sed -i s/9/staged/ a; git add a; sed -i s/dirty/later/ a; sed -i s/29/owner/ new; sed -i s/19/committed/ d/b; git commit -qm on d/b`)
			p.dir = filepath.Join(p.dir, "d")
			p.apply(0, task).says("modified  a\n", "modified  new (untracked)")
			p.shows(`cat ../a; sed -n '1p;$p' ../new; sed -n '1p;$p' b`, "agent 2 3 4 later 6 7 8 staged agent owner agent committed")
			p.apply(0, task).says("Already applied")
		},
		"either side renames": func(p *project) {
			task := p.turn(`sed -i s/1/agent/ a; mv d/b c`)
			p.sh(`mv a moved; sed -i s/19/owner/ d/b`)
			p.apply(0, task)
			p.shows(`ls; head -1 moved; tail -1 c`, "c moved agent owner")
			p.apply(0, task).says("Already applied")
		},
		"the owner renames what the agent deleted": func(p *project) {
			task := p.turn(`rm a`)
			p.sh(`mv a mine`)
			p.apply(1, task).says("conflicts", "  mine\n")
		},
		"the two give one file different names": func(p *project) {
			task := p.turn(`mv a theirs`)
			p.sh(`mv a mine`)
			p.apply(1, task).says("conflicts", "  mine\n  theirs\n")
		},
		"the two rename and delete alike": func(p *project) {
			task := p.turn(`mv a moved; rm d/b`)
			p.sh(`mv a moved; rm d/b`)
			p.apply(0, task).says("Already applied")
		},
		"conflicts are named": func(p *project) {
			task := p.turn(`sed -i s/1/agent/ a; rm d/b; echo fine > fine; echo agent > both`)
			p.sh(`sed -i s/1/owner/ a; echo owner >> d/b; echo owner > both`)
			p.apply(1, task).says("conflicts", "  a\n  both\n  d/b\n", "Nothing was changed")
		},
		"an ignored file is not overwritten": func(p *project) {
			p.sh(`echo mine > x.log`)
			p.apply(1, p.turn(`echo agent > x.log; git add -f x.log`)).says("  x.log\n")
		},
		"an ignored file is not swept away with its folder": func(p *project) {
			p.sh(`echo mine > d/x.log`)
			p.apply(1, p.turn(`rm -r d; echo agent > d`)).says("  d/x.log\n")
		},
		"a symlink of the owner's is not followed": func(p *project) {
			task := p.turn(`mkdir out; echo agent > out/f`)
			p.sh(`mkdir ../elsewhere; ln -s ../elsewhere out`)
			p.apply(1, task).says("  out\n")
			p.shows(`ls ../elsewhere`, "")
		},
		"two names of one file, as where case is ignored": func(p *project) {
			task := p.turn(`mv a A`)
			p.sh(`ln a A`)
			p.apply(1, task).says("  A\n  a\n")
		},
		"after an update": func(p *project) {
			p.apply(0, p.turn(`sed -i s/1/one/ a`))
			p.sh(`sed -i s/9/owner/ a; ` + commitAll + `echo dirty > new`)
			p.update = true
			p.apply(0, p.turn(`sed -i s/owner/two/ a; echo two >> new`))
			p.shows(`cat a new`, "one 2 3 4 5 6 7 8 two dirty two")
		},
		"a private file stays private": func(p *project) {
			p.sh(`chmod 600 a`)
			p.apply(0, p.turn(`echo agent >> a`))
			p.shows(`ls -l a | cut -c-10`, "-rw-------")
		},
		"a failure halfway is taken back": func(p *project) {
			task := p.turn(`rm a; rm -r d; echo x > d; mkdir -p n/m; echo '*.z filter=broken' > n/m/.gitattributes; echo z > n/m/z.z`)
			p.sh(`git config filter.broken.smudge false; git config filter.broken.clean cat; git config filter.broken.required true`)
			p.apply(1, task).says("broken", "Nothing was changed")
			p.shows(`ls -A`, ".git .gitignore a d")
		},
		"new attributes hold for the files that come with them": func(p *project) {
			p.apply(0, p.turn(`echo '*.bat eol=crlf' > .gitattributes; printf 'x\r\n' > x.bat`))
			sameTree(p.t, readTree(p.t, p.dir), readTree(p.t, p.clone))
		},
		"a submodule keeps its own line endings": func(p *project) {
			p.sh(`echo '*.txt eol=crlf' > .gitattributes; ` + submodule + `printf 'dos\r\n' > lib/dos.txt`)
			p.apply(0, p.turn(`echo agent >> lib/lib.txt; printf 'agent\r\n' >> lib/dos.txt`))
			sameTree(p.t, readTree(p.t, p.dir), readTree(p.t, p.clone))
		},
		"a file that a sparse checkout has since left out": func(p *project) {
			task := p.turn(`sed -i s/11/agent/ d/b`)
			p.sh(`git sparse-checkout set other`)
			p.apply(0, task)
			p.shows(`head -2 d/b; git status --short`, "agent 12 M d/b")
		},
	})
}

func TestHeadersThatGitWouldMisread(t *testing.T) {
	cases := map[string]func(*project){}
	for name, script := range map[string]string{
		"a folder that ends in a space": `mkdir 'x '; printf '\000' > 'x /binary'; : > 'x /empty'; mv a 'x /a'`,
		"a folder where a symlink was":  `mv a b; mv link moved; mkdir link; echo x > link/inside`,
	} {
		cases[name] = func(p *project) {
			p.sh(`ln -s d link`)
			p.apply(0, p.turn(script))
			sameTree(p.t, readTree(p.t, p.dir), readTree(p.t, p.clone))
		}
	}
	each(t, cases)
}

func TestSeveralTurns(t *testing.T) {
	const first, undo = `sed -i s/1/one/ a; echo new > new; rm d/b`, `git checkout -q a d/b; rm new; echo two > two`
	each(t, map[string]func(*project){
		"the last changed nothing": func(p *project) {
			p.turn(first)
			p.turn(`echo two > two`)
			p.apply(0, p.turn(`:`))
			p.shows(`ls; head -1 a`, "a new two one")
		},
		"a later one undoes what was applied": func(p *project) {
			p.apply(0, p.turn(first))
			p.sh(`sed -i s/9/owner/ a; ` + commitAll)
			p.apply(0, p.turn(undo))
			p.shows(`ls . d; cat a`, ".: a d two d: b 1 2 3 4 5 6 7 8 owner")
		},
		"a later one undoes all that git apply took": func(p *project) {
			patch := p.Run("mcpbridge", harness.Env{"A2A_URL": p.url}, "task", p.turn(first), "--artifact", "changes.patch").Stdout
			p.sh("git apply <<'END'\n" + patch + "END\nsed -i s/9/owner/ a")
			p.turn(undo + `; rm two`)
			p.apply(0, p.context)
			p.shows(`git status --short; cat a`, "M a 1 2 3 4 5 6 7 8 owner")
		},
		"a later one undoes all, from a start that was never committed": func(p *project) {
			p.sh(`echo dirty >> a`)
			p.apply(0, p.turn(first))
			p.apply(0, p.turn(`sed -i s/one/1/ a; git checkout -q d/b; rm new`))
			p.shows(`git status --short; cat a`, "M a 1 2 3 4 5 6 7 8 9 dirty")
		},
		"a new workspace undoes nothing": func(p *project) {
			task := p.turn(first)
			p.begin(`:`, acpagent.Exit(1)).Finish()
			harness.Check(p.t, os.RemoveAll(filepath.Dir(p.clone)))
			later := p.turn(`echo two > two`)
			p.apply(0, task)
			p.apply(0, later)
			p.shows(`ls; head -1 a`, "a new two one")
		},
		"the owner rewords the agent's lines": func(p *project) {
			task := p.turn(first)
			p.apply(0, task)
			p.sh(`sed -i s/one/better/ a; echo owner >> new`)
			p.apply(0, task).says("Already applied", "  a\n  new\n")
			p.apply(0, p.turn(`sed -i s/9/nine/ a`))
			p.shows(`cat a new`, "better 2 3 4 5 6 7 8 nine new owner")
		},
		"the owner throws the work away": func(p *project) {
			task := p.turn(first)
			p.apply(0, task)
			p.sh(`git checkout -q .; sed -i s/9/owner/ a`)
			p.apply(0, task)
			p.shows(`ls; cat a`, "a new one 2 3 4 5 6 7 8 owner")
		},
		"another try has taken its place": func(p *project) {
			one := p.turn(`sed -i s/1/one/ a`)
			p.context = ""
			other := p.turn(`sed -i s/1/other/ a`)
			p.apply(0, one)
			p.sh(`git checkout -q .`)
			p.apply(0, other)
			p.apply(1, one).says("conflicts")
		},
		"an earlier one after a later": func(p *project) {
			task := p.turn(first)
			later := p.turn(`echo two >> new`)
			p.apply(0, later)
			p.apply(1, task).says(later, "came later")
		},
	})
}

func TestWhatIsNotApplied(t *testing.T) {
	each(t, map[string]func(*project){
		"another repository, or none": func(p *project) {
			task := p.turn(`echo new > new`)
			p.project(p.t, `git init -q; git commit -q --allow-empty -m other`).apply(1, task).says("another repository")
			cmd := p.command(task)
			cmd.Dir = p.Home
			output, _ := cmd.CombinedOutput()
			if (outcome{p.t, string(output)}).says("run this in the work tree"); cmd.ProcessState.ExitCode() != 1 {
				p.t.Error(cmd.ProcessState)
			}
		},
		"another repository than one with no commit": func(p *project) {
			p.sh(`rm -rf .git; git init -q`)
			p.project(p.t, `git init -q`).apply(1, p.turn(`echo new > new`)).says("another repository")
		},
		"an unknown id": func(p *project) { p.apply(1, "nothing").says("no task or conversation") },
		"no change":     func(p *project) { p.apply(0, p.turn(`:`)).says("Nothing to apply") },
		"a task that runs": func(p *project) {
			p.turn(`echo one > new`)
			turn := p.begin(`echo two > new`, acpagent.Stall()).UntilAnswer("done")
			p.apply(4, string(turn.TaskID)).says("still running")
			p.apply(4, p.context).says("still running")
			p.bridge.A2A().Cancel(turn.TaskID)
			turn.Finish()
			p.apply(1, p.context).says("did not complete (canceled")
		},
		"a task that failed": func(p *project) {
			turn := p.begin(`echo half > new`, acpagent.Fail(-32603, "out of luck", nil)).Finish().Want(a2a.TaskStateFailed)
			p.apply(1, string(turn.TaskID)).says("did not complete", "out of luck")
		},
		"an incomplete patch": func(p *project) {
			p.apply(1, p.turn(`echo new > new; seq 99999 > large`)).says("incomplete", "  large (")
			p.apply(0, p.turn(`rm large`)).says("added     new")
		},
	}, harness.Env{"ACP_MAX_FILE_BYTES": "65536"})
}

func TestBranch(t *testing.T) {
	const commits = `echo one >> a; git commit -qm 'First' -m 'Its body.' a; echo two > two; git add two; git commit -qm Second; `
	each(t, map[string]func(*project){
		"commits, and the rest": func(p *project) {
			p.sh(`echo private > notes; echo dirty >> d/b`)
			p.turn(commits + `echo rest >> d/b; git checkout -q HEAD~2 a`)
			p.sh(`echo later > later; git add later; git commit -qm later`)
			p.apply(0, p.turn(`:`), "--branch", "try/it").says("4 commits", "uncommitted work in:\n  d/b\n")
			p.shows(`git log --reverse --format='%an: %s.' main..try/it; git log -1 --format=%b try/it~3`,
				"Agent: First. Agent: Second. Owner: Uncommitted work that the agent started from. Owner: Work that the agent left uncommitted. Its body.")
			p.shows(`git fsck --no-dangling; git diff --name-only main...try/it; git show try/it:d/b | tail -2`, "d/b two dirty rest")
			p.apply(0, p.context, "--branch", "try/it").says("Already applied")
		},
		"the agent only commits the owner's work": func(p *project) {
			p.sh(`echo dirty >> a`)
			p.apply(0, p.turn(`git commit -qam Mine`), "--branch", "new").says("1 commit")
			p.shows(`git show new:a | tail -1`, "dirty")
		},
		"a branch that exists, or a bad name": func(p *project) {
			task := p.turn(commits)
			p.apply(1, task, "--branch", "main").says("exists")
			for _, name := range []string{"", "-f", "a b", "@{-1}"} {
				p.apply(2, task, "--branch", name)
			}
			p.apply(0, task, "--branch", "new").says("2 commits")
		},
		"no commit yet": func(p *project) {
			p.sh(`rm -rf .git; git init -q`)
			p.apply(0, p.turn(`echo new > new`), "--branch", "new")
			p.shows(`git show new:new`, "new")
		},
		"a submodule": func(p *project) {
			p.sh(submodule)
			p.apply(0, p.turn(commits), "--branch", "one")
			p.shows(`git diff --name-only main one`, "a two")
			p.apply(1, p.turn(`echo agent >> lib/lib.txt`), "--branch", "two").says("  lib/lib.txt\n")
		},
		"Git LFS": func(p *project) {
			harness.Need(p.t, "git-lfs")
			p.sh(`git lfs install --local; git lfs track '*.bin'; echo old > x.bin; ` + commitAll)
			p.apply(0, p.turn(`echo new > x.bin; git commit -qam new; echo more > y.bin`), "--branch", "new")
			p.shows(`git checkout -q new; cat x.bin y.bin; git status --short; git lfs ls-files -n`, "new more x.bin y.bin")
		},
	})
}
