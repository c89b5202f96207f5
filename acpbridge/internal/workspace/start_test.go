package workspace

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

const helpers = `
	make_repo() { git init -q -b main $1; (cd $1; mkdir dir; seq 20 >a; echo b >b; echo c >dir/c; git add .; git commit -qm first); }
	add_submodule() { git -C $1 -c protocol.file.allow=always submodule -q add $PWD/$2 $3; git -C $1 commit -qm submodule; }
`

// projects returns a folder for ACP_REPOS. The script begins in its repository "app", which has a commit of a, b and dir/c.
func projects(t *testing.T, script string) (top, app string) {
	t.Helper()
	needGit(t)
	top, err := realPath(t.TempDir())
	must(t, err)
	shell(t, top, helpers+"make_repo app; cd app\n"+script)
	return top, filepath.Join(top, "app")
}

func offering(t *testing.T, top string, hidden ...string) *Manager {
	t.Helper()
	m := manager(t, config{})
	m.cfg.Repos, m.cfg.Hidden = []string{top}, hidden
	return m
}

func begin(t *testing.T, m *Manager, repo, ref string) *Workspace {
	t.Helper()
	source, err := m.Choose(t.Context(), repo, ref)
	must(t, err)
	w, err := m.Create(t.Context(), source)
	must(t, err)
	return w
}

// contents describes each file and folder, with its time of change.
func contents(t *testing.T, dir string) map[string]string {
	t.Helper()
	found := map[string]string{}
	walk(t, dir, func(name string, info fs.FileInfo) {
		data, _ := os.ReadFile(filepath.Join(dir, name))
		found[name] = fmt.Sprintf("%v %v %x", info.Mode(), info.ModTime(), sha256.Sum256(data))
	})
	return found
}

// asGitSees is all that git says of a checkout, and the bytes of the files that it does not ignore.
const asGitSees = `git --no-optional-locks status --porcelain=v2 --untracked-files=all; git diff; git diff --cached
	git branch --show-current; git log --format=%H 2>/dev/null || :; cat $(git rev-parse --git-path MERGE_HEAD) 2>/dev/null || :
	{ git ls-files -z --recurse-submodules; git ls-files -z --others --exclude-standard; } | sort -z | xargs -0r cksum 2>/dev/null || :`

func needLFS(t *testing.T) {
	t.Helper()
	if _, err := exec.LookPath("git-lfs"); err != nil && os.Getenv("CI") == "true" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(err)
	}
}

const (
	withLFS = `git lfs install --local --skip-repo; git lfs track '*.bin'; echo one >one.bin; echo two >two.bin; git add .; git commit -qm lfs
	`
	withSubmodules = `cd ..; make_repo lib; make_repo inner; add_submodule lib inner deep/inner; add_submodule app lib lib; cd app
		git -c protocol.file.allow=always submodule -q update --init --recursive
	`
	partialClone = `echo old >dir/c; git commit -qam second; echo new >dir/c; git commit -qam third; git config uploadpack.allowFilter true; cd ..; mv app up
	`
)

