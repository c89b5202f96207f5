package apply

import (
	"flag"
	"fmt"
	"hash/crc32"
	"maps"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/ambassy/ambassy/e2e/internal/harness"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed of the random edits")
	seeds     = flag.Uint64("seeds", 1, "how many seeds to try on each kind of repository")
)

// A kind is a sort of repository, and the script that makes one in the working directory.
type kind struct {
	script  string
	home    string            // a script for the owner's global configuration
	folders []string          // where new files may go too, and which stay folders
	crlf    func(string) bool // the files that git checks out with CRLF
	needs   string
	root    bool
	// unmerged says that the index has conflicts, which the owner's edits are to leave there.
	unmerged bool
}

const (
	someFiles = `mkdir -p src/util docs; for f in a.txt run.bat src/b.txt src/util/c.txt src/util/d.txt docs/e.txt; do seq 20 | sed "s|^|$f |" > $f; done
		printf '\000\001' > src/logo.bin; echo true > tool; chmod +x tool; ln -s a.txt link; echo '*.log' > .gitignore; `
	commitAll = `git add -A; git commit -qm files; `
	plain     = `git init -q; ` + someFiles + commitAll
	// afresh checks the files out again, under the attributes and settings of the repository.
	afresh = `git ls-files -z | xargs -0 rm -f 2>/dev/null || :; git checkout -q .; `
	// origin has two commits, and serves partial clones.
	origin = `mkdir ../origin; (cd ../origin; ` + plain + `echo more >> a.txt; git commit -qam more; git config uploadpack.allowFilter true); url="file://$(dirname "$PWD")/origin"; `
	// submodule has a submodule of its own.
	submodule = `for r in inner lib; do mkdir ../$r; (cd ../$r; git init -q; seq 9 > $r.txt; seq 5 > more.txt; ` + commitAll + `); done
		git="git -c protocol.file.allow=always"; (cd ../lib; $git submodule -q add ../inner inner; git commit -qm inner)
		$git submodule -q add ../lib lib; $git submodule -q update --init --recursive; git commit -qm lib; `
)

var kinds = map[string]kind{
	"plain":    {script: plain},
	"sha256":   {script: `git init -q --object-format=sha256; ` + someFiles + commitAll},
	"worktree": {script: origin + `git -C ../origin worktree add -q -b side "$PWD"`},
	"attributes": {
		script: `git init -q; printf '* text=auto\n*.bat text=auto eol=crlf\n' > .gitattributes; ` + someFiles + commitAll + afresh,
		crlf:   func(name string) bool { return strings.HasSuffix(name, ".bat") },
	},
	"autocrlf": {home: `git config --global core.autocrlf true`, script: plain + afresh, crlf: func(string) bool { return true }},
	"lfs": {
		needs: "git-lfs", home: `git lfs install --skip-repo`,
		script: `git init -q; git lfs track '*.bin'; seq 99 > data.bin; seq 7 > big.bin; ` + someFiles + commitAll,
	},
	"submodules":    {script: plain + submodule, folders: []string{"lib", "lib/inner"}},
	"file protocol": {home: `git config --global protocol.file.allow never`, script: plain + submodule, folders: []string{"lib", "lib/inner"}},
	"sparse":        {script: plain + `git sparse-checkout set --sparse-index src`},
	"shallow":       {script: origin + `git clone -q --depth 1 "$url" .`},
	"partial":       {script: origin + `git clone -q --filter=blob:none --sparse "$url" .; git sparse-checkout set src`},
	"another owner": {root: true, home: `git config --global safe.directory '*'`, script: plain + `chown -R 65534 .`},
	"no commit":     {script: `git init -q; ` + someFiles + `git add src`},
	"merging": {unmerged: true, script: plain + `git checkout -qb other; echo theirs >> a.txt; echo new > docs/f.txt; ` + commitAll +
		`git checkout -q main; echo ours >> a.txt; ` + commitAll + `! git merge -q other`},
}

// TestAfterApplyTheOwnersTreeEqualsTheAgents tries other edits with -seed N, and more of them with -seeds N.
func TestAfterApplyTheOwnersTreeEqualsTheAgents(t *testing.T) {
	harness.NeedConfinement(t)
	for name, k := range kinds {
		t.Run(name, func(t *testing.T) {
			if k.root && os.Getuid() != 0 {
				t.Skip("only root can give a repository to another user")
			}
			if k.needs != "" {
				harness.Need(t, k.needs)
			}
			t.Parallel()
			m := newMachine(t)
			m.project(t, k.home)
			m.serve(harness.Env{"ACP_CONFINE": "require"})
			for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
				t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
					converse(m.project(t, k.script), k, rand.New(rand.NewPCG(seed, uint64(crc32.ChecksumIEEE([]byte(name))))))
				})
			}
		})
	}
}

// converse dirties the repository, has the agent edit it for some turns, and applies some of them and the last.
func converse(p *project, k kind, random *rand.Rand) {
	e := newEditor(random, k, readTree(p.t, p.dir))
	var staging []string
	if !k.unmerged {
		staging = []string{"git add --sparse -A"}
	}
	dirt := e.script(6, staging...)
	p.t.Logf("the owner:\n%q", strings.Split(dirt, "\n"))
	p.sh(dirt + "\necho mine > ignored.log")

	commands := pick(e, [][]string{nil, {"git add --sparse -A", "git add --sparse -A; git commit -q --allow-empty -m 'by the agent'"}})
	for turns := 2 + e.IntN(2); turns > 0 && !p.t.Failed(); turns-- {
		script := e.script(pick(e, []int{0, 4, 8, 12}), commands...)
		if p.context == "" {
			script += "\n" + e.script(4) + "\necho theirs > ignored.log"
		}
		p.t.Logf("the agent:\n%q", strings.Split(script, "\n"))
		task := p.turn(script)
		if turns > 1 && e.IntN(3) == 0 {
			continue
		}
		id := pick(e, []string{task, p.context})
		p.t.Logf("apply:\n%s", p.apply(0, id).text)
		want := readTree(p.t, p.clone)
		maps.Copy(want, tree{"ignored.log": "0 mine\n"})
		sameTree(p.t, readTree(p.t, p.dir), want)
		if turns == 1 {
			p.apply(0, id).says("Nothing")
		} else if e.IntN(3) == 0 {
			p.sh("git add --sparse -A; git commit -q --allow-empty -m applied")
		}
	}
}
