package workspace

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ambassy/ambassy/shared/unpushed"
)

const appURL = "git@host.invalid:app"

// fetching allows a host whose repositories are in top. Its ssh is a script that runs git's server there.
func fetching(t *testing.T, top string, environ ...string) *Manager {
	t.Helper()
	m := manager(t, config{})
	m.cfg.Repos, m.cfg.MaxCheckoutBytes = []string{"git@host.invalid:"}, 1<<20
	m.cfg.Cache = Cache{Dir: t.TempDir(), Environ: append(append(testEnv(), "GIT_SSH_VARIANT=simple",
		`GIT_SSH_COMMAND=serve() { cd `+top+`; unset GIT_DIR; eval "git ${2#git-}"; }; serve`), environ...)}
	return m
}

func fetched(t *testing.T, m *Manager, url, ref string, checkout *unpushed.Checkout) (*Workspace, error) {
	t.Helper()
	source, err := m.ChooseURL(url, ref, checkout)
	if err == nil {
		err = m.Fetch(t.Context(), source)
	}
	if err != nil {
		return nil, err
	}
	return m.Create(t.Context(), source)
}

func TestAFetchedRepositoryBringsNothingElse(t *testing.T) {
	top, app := projects(t, `make_repo ../lib; (cd ..; add_submodule app lib vendor); git branch -m trunk
		echo '*.bin filter=lfs' >.gitattributes; printf 'version https://git-lfs.github.com/spec/v1\noid sha256:%064d\nsize 5\n' 1 >x.bin; git add .; git commit -qm lfs
		git checkout -qb other; echo other >o; git add o; git commit -qm other; git checkout -q trunk
		git init -q --object-format=sha256 ../long; git -C ../long commit -qm long --allow-empty`)
	m := fetching(t, top)
	w, err := fetched(t, m, "https://host.invalid/app.git", "", nil)
	must(t, err)
	other := strings.TrimSpace(shell(t, app, "git rev-parse other"))
	equal(t, "the clone", shell(t, w.Dir, "git branch; git remote; ls vendor; git cat-file -e "+other+" || echo absent"), "* trunk\nabsent\n")
	if notice := w.Notice(t.Context()); !strings.Contains(notice, `fetches none: "vendor"`) || !strings.Contains(notice, `"x.bin"`) {
		t.Errorf("the notice is %q", notice)
	}
	_, err = fetched(t, m, "git@host.invalid:long", "", nil)
	must(t, err)

	shell(t, app, "git branch -qD other")
	_, gone := fetched(t, m, appURL, "other", nil)
	_, dropped := fetched(t, m, appURL, other, nil)
	if gone == nil || dropped == nil {
		t.Errorf("a deleted branch gives %v, and its commit %v", gone, dropped)
	}

	mirror, err := m.cfg.Cache.Open(t.Context(), appURL)
	must(t, err)
	inUse, _ := m.PruneCache(time.Now().Add(time.Hour), false)
	mirror.Close()
	unused, _ := m.PruneCache(time.Now().Add(time.Hour), false)
	equal(t, "the pruned repositories", []int{inUse, unused}, []int{0, 2})
	write(t, w.Dir, "a", "changed\n")
	equal(t, "the patch without the cache", touched(collect(t, w).Patch), "a")

	if m.cfg.Repos = nil; m.Allows(w.Source) == nil {
		t.Error("the conversation goes on without its prefix")
	}
}

func TestAFailedFetchRepeatsNothingOfGits(t *testing.T) {
	needGit(t)
	m := fetching(t, "/", `GIT_SSH_COMMAND=echo "secret: Permission denied (publickey)." >&2; false`)
	if _, err := fetched(t, m, appURL, "", nil); err == nil || !strings.Contains(err.Error(), "refuses the bridge's credential") || strings.Contains(err.Error(), "secret") {
		t.Errorf("the error is %v", err)
	}
}

func TestAMalformedCheckoutIsRefused(t *testing.T) {
	top, app := projects(t, "")
	m, head := fetching(t, top), strings.TrimSpace(shell(t, app, "git rev-parse HEAD"))
	// Each script sets files to the tree that stands for the work tree.
	const tools = `blob=$(echo x | git hash-object -w --stdin)
		folder() { printf "040000 tree $2\t$1\n"; }
		inner=$(printf "100644 blob $blob\tconfig\n" | git mktree)
		`
	for name, c := range map[string]struct{ script, branch, cause string }{
		"well formed":      {script: `files=$(folder plain $inner | git mktree)`},
		"into .git":        {script: `files=$(folder .GIT $inner | git mktree)`, cause: "hasDotgit"},
		"upwards":          {script: `files=$(folder .. $inner | git mktree)`, cause: "hasDotdot"},
		"through a link":   {script: `files=$({ folder l $inner; printf "120000 blob $blob\tl\n"; } | git mktree)`, cause: "duplicateEntries"},
		"no tree":          {script: `files=$blob`, cause: "lacks the tree"},
		"a path as branch": {script: `files=$inner`, branch: "/../../../config", cause: "no name of a branch"},
		"too many bytes": {cause: "unpacks to more", script: `blob=$(head -c 2000000 /dev/zero | git hash-object -w --stdin)
			files=$(for i in $(seq 600); do printf "100644 blob $blob\t$i\n"; done | git mktree)`},
		"too many names": {cause: "too many files", script: `files=$inner
			for depth in 1 2 3; do files=$(for i in $(seq 40); do folder $(printf %0200d $i) $files; done | git mktree); done`},
	} {
		t.Run(name, func(t *testing.T) {
			pack := filepath.Join(t.TempDir(), "pack")
			ids := strings.Fields(shell(t, app, tools+c.script+"\ngit rev-parse HEAD^{tree} $files; echo $files | git pack-objects -q --revs --stdout >"+pack))
			checkout := &unpushed.Checkout{Bases: []string{head}, Head: head, Branch: "refs/heads/main" + c.branch, Index: ids[0], Files: ids[1]}
			var err error
			checkout.Pack, err = os.ReadFile(pack)
			must(t, err)
			w, err := fetched(t, m, appURL, "", checkout)
			if c.cause == "" {
				must(t, err)
				equal(t, "the file", shell(t, w.Dir, "cat plain/config"), "x\n")
			} else if refusal, ok := errors.AsType[Refusal](err); !ok || !strings.Contains(refusal.Reason, c.cause) {
				t.Errorf("the error is %v", err)
			}
		})
	}
}