func TestTheAgentSeesWhatTheOwnerSees(t *testing.T) {
	for name, script := range map[string]string{
		"every kind of change": `echo staged >>a; git add a; echo unstaged >>a; git mv b moved; chmod +x dir/c; echo new >'dir/new file'; ln -s a link
			echo later >intended; git add -N intended; echo gone >gone; git add gone; rm gone
			echo '*.log' >.gitignore; echo x >x.log; echo forced >forced.log; git add -f forced.log`,
		"files and folders swapped": `rm -r b dir; mkdir b; echo in >b/in; ln -s b dir; git rm -q --cached a`,
		"line endings":              `echo 'a text eol=crlf' >.gitattributes; git config core.autocrlf true; git add .; git commit -qm crlf; rm a b dir/c .gitattributes; git checkout -q .; printf 'more\r\n' >>b`,
		"no commit yet":             `rm -rf .git; git init -q -b trunk; git add a`,
		"nothing at all":            `rm -rf .git *; git init -q`,
		"a merge in progress":       `git checkout -qb side; echo side >b; echo s >s; git rm -q a; git add .; git commit -qm side; git checkout -q main; echo main | tee -a a >b; git commit -qam main; git merge side || :`,
		"detached, split index":     `git checkout -q --detach; git update-index --split-index; echo x >b`,
		"a linked worktree":         `cd ..; mv app main; git -C main worktree add -q -b side ../app; echo x >app/b`,
		"shallow":                   `echo 2 >b; git commit -qam second; cd ..; mv app up; git clone -q --depth=1 file://$PWD/up app; echo x >app/b`,
		"sparse":                    `mkdir in; echo i >in/i; git add .; git commit -qm in; git sparse-checkout set --sparse-index in; echo x >in/i`,
		"sparse without blobs":      partialClone + `git clone -q --filter=blob:none --sparse file://$PWD/up app; echo x >app/b`,
		"without old trees":         partialClone + `git clone -q --filter=tree:0 file://$PWD/up app; echo x >app/b`,
		"sha256":                    `rm -rf .git; git init -q --object-format=sha256; git add .; git commit -qm first; echo x >b; git add b`,
		"LFS":                       withLFS + `echo changed >two.bin; echo three >three.bin; git add three.bin; touch one.bin`,
		"submodules":                withSubmodules + `echo x >lib/b; git -C lib commit -qam moved; echo y >lib/deep/inner/b; echo z >lib/new`,
	} {
		t.Run(name, func(t *testing.T) {
			if name == "LFS" {
				needLFS(t)
			}
			top, app := projects(t, script)
			settings := filepath.Join(t.TempDir(), "gitconfig")
			write(t, "/", settings, "[protocol \"file\"]\n\tallow = never\n")
			t.Setenv("GIT_CONFIG_GLOBAL", settings)
			before := contents(t, top)

			w := begin(t, offering(t, top), app, "")
			equal(t, "notice, stale, dependencies", []any{w.Notice(t.Context()), w.Stale(t.Context()), len(w.Dependencies(t.Context()))}, []any{"", false, 0})
			equal(t, "the owner's folder", contents(t, top), before)
			equal(t, "the clone", shell(t, w.Dir, asGitSees), shell(t, app, asGitSees))

			// The starting point is the whole of it, so none of the owner's work will pass for the agent's.
			if name != "LFS" {
				equal(t, "what differs from the starting point", shell(t, w.Dir, "git --git-dir=../ledger --work-tree=. status --porcelain"), "")
			}
			must(t, os.RemoveAll(top))
			shell(t, w.Dir, "git add --all; git commit -q --allow-empty -m mine; git gc -q; git fsck --no-dangling")
		})
	}
}

func TestARefHasNoUncommittedWorkAndNothingOfOtherBranches(t *testing.T) {
	top, app := projects(t, `git tag -am one v1; git checkout -qb side; echo side >b; git commit -qam side; git tag on-side
		git checkout -q main; echo secret >b; git stash -q; echo dirty >b; git remote add origin https://user:password@example.invalid/app`)
	m := offering(t, top)
	const look = "cat b; git status --porcelain; git for-each-ref --format='%(refname)'; git remote; git cat-file --batch-all-objects --batch-check | wc -l | tr -d ' '"
	for ref, want := range map[string]string{
		"side":    "side\nrefs/heads/side\nrefs/tags/on-side\nrefs/tags/v1\n10\n",
		"v1":      "b\nrefs/tags/v1\n7\n",
		"side~1":  "b\nrefs/tags/v1\n7\n",
		"":        "dirty\n M b\nrefs/heads/main\nrefs/tags/v1\n7\n",
		"HEAD":    "b\nrefs/heads/main\nrefs/tags/v1\n7\n",
		"on-side": "side\nrefs/tags/on-side\nrefs/tags/v1\n10\n",
	} {
		equal(t, ref, shell(t, begin(t, m, app, ref+" ").Dir, look), want)
	}
	for _, ref := range []string{"stash", "stash^2", shell(t, app, "git rev-parse stash"), "nowhere", "--all", "^main", "main..side", "main:b"} {
		if _, err := m.Choose(t.Context(), app, ref); err == nil || !strings.HasPrefix(err.Error(), "ref: ") {
			t.Errorf("%q: Choose = %v", ref, err)
		}
	}
}

func TestIgnoredAndHiddenFilesStayOut(t *testing.T) {
	top, app := projects(t, `mkdir state; echo secret | tee state/token .env excluded global b dir/c >dir/.env
		echo excluded >.git/info/exclude; git add .env; git update-index --skip-worktree dir/c`)
	write(t, os.Getenv("XDG_CONFIG_HOME"), "git/ignore", "global")
	w := begin(t, offering(t, top, app+"/state", app+"/.env", app+"/b", app+"/dir/.env"), app, "")
	equal(t, "secrets", shell(t, w.Dir, "{ cat * dir/c 2>/dev/null; git cat-file --batch-all-objects --batch; } | grep -ac secret || :; touch global excluded; git status --porcelain"), "0\n")
}

func TestWhatACloneLacksIsSaid(t *testing.T) {
	needLFS(t)
	top, app := projects(t, withLFS+withSubmodules+`git -C lib submodule -q deinit deep/inner; make_repo nested; rm -r .git/lfs/objects/2c`)
	w := begin(t, offering(t, top), app, "")
	for _, want := range []string{`"lib/deep/inner". Run`, `"one.bin". Install`, `get: "nested"`} {
		if notice := w.Notice(t.Context()); !strings.Contains(notice, want) {
			t.Errorf("no %s in the notice: %s", want, notice)
		}
	}

	// ACP_REPO is at HEAD, with the submodules at the commits that it records.
	shell(t, app, "echo moved >lib/b; git -C lib commit -qam moved; echo dirty >two.bin")
	equal(t, "at HEAD", shell(t, fresh(t, config{Repo: app}).Dir, "cat lib/b two.bin; git status --porcelain"), "b\ntwo\n")
}

func TestNoProgramOfTheRepositorysRunsAndNothingIsFetched(t *testing.T) {
	top, app := projects(t, partialClone+`git clone -q --filter=blob:none file://$PWD/up app; make_repo lib; add_submodule app lib lib
		printf '#!/bin/sh\ntouch %s/ran\ncat\n' $PWD >run; chmod +x run; echo secret >.ignore
		for repo in app app/lib; do
			echo '* filter=x' >$repo/.gitattributes; echo changed >$repo/b; touch -t 200101010000 $repo/a
			for key in core.fsmonitor filter.x.clean filter.x.smudge filter.lfs.process remote.origin.uploadpack core.alternateRefsCommand; do git -C $repo config $key $PWD/run; done
		done
		git -C app config core.excludesFile $PWD/.ignore`)
	if os.Geteuid() == 0 {
		shell(t, top, "chown -R 12345 app")
	}
	m := offering(t, top)
	w := begin(t, m, app, "")
	equal(t, "the files", shell(t, w.Dir, "cat b lib/b"), "changed\nchanged\n")
	if os.Geteuid() == 0 && strings.Contains(shell(t, w.Dir, "cat .git/info/exclude"), "secret") {
		t.Error("another user's repository chose a file of the operator's")
	}
	fresh(t, config{Repo: app}).Notice(t.Context())
	if _, err := m.Choose(t.Context(), app, strings.Repeat("1", 40)); err == nil {
		t.Error("a commit that is not there was accepted")
	}
	if _, err := m.Create(t.Context(), domain.Source{Kind: domain.Clone, Path: app, Ref: "HEAD~2"}); err == nil || !strings.Contains(err.Error(), "partial clone") {
		t.Errorf("a commit without its files: %v", err)
	}
	if exists(filepath.Join(top, "ran")) {
		t.Error("a program of the repository's ran")
	}
}

func TestACallerGetsOnlyWhatIsAllowed(t *testing.T) {
	secret := repository(t, "secret", "x")
	top, app := projects(t, `secret='`+secret+`'; cd ..; ln -s $secret link; ln -s app/dir short; mkdir plain file common; make_repo state/work
		echo "gitdir: $secret/.git" >file/.git; git -C $secret worktree add -q $PWD/linked; git clone -q --shared $secret borrower
		git init -q common; echo $secret/.git >common/.git/commondir; git clone -q --bare app bare.git
		git clone -q --bare --shared $secret app/planted; cp -R app/planted planted.git
		git init -q --bare packs.git; rmdir packs.git/objects/pack; ln -s $secret/.git/objects/pack packs.git/objects
		git -C app update-index --add --cacheinfo 160000,$(git -C $secret rev-parse HEAD),sub; mkdir app/sub; cp file/.git app/sub`)
	m := offering(t, top, top+"/state")
	for _, repo := range []string{secret, "app", app + "/../..", top + "/link", top + "/plain", top + "/none", top + "/file", top + "/linked",
		top + "/borrower", top + "/common", top + "/planted.git", top + "/packs.git", top + "/state/work", app + "/sub"} {
		if source, err := m.Choose(t.Context(), repo, ""); err == nil || !strings.HasPrefix(err.Error(), "repo: ") {
			t.Errorf("%s: Choose = %+v, %v", repo, source, err)
		}
	}
	t.Setenv("HOME", top)
	for repo, folder := range map[string]string{"~/app/": "", top + "/short": "dir", app + "/dir/c": "dir", app + "/.git": "", app + "/planted": "planted"} {
		source, err := m.Choose(t.Context(), repo, "")
		equal(t, repo, []any{source, err}, []any{domain.Source{Kind: domain.Clone, Path: app, WorkTree: true, Folder: folder}, nil})
	}
	equal(t, "a bare repository", shell(t, begin(t, m, top+"/bare.git", "").Dir, "cat b"), "b\n")
	w := begin(t, m, app+"/dir", "")
	equal(t, "a submodule that is elsewhere", shell(t, w.Dir, "ls -A sub"), "")
	equal(t, "the briefing", w.Briefing(), `The user is working in the folder "dir" of this repository.`)

	m.cfg.Repos, m.cfg.Source = nil, domain.Source{Kind: domain.Clone, Path: app}
	_, withTree := m.Choose(t.Context(), app, "")
	_, withRef := m.Choose(t.Context(), "", "main")
	if withTree == nil || withRef == nil || m.Allows(w.Source) == nil {
		t.Error("ACP_REPO alone offers more than its HEAD")
	}
}

func TestASpareIsFilledInPlaceAndKnowsWhenItIsStale(t *testing.T) {
	top, app := projects(t, `make_repo ../other; echo x >../other/only`)
	m := offering(t, top)
	w, err := m.Create(t.Context(), domain.Source{Kind: domain.Scratch})
	must(t, err)
	fill := func(repo string) {
		t.Helper()
		source, err := m.Choose(t.Context(), repo, "")
		must(t, err)
		must(t, w.Fill(t.Context(), source))
		equal(t, "the clone", shell(t, w.Dir, asGitSees), shell(t, repo, asGitSees))
		equal(t, "stale, behind", []any{w.Stale(t.Context()), w.Behind(t.Context(), nil)}, []any{false, ""})
	}
	fill(top + "/other")
	fill(app)
	const folders = "ls -di . .git .git/outside dir/node_modules"
	before := shell(t, w.Dir, "mkdir .git/outside dir/node_modules; "+folders)
	for _, script := range []string{"echo 1 >new", "echo 22 >new", "git add new", "git commit -qm new", "rm new"} {
		shell(t, app, script)
		if !w.Stale(t.Context()) || !strings.Contains(w.Behind(t.Context(), nil), "behind") {
			t.Errorf("after %q the clone passes for current", script)
		}
		fill(app)
	}
	equal(t, "the folders", shell(t, w.Dir, folders), before)
}

// A sandbox that protects a file is of no use once that has been replaced.
func TestFillingAgainAtTheSameCommitLeavesUnchangedFilesAlone(t *testing.T) {
	needLFS(t)
	top, app := projects(t, withLFS+withSubmodules+`echo '*.local' | tee .gitignore >.worktreeinclude; echo 1 | tee x.local b lib/b lib/gone >gone`)
	w := begin(t, offering(t, top), app, "")
	before := contents(t, w.Dir+"/dir")
	shell(t, app, "rm gone lib/gone; git checkout -q b; git -C lib checkout -q b; echo 2 | tee x.local a >two.bin")
	must(t, w.Fill(t.Context(), w.Source))
	equal(t, "the unchanged folder", contents(t, w.Dir+"/dir"), before)
	equal(t, "the clone", shell(t, w.Dir, "rm one.bin; git checkout -q one.bin; cat x.local; "+asGitSees), "2\n"+shell(t, app, asGitSees))
	unchanged(t, w)
}

func TestFillingAgainKeepsOnlyThePacksThatAreStillRight(t *testing.T) {
	top, app := projects(t, "echo more >>a; git commit -qam more")
	w := begin(t, offering(t, top), app, "")
	fill := func(script string) {
		t.Helper()
		shell(t, app, script)
		must(t, w.Fill(t.Context(), w.Source))
		equal(t, "the clone after "+script, shell(t, w.Dir, "git fsck --no-dangling --no-progress; "+asGitSees), shell(t, app, asGitSees))
	}
	shell(t, w.Dir, "touch -t 200001010000 ../ledger/objects/pack/*.pack .git/objects/pack/*.pack")
	fill("echo edit >a")
	equal(t, "the packs that were made again", shell(t, w.Dir, "find ../ledger .git -name '*.pack' -mtime -1"), "")

	fill("echo secret >a; git add a; git tag -a -m release v2")
	equal(t, "the new tag", shell(t, w.Dir, "git cat-file -t v2"), "tag\n")
	fill("git reset -q --hard")
	equal(t, "what is no longer staged", shell(t, w.Dir, "git cat-file -e $(echo secret | git hash-object --stdin) || echo gone"), "gone\n")
	unchanged(t, w)
}
